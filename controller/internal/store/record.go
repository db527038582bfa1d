// Package store is the controller's view of Workflows: a cache of small records that is never older than
// the controller's own last write, and the one place where a Workflow is decoded, encoded and written.
package store

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"
	"unique"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
)

// Record is one version of a Workflow: a summary, and its JSON while it is unfinished. It is immutable.
// Reading one cannot fail, so no Workflow can block the informer, whatever its fields hold.
type Record struct {
	// ObjectMeta has the identity, the timestamps and the finalizers, but no labels.
	metav1.ObjectMeta

	Phase    v1alpha1.WorkflowPhase
	Priority int32
	// Completed is the label after which a workflow is no longer run.
	Completed bool
	// ShuttingDown means that the workflow was told to stop or terminate, and Terminating the latter.
	ShuttingDown, Terminating bool
	// PodRunning is the condition of that name.
	PodRunning bool
	// Offloaded is the version of the nodes in the database, if they are there.
	Offloaded string
	// Cron names the CronWorkflow that made the workflow, if one did.
	Cron string

	// Origin is the same for the runs of one template or schedule, and empty for other workflows.
	Origin string
	// Template names the WorkflowTemplate or ClusterWorkflowTemplate that the workflow refers to, if any.
	Template v1alpha1.WorkflowTemplateRef

	// These are set once the workflow is completed.
	FinishedAt time.Time
	TTL        *v1alpha1.TTLStrategy
	PodGC      *v1alpha1.PodGC
	// ArtifactsCollected means that those which go with the completion have been deleted.
	ArtifactsCollected bool
	// Archiving is the label that says whether the workflow has been archived. Until then it keeps all its labels.
	Archiving string
	labels    labelText

	metadata, spec, status string
	// compressedNodes is a part of status.
	compressedNodes string
	textSize        int
	// trackedFields means that the API server keeps managedFields that no applier depends on.
	trackedFields bool
}

// Key returns the namespace and name.
func (r *Record) Key() cache.ObjectName { return cache.NewObjectName(r.Namespace, r.Name) }

// Active reports whether the workflow is still to be run. It is false for nil.
func (r *Record) Active() bool { return r != nil && !r.Completed && r.DeletionTimestamp == nil }

// Waits reports whether the workflow waits to begin, and was not told to end.
func (r *Record) Waits() bool { return r.Phase == v1alpha1.WorkflowPending && !r.ShuttingDown }

// GetObjectKind implements [runtime.Object].
func (r *Record) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject implements [runtime.Object]. A record is immutable, so its parts can be shared.
func (r *Record) DeepCopyObject() runtime.Object {
	clone := *r
	return &clone
}

// Newer reports whether resource version a is later than b. Both must be of the same resource.
func Newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}

// newest returns the later of two records, either of which may be nil.
func newest(a, b *Record) *Record {
	if a == nil || (b != nil && Newer(b.ResourceVersion, a.ResourceVersion)) {
		return b
	}
	return a
}

// ParseRecord summarises a Workflow's JSON.
func ParseRecord(object []byte) *Record { return readRecord(gjson.ParseBytes(object)) }

// readRecord summarises a Workflow's JSON. The record keeps no reference to it.
func readRecord(object gjson.Result) *Record {
	var kind, metadata, spec, status gjson.Result
	for key, value := range object.ForEach {
		switch key.Str {
		case "kind":
			kind = value
		case "metadata":
			metadata = value
		case "spec":
			spec = value
		case "status":
			status = value
		}
	}
	r := &Record{}
	kept := r.readMetadata(metadata)
	r.Completed = r.Completed && kind.Str == v1alpha1.KindWorkflow
	r.readStatus(spec, status)
	if !r.Completed {
		r.metadata, r.spec, r.status = strings.Clone(kept), strings.Clone(spec.Raw), strings.Clone(status.Raw)
		r.textSize = decodedSize(r.spec) + decodedSize(r.status)
		if strings.Contains(r.status, `"compressedNodes"`) {
			r.compressedNodes = gjson.Get(r.status, "compressedNodes").Str
		}
	}
	return r
}

