package e2e

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/e2e/harness"
)

// These tests make the writes of the argo command of the same name.

const lifecycleSpec = `
entrypoint: main
onExit: work
templates:
- name: main
  steps:
  - [{name: first, template: work}]
  - [{name: second, template: work}]
- {name: work, container: {image: busybox, command: ["true"]}}`

// lifecycleRun is a workflow whose pods run until the test ends them.
type lifecycleRun struct {
	*harness.Env

	t    *testing.T
	name string
}

func newLifecycleRun(t *testing.T, spec string) lifecycleRun {
	t.Parallel()
	e := harness.New(t, harness.Options{Script: harness.Hold})
	return lifecycleRun{e, t, e.Submit(spec)}
}

// pod waits for the running pod of the node whose name ends in step.
func (r lifecycleRun) pod(step string) *corev1.Pod {
	r.t.Helper()
	matches := func(pod *corev1.Pod) bool {
		node := pod.Annotations[v1alpha1.AnnotationNodeName]
		return strings.HasPrefix(node, r.name) && strings.HasSuffix(node, "."+step) && pod.Status.Phase == corev1.PodRunning
	}
	pods := r.WaitPods("a pod for "+step, func(pods []*corev1.Pod) bool { return slices.ContainsFunc(pods, matches) })
	return pods[slices.IndexFunc(pods, matches)]
}

func (r lifecycleRun) end(step string, exitCode int32) {
	r.t.Helper()
	r.EndPod(r.pod(step).Name, exitCode)
}

func (r lifecycleRun) podCount() int {
	r.t.Helper()
	return len(podsOfWorkflow(r.t, r.Env, r.name))
}

func (r lifecycleRun) waitNode(displayName string, phase v1alpha1.NodePhase) *v1alpha1.Workflow {
	r.t.Helper()
	return r.WaitWorkflow(r.name, fmt.Sprintf("%s to be %s", displayName, phase), func(wf *v1alpha1.Workflow) bool {
		for _, node := range wf.Status.Nodes {
			if node.DisplayName == displayName && node.Phase == phase {
				return true
			}
		}
		return false
	})
}

func (r lifecycleRun) update(edit func(*v1alpha1.Workflow)) {
	r.t.Helper()
	require.NoError(r.t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		wf, err := r.Workflows().Get(r.Context(), r.name, metav1.GetOptions{})
		if err == nil {
			edit(wf)
			_, err = r.Workflows().Update(r.Context(), wf, metav1.UpdateOptions{})
		}
		return err
	}))
}

func (r lifecycleRun) failSecondStep() *v1alpha1.Workflow {
	r.t.Helper()
	r.end("first", 0)
	r.end("second", 1)
	r.end("onExit", 0)
	return r.WaitPhase(r.name, v1alpha1.WorkflowFailed)
}

func TestArgoStop(t *testing.T) {
	r := newLifecycleRun(t, lifecycleSpec)
	r.pod("first")
	r.PatchWorkflow(r.name, `{spec: {shutdown: Stop}}`)
	r.end("onExit", 0)
	wf := r.WaitPhase(r.name, v1alpha1.WorkflowFailed)
	assert.Equal(t, "Stopped with strategy 'Stop'", wf.Status.Message)
	assert.Equal(t, v1alpha1.NodeFailed, r.Node(wf, "first").Phase)
	assert.Equal(t, 2, r.podCount())
}

func TestArgoTerminate(t *testing.T) {
	r := newLifecycleRun(t, lifecycleSpec)
	r.pod("first")
	r.PatchWorkflow(r.name, `{spec: {shutdown: Terminate}}`)
	wf := r.WaitPhase(r.name, v1alpha1.WorkflowFailed)
	assert.Equal(t, "Stopped with strategy 'Terminate'", wf.Status.Message)
	r.WaitRunning(0)
	assert.Equal(t, 1, r.podCount(), "no exit handler runs")
}

func TestArgoSuspendAndResume(t *testing.T) {
	r := newLifecycleRun(t, lifecycleSpec)
	r.pod("first")
	r.PatchWorkflow(r.name, `{spec: {suspend: true}}`)
	r.waitNode("first", v1alpha1.NodeRunning)
	r.end("first", 0)
	wf := r.waitNode("first", v1alpha1.NodeSucceeded)
	assert.Equal(t, v1alpha1.WorkflowRunning, wf.Status.Phase)
	for _, node := range wf.Status.Nodes {
		assert.NotEqual(t, "second", node.DisplayName, "nothing starts while it is suspended")
	}
	r.update(func(wf *v1alpha1.Workflow) { wf.Spec.Suspend = nil })
	r.end("second", 0)
	r.end("onExit", 0)
	r.WaitPhase(r.name, v1alpha1.WorkflowSucceeded)
}

func TestArgoNodeSetAndResume(t *testing.T) {
	r := newLifecycleRun(t, `
entrypoint: main
templates:
- name: main
  steps:
  - [{name: ask, template: ask}]
  - [{name: deploy, template: work, when: "{{steps.ask.outputs.parameters.answer}} == approved"}]
- {name: ask, suspend: {}, outputs: {parameters: [{name: answer, valueFrom: {supplied: {}}}]}}
- {name: work, container: {image: busybox, command: ["true"]}}`)
	r.waitNode("ask", v1alpha1.NodeRunning)
	r.update(func(wf *v1alpha1.Workflow) {
		node := r.Node(wf, "ask")
		require.NotNil(t, node.Outputs.Parameters[0].ValueFrom.Supplied, "the client looks for this")
		node.Outputs.Parameters[0].Value, node.Outputs.Parameters[0].ValueFrom = new(v1alpha1.AnyString("approved")), nil
		node.Phase, node.FinishedAt = v1alpha1.NodeSucceeded, metav1.Now()
	})
	r.end("deploy", 0)
	r.WaitPhase(r.name, v1alpha1.WorkflowSucceeded)
}

