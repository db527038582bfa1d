package lockview

import (
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/compressednodes"
	"sluice.dev/sluice/internal/lockstatus"
)

// workflow is what is kept of one that uses locks.
type workflow struct {
	lockstatus.State

	instanceID string
	deadlocked bool
	// steps is by node ID. The empty ID is the workflow itself.
	steps map[string]step
	// problem says why some of its requests may be missing.
	problem string
}

type step struct{ name, message, waitsFor string }

func byArrival(a, b *workflow) int { return lockstatus.ByArrival(a.State, b.State) }

// readWorkflow returns nil for one that has nothing to do with locks.
func readWorkflow(object *unstructured.Unstructured) *workflow {
	if _, found, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "synchronization"); !found {
		return nil
	}
	wf, err := decode(object)
	w := &workflow{
		State:      lockstatus.Read(wf),
		instanceID: wf.Labels[v1alpha1.LabelInstanceID],
		steps:      map[string]step{"": {message: wf.Status.Message}},
		deadlocked: slices.ContainsFunc(wf.Status.Conditions, func(c v1alpha1.Condition) bool { return c.Type == v1alpha1.ConditionDeadlock }),
	}
	if err != nil {
		w.problem = fmt.Sprintf("The status of workflow %s/%s cannot be read in full: %v.", wf.Namespace, wf.Name, err)
	}
	for _, request := range slices.Concat(w.Held, w.Waiting) {
		if node := wf.Status.Nodes[request.Node]; node != nil {
			described := step{name: node.DisplayName, message: node.Message}
			if node.SynchronizationStatus != nil {
				described.waitsFor = node.SynchronizationStatus.Waiting
			}
			w.steps[request.Node] = described
		}
	}
	return w
}

// decode returns as much as can be read. A malformed spec is the controller's to report.
func decode(object *unstructured.Unstructured) (*v1alpha1.Workflow, error) {
	wf := &v1alpha1.Workflow{}
	_ = convert(object.Object["metadata"], &wf.ObjectMeta)
	_ = convert(object.Object["spec"], &wf.Spec)
	err := convert(object.Object["status"], &wf.Status)
	if err == nil && wf.Status.CompressedNodes != "" {
		wf.Status.Nodes, err = compressednodes.Expand(wf.Status.CompressedNodes)
	}
	return wf, err
}

// convert goes through JSON, which unlike the unstructured converter carries on past a field of the wrong type.
func convert(content, into any) error {
	text, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}
