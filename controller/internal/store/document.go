package store

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/compressednodes"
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

	// spec is the stored text. It is written back as it is, so that fields we cannot read are not lost.
	spec          string
	trackedFields bool
	nodes         nodeEncoder
}

// Decode reads the record of an unfinished workflow.
func (r *Record) Decode() *Document {
	wf := &v1alpha1.Workflow{TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindWorkflow}}
	d := &Document{Workflow: wf, spec: cmp.Or(r.spec, "{}"), trackedFields: r.trackedFields}
	d.MalformedSpec = validate.DecodeAt("spec", []byte(d.spec), &wf.Spec)
	d.MalformedStatus = errors.Join(json.Unmarshal([]byte(r.metadata), &wf.ObjectMeta), decodeStatus(r.status, &wf.Status))
	wf.ResourceVersion, wf.Generation = r.ResourceVersion, r.Generation
	return d
}

// SpecDiffers reports whether another version has another spec.
func (d *Document) SpecDiffers(other *Document) bool {
	return other.MalformedSpec != nil || !equality.Semantic.DeepEqual(&d.Workflow.Spec, &other.Workflow.Spec)
}

func decodeStatus(text string, status *v1alpha1.WorkflowStatus) (err error) {
	if text == "" {
		return nil
	}
	if err = json.Unmarshal([]byte(text), status); err != nil {
		err = fmt.Errorf("status: %w", err)
	}
	for _, form := range nodeForms {
		err = errors.Join(err, form.load(status))
	}
	maps.DeleteFunc(status.Nodes, func(_ string, node *v1alpha1.NodeStatus) bool { return node == nil })
	return err
}

// Version is the next state of a document.
type Version struct {
	Workflow    *v1alpha1.Workflow
	SpecChanged bool
	// CompressAbove is the object size beyond which nodes are compressed, and MaxBytes the size it may not pass.
	CompressAbove, MaxBytes int
}

// encode returns the whole object, and the text of its spec.
func (d *Document) encode(next Version) (object []byte, spec string, err error) {
	metadata := next.Workflow.ObjectMeta
	if d.trackedFields {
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
		return nil, "", err
	}

	out := bytes.NewBuffer(make([]byte, 0, len(metadataText)+len(spec)+len(statusText)+min(d.nodes.plainSize(), next.CompressAbove)+128))
	fmt.Fprintf(out, `{"apiVersion":%q,"kind":%q,"metadata":%s,"spec":%s,"status":%s`,
		v1alpha1.GroupVersion, v1alpha1.KindWorkflow, metadataText, spec, statusText[:len(statusText)-1])
	if len(nodes) > 0 {
		if len(statusText) > len("{}") {
			out.WriteByte(',')
		}
		if err := d.saveNodes(out, next); err != nil {
			return nil, "", err
		}
	}
	out.WriteString("}}")
	if out.Len() > next.MaxBytes || d.nodes.plainSize() > compressednodes.MaxBytes {
		return nil, "", fmt.Errorf("%w: with %d nodes compressed from %d KiB it takes %d KiB, and the limit is %d KiB",
			ErrTooLarge, len(nodes), d.nodes.plainSize()>>10, out.Len()>>10, next.MaxBytes>>10)
	}
	return out.Bytes(), spec, nil
}

func (d *Document) specText(next Version) (string, error) {
	if next.SpecChanged && d.MalformedSpec == nil {
		text, err := json.Marshal(&next.Workflow.Spec)
		return string(text), err
	}
	return d.spec, nil
}

func (d *Document) saveNodes(out *bytes.Buffer, next Version) error {
	for _, form := range nodeForms {
		if saved, err := form.save(out, &d.nodes, next); saved || err != nil {
			return err
		}
	}
	return ErrTooLarge
}

// Save encodes the next version and passes it to put, which returns the resource version and generation that it
// got. The document then moves on to that version.
func (d *Document) Save(next Version, put func(object []byte) (resourceVersion string, generation int64, err error)) (*Record, error) {
	object, spec, err := d.encode(next)
	if err != nil {
		return nil, err
	}
	stored := *next.Workflow
	if stored.ResourceVersion, stored.Generation, err = put(object); err != nil {
		return nil, err
	}
	d.Workflow, d.spec, d.trackedFields = &stored, spec, false
	written := ParseRecord(object)
	written.ResourceVersion, written.Generation, written.trackedFields = stored.ResourceVersion, stored.Generation, false
	return written, nil
}