func TestArgoRetry(t *testing.T) {
	r := newLifecycleRun(t, lifecycleSpec)
	failed := r.failSecondStep()
	removed := []string{r.Node(failed, "second").ID, r.Node(failed, r.name+".onExit").ID}
	for _, pod := range r.WaitPods("three pods", func(pods []*corev1.Pod) bool { return len(pods) == 3 }) {
		if slices.Contains(removed, pod.Annotations[v1alpha1.AnnotationNodeID]) {
			require.NoError(t, r.Pods().Delete(r.Context(), pod.Name, metav1.DeleteOptions{}))
		}
	}
	r.update(func(wf *v1alpha1.Workflow) {
		delete(wf.Labels, v1alpha1.LabelCompleted)
		wf.Status.Phase, wf.Status.Message, wf.Status.StartedAt, wf.Status.FinishedAt = "", "", metav1.Now(), metav1.Time{}
		isRemoved := func(id string) bool { return slices.Contains(removed, id) }
		for id, node := range wf.Status.Nodes {
			node.Children, node.OutboundNodes = slices.DeleteFunc(node.Children, isRemoved), slices.DeleteFunc(node.OutboundNodes, isRemoved)
			if isRemoved(id) {
				delete(wf.Status.Nodes, id)
			} else if node.Type != v1alpha1.NodeTypePod {
				node.Phase, node.Message, node.FinishedAt = v1alpha1.NodeRunning, "", metav1.Time{}
			}
		}
	})
	r.end("second", 0)
	r.end("onExit", 0)
	wf := r.WaitPhase(r.name, v1alpha1.WorkflowSucceeded)
	assert.Equal(t, r.Node(failed, "first"), r.Node(wf, "first"))
	assert.Equal(t, removed[0], r.Node(wf, "second").ID)
	assert.Equal(t, 3, r.podCount())
}

func TestArgoResubmit(t *testing.T) {
	r := newLifecycleRun(t, lifecycleSpec)
	again := lifecycleCopy(r.failSecondStep())
	_, err := r.Workflows().Create(r.Context(), again, metav1.CreateOptions{})
	require.NoError(t, err)
	r.name = again.Name
	for _, step := range []string{"first", "second", "onExit"} {
		r.end(step, 0)
	}
	r.WaitPhase(r.name, v1alpha1.WorkflowSucceeded)
}

func TestArgoResubmitMemoized(t *testing.T) {
	r := newLifecycleRun(t, lifecycleSpec)
	failed := r.failSecondStep()
	again := lifecycleCopy(failed)
	renamed := func(id string) string {
		return again.Name + strings.TrimPrefix(failed.Status.Nodes[id].Name, failed.Name)
	}
	newID := func(id string) string {
		if id == failed.Name {
			return again.Name
		}
		hash := fnv.New32a()
		hash.Write([]byte(renamed(id)))
		return fmt.Sprintf("%s-%d", again.Name, hash.Sum32())
	}
	again.Status.Nodes = v1alpha1.Nodes{}
	for id, old := range failed.Status.Nodes {
		if strings.HasSuffix(old.Name, ".onExit") {
			continue
		}
		node := old.DeepCopy()
		node.ID, node.Name, node.Phase, node.Message = newID(id), renamed(id), v1alpha1.NodePending, ""
		if node.BoundaryID != "" {
			node.BoundaryID = newID(node.BoundaryID)
		}
		for _, ids := range [][]string{node.Children, node.OutboundNodes} {
			for i := range ids {
				ids[i] = newID(ids[i])
			}
		}
		if old.Type == v1alpha1.NodeTypePod && old.Phase == v1alpha1.NodeSucceeded {
			node.Type, node.Phase, node.Message = v1alpha1.NodeTypeSkipped, v1alpha1.NodeSkipped, "original pod: "+id
		} else if old.Type == v1alpha1.NodeTypePod {
			node.StartedAt, node.FinishedAt = metav1.Time{}, metav1.Time{}
		}
		again.Status.Nodes[node.ID] = node
	}
	_, err := r.Workflows().Create(r.Context(), again, metav1.CreateOptions{})
	require.NoError(t, err)
	r.name = again.Name
	r.end("second", 0)
	r.end("onExit", 0)
	wf := r.WaitPhase(r.name, v1alpha1.WorkflowSucceeded)
	assert.Equal(t, v1alpha1.NodeSkipped, r.Node(wf, "first").Phase)
	assert.Equal(t, 2, r.podCount())
}

// lifecycleCopy is a finished workflow as a resubmission starts it.
func lifecycleCopy(old *v1alpha1.Workflow) *v1alpha1.Workflow {
	old = old.DeepCopy()
	delete(old.Labels, v1alpha1.LabelCompleted)
	delete(old.Labels, v1alpha1.LabelPhase)
	old.Labels["workflows.argoproj.io/resubmitted-from-workflow"] = old.Name
	return &v1alpha1.Workflow{ObjectMeta: metav1.ObjectMeta{Name: "again", Labels: old.Labels, Annotations: old.Annotations}, Spec: old.Spec}
}
