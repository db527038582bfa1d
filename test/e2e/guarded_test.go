package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
)

func TestPodsAreCollectedThoughTheLastReplyIsLost(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Namespaced, Stopped: true, Env: []string{"LEADER_ELECTION_DISABLE=true"}})
	link := startBehindProxy(t, e.Env)
	e.submit(lockJob{spec: "podGC: {strategy: OnWorkflowCompletion, deleteDelayDuration: 0s}"}, "job")
	e.WaitNode("job", "job", v1alpha1.NodeRunning)

	link.LoseReplies(http.StatusGatewayTimeout, 1, 2*clustertest.Deadline)
	e.EndPod("job", 0)
	e.WaitPhase("job", v1alpha1.WorkflowSucceeded)
	assert.NotZero(t, link.Hits()["reply lost"])
	e.WaitPods("the pod to go", func(pods []*corev1.Pod) bool { return len(pods) == 0 })
}

func TestAnEditedTemplateNeverRunsUnderSecure(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Namespaced, Config: "workflowRestrictions: {templateReferencing: Secure}"})
	apply := func(name, second string) {
		e.Apply(fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: %s}
spec:
  entrypoint: main
  templates:
    - {name: main, steps: [[{name: first, template: first}], [{name: second, template: second}]]}
    - {name: first, %s}
    - {name: second, container: {image: busybox, command: [%s]}}`, name, lockWork, second))
	}
	for _, name := range []string{"edited", "untouched"} {
		apply(name, "approved")
		e.SubmitAs(name, "workflowTemplateRef: {name: "+name+"}")
		e.WaitNode(name, "first", v1alpha1.NodeRunning)
	}
	apply("edited", "smuggled")
	// Templates arrive in order, so a workflow that runs from a later one shows that the edit has.
	apply("later", "approved")
	e.WaitPodOf(e.Submit("workflowTemplateRef: {name: later}"))

	e.EndPod(e.WaitPodOf("untouched").Name, 0)
	e.WaitNode("untouched", "second", v1alpha1.NodeRunning)
	e.PatchWorkflow("edited", "metadata: {labels: {looked-at: again}}")
	assert.Contains(t, e.WaitPhase("edited", v1alpha1.WorkflowError).Status.Message, "templateReferencing: Secure")
	assert.Len(t, podsOfWorkflow(t, e.Env, "edited"), 1)
}

func TestASuspendedWaiterIsPassedOverAndKeepsItsPlace(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.SetLimit("limits", "db", 1)
	e.submit(lockJob{own: lockDB}, "a", "b", "c", "d")
	e.PatchWorkflow("b", "spec: {suspend: true}")
	e.waits("Suspended", "b")
	e.finish("a")
	e.runs("c")

	e.PatchWorkflow("b", "spec: {suspend: null}")
	e.waits("Waiting for", "b")
	e.finish("c")
	e.runs("b")
}
