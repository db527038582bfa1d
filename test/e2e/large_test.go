package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/podlife"
	"sluice.dev/sluice/test/e2e/harness"
)

// largeLoop submits a workflow of enough steps for its pods to run ahead of its status, and waits until one runs.
func (e lockEnv) largeLoop() *corev1.Pod {
	e.t.Helper()
	e.SetLimit("limits", "db", 1)
	e.fanOut("loop", 200, "")
	e.WaitNode("loop", "step(0:0)", v1alpha1.NodeRunning)
	return e.runs("loop")[0]
}

// handOver ends a pod of the loop, and returns the next.
func (e lockEnv) handOver(holder *corev1.Pod) (next *corev1.Pod) {
	e.t.Helper()
	e.EndPod(holder.Name, 0)
	e.WaitPods("the next step", func(pods []*corev1.Pod) bool {
		i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Name != holder.Name && !podlife.Ended(pod) })
		if i >= 0 {
			next = pods[i]
		}
		return i >= 0
	})
	return next
}

// freezeStatus keeps the controller from writing the loop.
func (e lockEnv) freezeStatus() (thaw func()) {
	e.t.Helper()
	updates := registrationv1.RuleWithOperations{
		Operations: []registrationv1.OperationType{registrationv1.Update},
		Rule:       registrationv1.Rule{APIGroups: []string{v1alpha1.GroupVersion.Group}, APIVersions: []string{"*"}, Resources: []string{v1alpha1.ResourceWorkflows}},
	}
	return e.ForbidOn(updates, `object.metadata.name == "loop" && (request.dryRun || object.status != oldObject.status)`, "frozen", func() error {
		_, err := e.Workflows().Patch(e.Context(), "loop", types.MergePatchType, []byte("{}"), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
}

func TestAStepThatOnlyItsPodRecordsKeepsItsSlotThroughACrash(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Managed})
	peak := e.peak()
	first := e.largeLoop()
	thaw := e.freezeStatus()
	second := e.handOver(first)
	e.Controller.Kill()
	stored := e.WaitWorkflow("loop", "its status", func(*v1alpha1.Workflow) bool { return true })
	require.Equal(t, v1alpha1.NodeRunning, e.Node(stored, "step(0:0)").Phase)
	require.NotNil(t, e.Node(stored, "step(1:1)").SynchronizationStatus)
	thaw()

	e.create(lockJob{own: lockDB, spec: "priority: 1"}, "urgent")
	e.Controller.Start()
	e.WaitNode("loop", "step(0:0)", v1alpha1.NodeSucceeded)
	assert.Nil(t, e.WaitNode("loop", "step(1:1)", v1alpha1.NodeRunning).SynchronizationStatus)
	e.waits("Waiting for", "urgent")
	e.EndPod(second.Name, 0)
	e.runs("urgent")
	assert.Equal(t, 1, peak())
}

func TestAClientsStopReachesAStepThatOnlyItsPodRecords(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Managed})
	first := e.largeLoop()
	thaw := e.freezeStatus()
	e.handOver(first)
	e.WaitEvent(e.Namespace, "WorkflowHeldUp", "frozen")
	e.PatchWorkflow("loop", `{"spec": {"shutdown": "Stop"}}`)
	thaw()

	stopped := e.WaitPhase("loop", v1alpha1.WorkflowFailed)
	assert.Equal(t, v1alpha1.NodeSucceeded, e.Node(stopped, "step(0:0)").Phase)
	assert.Contains(t, e.Node(stopped, "step(1:1)").Message, "workflow shutdown", "its pod was stopped")
	for _, pod := range e.WaitPods("both pods to be released", func(pods []*corev1.Pod) bool {
		return len(pods) == 2 && len(pods[0].Finalizers)+len(pods[1].Finalizers) == 0
	}) {
		assert.NotContains(t, pod.Annotations, "status.sluice.dev/journal")
		assert.Contains(t, pod.Annotations, v1alpha1.AnnotationNodeID)
		assert.Empty(t, pod.ManagedFields)
	}
}

func TestALeaderThatIsToldToStopLeavesNoStepUnstored(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Managed})
	e.handOver(e.largeLoop())
	e.Controller.Stop()
	stored := e.WaitWorkflow("loop", "its status", func(*v1alpha1.Workflow) bool { return true })
	assert.Equal(t, v1alpha1.NodeSucceeded, e.Node(stored, "step(0:0)").Phase)
	assert.Nil(t, e.Node(stored, "step(1:1)").SynchronizationStatus)
}
