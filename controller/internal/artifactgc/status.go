package artifactgc

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/podstate"
	"sluice.dev/sluice/internal/artifact"
)

// outcome is what became of a batch.
type outcome struct {
	deleted []place
	// failure is empty if all were deleted.
	failure string
	// temporary marks a pod that could not be made for now, which is no reason to give up.
	temporary bool
	// podLeft means that the pod which failed stands in the way of another try.
	podLeft bool
}

// outcomeOf returns nil while the pod is at work. An injected container may run on after it.
func outcomeOf(b batch, pod *corev1.Pod) *outcome {
	end := podstate.Pod{Pod: pod}.Termination(v1alpha1.MainContainerName)
	switch {
	case end != nil && end.ExitCode == 0:
		return &outcome{deleted: b.places}
	// A pod that is deleted, as by a drain, is made again.
	case pod.DeletionTimestamp != nil, end == nil && pod.Status.Phase != corev1.PodFailed:
		return nil
	case end == nil:
		return &outcome{podLeft: true, failure: fmt.Sprintf("pod %s failed: %s", pod.Name, cmp.Or(pod.Status.Message, pod.Status.Reason))}
	}
	var result artifact.Result
	if json.Unmarshal([]byte(end.Message), &result) != nil || len(result.Failed) == 0 {
		return &outcome{podLeft: true, failure: fmt.Sprintf("pod %s failed with exit code %d: %s", pod.Name, end.ExitCode, cmp.Or(end.Message, end.Reason))}
	}
	o := &outcome{podLeft: true, failure: fmt.Sprintf("pod %s could not delete %d of %d: %s", pod.Name, len(result.Failed), len(b.places), result.Error)}
	for i, at := range b.places {
		if !slices.Contains(result.Failed, i) {
			o.deleted = append(o.deleted, at)
		}
	}
	return o
}

// withReports returns a workflow whose unfinished nodes have the outputs that their pods saved as they were stopped.
func withReports(wf *v1alpha1.Workflow, reports map[string]*v1alpha1.WorkflowTaskResult) *v1alpha1.Workflow {
	next := *wf
	next.Status.Nodes = maps.Clone(wf.Status.Nodes)
	for id, report := range reports {
		if node := wf.Status.Nodes[id]; node != nil && node.Outputs == nil && report.Outputs != nil && len(report.Outputs.Artifacts) > 0 {
			node = new(*node)
			node.Outputs, next.Status.Nodes[id] = &v1alpha1.Outputs{Artifacts: report.Outputs.Artifacts}, node
		}
	}
	return &next
}

// record returns the workflow with the outcomes in its status, and without the finalizer if nothing is left for it.
func record(wf *v1alpha1.Workflow, outcomes []outcome, later, force bool) (next *v1alpha1.Workflow, failure string) {
	next = new(*wf)
	next.Status.Nodes = maps.Clone(wf.Status.Nodes)
	keep, podLeft := later, false
	for _, o := range outcomes {
		for _, at := range o.deleted {
			next.Status.Nodes[at.node] = markDeleted(next.Status.Nodes[at.node], at.index)
		}
		failure, keep = cmp.Or(failure, o.failure), keep || o.temporary || o.failure != "" && !force
		podLeft = podLeft || o.podLeft
	}
	isOurs := func(c v1alpha1.Condition) bool { return c.Type == v1alpha1.ConditionArtifactGCError }
	next.Status.Conditions = slices.DeleteFunc(slices.Clone(wf.Status.Conditions), isOurs)
	if failure != "" {
		failure = "Artifacts were not deleted: " + failure
		if keep && podLeft {
			failure += ". Delete the pod to try again"
		}
		if keep {
			failure += ". To leave them, remove the finalizer " + artifact.GCFinalizer
		}
		next.Status.Conditions = append(next.Status.Conditions,
			v1alpha1.Condition{Type: v1alpha1.ConditionArtifactGCError, Status: metav1.ConditionTrue, Message: failure})
	}
	processed := map[artifact.GCStrategy]bool{artifact.GCOnWorkflowCompletion: true}
	if wf.DeletionTimestamp != nil {
		processed[artifact.GCOnWorkflowDeletion] = true
	}
	next.Status.ArtifactGCStatus = artifact.Encode(&artifact.GCStatus{StrategiesProcessed: processed})
	if !keep {
		next.Finalizers = slices.DeleteFunc(slices.Clone(wf.Finalizers), func(name string) bool { return name == artifact.GCFinalizer })
	}
	return next, failure
}

func markDeleted(node *v1alpha1.NodeStatus, index int) *v1alpha1.NodeStatus {
	node = new(*node)
	node.Outputs = new(*node.Outputs)
	node.Outputs.Artifacts = slices.Clone(node.Outputs.Artifacts)
	output, _ := artifact.Decode[artifact.Artifact](node.Outputs.Artifacts[index]) // The plan has read it.
	output.Deleted = true
	node.Outputs.Artifacts[index] = artifact.Encode(output)
	return node
}

// differs reports whether [record] has changed anything.
func differs(a, b *v1alpha1.Workflow) bool {
	var statusA, statusB artifact.GCStatus
	_, _ = json.Unmarshal(a.Status.ArtifactGCStatus, &statusA), json.Unmarshal(b.Status.ArtifactGCStatus, &statusB)
	return !maps.Equal(a.Status.Nodes, b.Status.Nodes) || !slices.Equal(a.Finalizers, b.Finalizers) ||
		!slices.Equal(a.Status.Conditions, b.Status.Conditions) || !reflect.DeepEqual(statusA, statusB)
}