// readMetadata returns the metadata's JSON without managedFields, which is often most of it.
func (r *Record) readMetadata(metadata gjson.Result) string {
	kept := make([]string, 0, 12)
	for key, value := range metadata.ForEach {
		switch key.Str {
		case "managedFields":
			r.trackedFields = !value.Get(`#(operation=="Apply")`).Exists()
			continue
		case "name":
			r.Name = strings.Clone(value.Str)
		case "namespace":
			r.Namespace = intern(value.Str)
		case "uid":
			r.UID = types.UID(strings.Clone(value.Str))
		case "resourceVersion":
			r.ResourceVersion = strings.Clone(value.Str)
		case "generation":
			r.Generation = value.Int()
		case "creationTimestamp":
			r.CreationTimestamp = metav1.NewTime(value.Time())
		case "deletionTimestamp":
			r.DeletionTimestamp = new(metav1.NewTime(value.Time()))
		case "finalizers":
			for _, finalizer := range value.Array() {
				r.Finalizers = append(r.Finalizers, intern(finalizer.Str))
			}
		case "labels":
			r.Completed = value.Get(gjson.Escape(v1alpha1.LabelCompleted)).Str == "true"
			if r.Completed {
				if r.Archiving = intern(value.Get(gjson.Escape(v1alpha1.LabelArchivingStatus)).Str); r.Archiving != Archived {
					r.labels = labelText(intern(value.Raw))
				}
			}
			r.Cron = intern(value.Get(gjson.Escape(v1alpha1.LabelCronWorkflow)).Str)
			r.Origin = originOf(func(label string) string { return value.Get(gjson.Escape(label)).Str }, nil)
		case "annotations":
			// The informer knows the end of a streamed list by this annotation.
			if value.Get(gjson.Escape(metav1.InitialEventsAnnotationKey)).Str == "true" {
				r.Annotations = map[string]string{metav1.InitialEventsAnnotationKey: "true"}
			}
		}
		kept = append(kept, key.Raw+":"+value.Raw)
	}
	return "{" + strings.Join(kept, ",") + "}"
}

func (r *Record) readStatus(spec, status gjson.Result) {
	execSpec := spec
	for key, value := range status.ForEach {
		switch key.Str {
		case "phase":
			r.Phase = v1alpha1.WorkflowPhase(intern(value.Str))
		case "offloadNodeStatusVersion":
			r.Offloaded = strings.Clone(value.Str)
		case "finishedAt":
			r.FinishedAt = value.Time()
		case "conditions":
			r.PodRunning = value.Get(`#(type=="PodRunning").status`).Str == string(metav1.ConditionTrue)
		case "storedWorkflowTemplateSpec":
			execSpec = value
		}
	}
	if ref := readOptional[v1alpha1.WorkflowTemplateRef](spec.Get("workflowTemplateRef")); ref != nil {
		r.Template = v1alpha1.WorkflowTemplateRef{Name: intern(ref.Name), ClusterScope: ref.ClusterScope}
		r.Origin = cmp.Or(r.Origin, originOf(func(string) string { return "" }, ref))
	}
	if r.Completed {
		r.TTL = readOptional[v1alpha1.TTLStrategy](execSpec.Get("ttlStrategy"))
		r.PodGC = readOptional[v1alpha1.PodGC](execSpec.Get("podGC"))
		r.ArtifactsCollected = len(r.Finalizers) > 0 && artifactsCollected(status)
		return
	}
	r.Priority = int32(execSpec.Get("priority").Int())
	shutdown := v1alpha1.ShutdownStrategy(spec.Get("shutdown").Str)
	r.Terminating = shutdown == v1alpha1.ShutdownTerminate
	r.ShuttingDown = r.Terminating || shutdown == v1alpha1.ShutdownStop
}

// OriginOf returns the Origin of a workflow's record.
func OriginOf(wf *v1alpha1.Workflow) string {
	return originOf(func(label string) string { return wf.Labels[label] }, wf.Spec.WorkflowTemplateRef)
}

// originOf goes by the labels. The reference stands in until the first pass has labelled the workflow.
func originOf(labelled func(string) string, ref *v1alpha1.WorkflowTemplateRef) string {
	for _, label := range []string{v1alpha1.LabelCronWorkflow, v1alpha1.LabelWorkflowTemplate, v1alpha1.LabelClusterWorkflowTemplate} {
		if name := labelled(label); name != "" {
			return intern(label + "=" + name)
		}
	}
	switch {
	case ref == nil:
		return ""
	case ref.ClusterScope:
		return intern(v1alpha1.LabelClusterWorkflowTemplate + "=" + ref.Name)
	}
	return intern(v1alpha1.LabelWorkflowTemplate + "=" + ref.Name)
}

// readOptional returns nil for a value that is absent or of the wrong type. Validation has reported the latter.
func readOptional[T any](value gjson.Result) *T {
	if !value.IsObject() {
		return nil
	}
	decoded := new(T)
	if json.Unmarshal([]byte(value.Raw), decoded) != nil {
		return nil
	}
	return decoded
}

func intern(text string) string { return unique.Make(text).Value() }

// artifactsCollected does not trust Argo, which lists its pods and marks a strategy as soon as it has started them.
func artifactsCollected(status gjson.Result) bool {
	gc := status.Get("artifactGCStatus")
	return gc.Get("strategiesProcessed.OnWorkflowCompletion").Bool() && !gc.Get("podsRecouped").Exists() &&
		!status.Get(`conditions.#(type=="ArtifactGCError")`).Exists()
}
