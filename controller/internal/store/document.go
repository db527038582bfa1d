package store

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/limits"
	"sluice.dev/sluice/internal/validate"
)

// ErrTooLarge means that a workflow does not fit in one object, even with its nodes compressed.
var ErrTooLarge = errors.New("the workflow is too large to store")

// Document is a decoded Workflow that follows its owner's writes. It is not safe for concurrent use.
type Document struct {
	// Workflow has its nodes in Status.Nodes, however they are stored.
	Workflow *v1alpha1.Workflow
	// MalformedSpec and MalformedStatus say what could not be decoded. Workflow then holds the rest.
	MalformedSpec, MalformedStatus error

	// record is the stored version. Its spec is written back as it is, so that fields we cannot read are not lost.
	record *Record
	nodes  *nodeEncoder
	// attempted is the version under which the last write offloaded the nodes, if it did.
	attempted string
}

// Decode reads the record of an unfinished workflow.
func (r *Record) Decode() *Document { return r.DecodeAfter(nil) }

// DecodeAfter is Decode, and takes compressed or offloaded nodes from an earlier version, which may be nil, if they are the same.
// So a client's patch of a large workflow costs little. Only one of the two documents may then be saved at a time.
func (r *Record) DecodeAfter(earlier *Document) *Document {
	d := r.DecodeText()
	status := &d.Workflow.Status
	if r.sharesNodes(earlier) {
		status.Nodes, d.nodes = earlier.Workflow.Status.Nodes, earlier.nodes
		status.CompressedNodes, status.OffloadNodeStatusVersion = "", ""
		return d
	}
	for _, form := range nodeForms {
		d.MalformedStatus = errors.Join(d.MalformedStatus, form.load(status))
	}
	maps.DeleteFunc(status.Nodes, func(_ string, node *v1alpha1.NodeStatus) bool { return node == nil })
	return d
}

// DecodeLocks returns as much of the workflow as tells which locks it holds and waits for.
func (r *Record) DecodeLocks() *v1alpha1.Workflow {
	if r.compressedNodes != "" && !gjson.Get(r.status, "synchronization").IsObject() {
		return r.DecodeText().Workflow
	}
	return r.Decode().Workflow
}

func (r *Record) sharesNodes(earlier *Document) bool {
	if earlier == nil || earlier.MalformedStatus != nil || earlier.Workflow.Status.OffloadNodeStatusVersion != "" {
		return false
	}
	return (r.compressedNodes != "" || r.Offloaded != "") && r.compressedNodes == earlier.record.compressedNodes && r.Offloaded == earlier.record.Offloaded
}

// DecodeText leaves the nodes in the form in which they are stored.
func (r *Record) DecodeText() *Document {
	wf := &v1alpha1.Workflow{TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindWorkflow}}
	d := &Document{Workflow: wf, record: r, nodes: &nodeEncoder{}}
	d.MalformedSpec = validate.DecodeAt("spec", []byte(cmp.Or(r.spec, "{}")), &wf.Spec)
	d.MalformedStatus = errors.Join(json.Unmarshal([]byte(r.metadata), &wf.ObjectMeta), decodeStatus([]byte(r.status), &wf.Status))
	wf.ResourceVersion, wf.Generation = r.ResourceVersion, r.Generation
	return d
}

// SpecDiffers reports whether another version has another spec.
func (d *Document) SpecDiffers(other *Document) bool {
	return other.MalformedSpec != nil || !equality.Semantic.DeepEqual(&d.Workflow.Spec, &other.Workflow.Spec)
}

func decodeStatus(text []byte, status *v1alpha1.WorkflowStatus) error {
	if len(text) == 0 {
		return nil
	}
	err := limits.CheckObjects(text)
	if err == nil {
		err = json.Unmarshal(text, status)
	}
	if err != nil {
		return fmt.Errorf("status: %w", err)
	}
	return nil
}

// Version is the next state of a document.
type Version struct {
	Workflow    *v1alpha1.Workflow
	SpecChanged bool
	// CompressAbove is the object size beyond which nodes are compressed, and MaxBytes the size it may not pass.
	CompressAbove, MaxBytes int
	// OffloadAbove is the size beyond which nodes are offloaded, if they may be. Zero is MaxBytes.
	OffloadAbove int

	offload *offloading
}

// encode returns the whole object.
func (d *Document) encode(next Version) ([]byte, error) {
	metadata := next.Workflow.ObjectMeta
	if d.record.trackedFields {
		// This clears managedFields. The API server then stops comparing field by field on every write.
		metadata.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	}
	status := next.Workflow.Status
	nodes := status.Nodes
	status.Nodes = nil
	metadataText, metadataErr := json.Marshal(&metadata)
	statusText, statusErr := json.Marshal(&status)
	spec, specErr := d.specText(next)
	if err := errors.Join(metadataErr, statusErr, specErr, d.nodes.update(nodes)); err != nil {
		return nil, err
	}

	out := bytes.NewBuffer(make([]byte, 0, len(metadataText)+len(spec)+len(statusText)+min(d.nodes.plainSize(), next.CompressAbove)+128))
	fmt.Fprintf(out, `{"apiVersion":%q,"kind":%q,"metadata":%s,"spec":%s,"status":%s`,
		v1alpha1.GroupVersion, v1alpha1.KindWorkflow, metadataText, spec, statusText[:len(statusText)-1])
	if len(nodes) > 0 {
		if len(statusText) > len("{}") {
			out.WriteByte(',')
		}
		if err := d.saveNodes(out, next); err != nil {
			return nil, err
		}
	}
	out.WriteString("}}")
	if out.Len() > next.MaxBytes {
		return nil, fmt.Errorf("%w: with %d nodes compressed from %d KiB it takes %d KiB, and the limit is %d KiB",
			ErrTooLarge, len(nodes), d.nodes.plainSize()>>10, out.Len()>>10, next.MaxBytes>>10)
	}
	return out.Bytes(), nil
}

func (d *Document) specText(next Version) (string, error) {
	if next.SpecChanged && d.MalformedSpec == nil {
		text, err := json.Marshal(&next.Workflow.Spec)
		return string(text), err
	}
	return cmp.Or(d.record.spec, "{}"), nil
}

func (d *Document) saveNodes(out *bytes.Buffer, next Version) error {
	for _, form := range nodeForms {
		if saved, err := form.save(out, d.nodes, next); saved || err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: its %d nodes take %d KiB before compression", ErrTooLarge, len(next.Workflow.Status.Nodes), d.nodes.plainSize()>>10)
}

// Save encodes the next version and passes it to put, which returns the resource version and generation that it
// got. The document then moves on to that version.
func (d *Document) Save(next Version, put func(object []byte) (resourceVersion string, generation int64, err error)) (*Record, error) {
	object, err := d.encode(next)
	if err != nil {
		return nil, err
	}
	stored := *next.Workflow
	if stored.ResourceVersion, stored.Generation, err = put(object); err != nil {
		return nil, err
	}
	written := ParseRecord(object)
	written.ResourceVersion, written.Generation, written.trackedFields = stored.ResourceVersion, stored.Generation, false
	d.Workflow, d.record = &stored, written
	return written, nil
}
