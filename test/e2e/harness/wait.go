package harness

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/clustertest"
)

// Every wait here is clustertest.Wait, which tests call directly for other kinds.

// WaitWorkflow returns a workflow once done accepts it. If it ends unaccepted, the wait fails at the deadline.
func (e *Env) WaitWorkflow(name, what string, done func(*v1alpha1.Workflow) bool) *v1alpha1.Workflow {
	e.t.Helper()
	return clustertest.WaitFor(e.t, fmt.Sprintf("workflow %s: %s", name, what), e.Workflows(), name, done)
}

// WaitWorkflows returns the namespace's workflows once done accepts them.
func (e *Env) WaitWorkflows(what string, done func([]*v1alpha1.Workflow) bool) []*v1alpha1.Workflow {
	e.t.Helper()
	return clustertest.Wait(e.t, what, e.Workflows(), metav1.ListOptions{}, done)
}

// WaitPhase returns a workflow once it is in a phase. It fails at once if the workflow ends in another.
func (e *Env) WaitPhase(name string, phase v1alpha1.WorkflowPhase) *v1alpha1.Workflow {
	e.t.Helper()
	workflow := e.WaitWorkflow(name, "phase "+string(phase), func(w *v1alpha1.Workflow) bool {
		return w.Status.Phase == phase || w.Status.Phase.Completed()
	})
	if workflow.Status.Phase != phase {
		e.t.Fatalf("workflow %s is %s, not %s:\n%s", name, workflow.Status.Phase, phase, clustertest.Describe(workflow))
	}
	return workflow
}

// WaitMessage returns a workflow once its message, or a node's, holds the text.
func (e *Env) WaitMessage(name, text string) *v1alpha1.Workflow {
	e.t.Helper()
	return e.WaitWorkflow(name, fmt.Sprintf("a message with %q", text), func(w *v1alpha1.Workflow) bool {
		for _, node := range w.Status.Nodes {
			if strings.Contains(node.Message, text) {
				return true
			}
		}
		return strings.Contains(w.Status.Message, text)
	})
}

// WaitPods returns the namespace's pods once done accepts them.
func (e *Env) WaitPods(what string, done func([]*corev1.Pod) bool) []*corev1.Pod {
	e.t.Helper()
	return clustertest.Wait(e.t, what, e.Pods(), metav1.ListOptions{}, done)
}

// WaitRunning returns the running pods once there are exactly that many.
func (e *Env) WaitRunning(count int) []*corev1.Pod {
	e.t.Helper()
	return running(e.WaitPods(fmt.Sprintf("%d running pods", count), func(pods []*corev1.Pod) bool { return len(running(pods)) == count }))
}

// WaitPodOf returns a running pod of a workflow, once it has one.
func (e *Env) WaitPodOf(workflow string) *corev1.Pod {
	e.t.Helper()
	selector := metav1.ListOptions{LabelSelector: v1alpha1.LabelWorkflow + "=" + workflow}
	return running(clustertest.Wait(e.t, "a running pod of "+workflow, e.Pods(), selector,
		func(pods []*corev1.Pod) bool { return len(running(pods)) > 0 }))[0]
}

// WaitPod returns a pod once done accepts it.
func (e *Env) WaitPod(name, what string, done func(*corev1.Pod) bool) *corev1.Pod {
	e.t.Helper()
	return clustertest.WaitFor(e.t, fmt.Sprintf("pod %s: %s", name, what), e.Pods(), name, done)
}

// WaitNode returns a workflow's node that has a display name, once it is in a phase or has ended in another,
// which fails the test.
func (e *Env) WaitNode(workflow, displayName string, phase v1alpha1.NodePhase) *v1alpha1.NodeStatus {
	e.t.Helper()
	node := e.Node(e.WaitWorkflow(workflow, fmt.Sprintf("node %s in phase %s", displayName, phase), func(w *v1alpha1.Workflow) bool {
		for _, node := range w.Status.Nodes {
			if node.DisplayName == displayName && (node.Phase == phase || node.Phase.Finished()) {
				return true
			}
		}
		return w.Status.Phase.Completed()
	}), displayName)
	require.Equal(e.t, phase, node.Phase, "node %s: %s", displayName, node.Message)
	return node
}

// WaitEvent returns an Event of a namespace that has the reason and whose message holds the text.
func (e *Env) WaitEvent(namespace, reason, text string) *corev1.Event {
	e.t.Helper()
	matches := func(event *corev1.Event) bool { return event.Reason == reason && strings.Contains(event.Message, text) }
	events := clustertest.Wait(e.t, fmt.Sprintf("an Event %s with %q", reason, text), e.Kube.CoreV1().Events(namespace), metav1.ListOptions{},
		func(events []*corev1.Event) bool { return slices.ContainsFunc(events, matches) })
	return events[slices.IndexFunc(events, matches)]
}

// Node returns the one node of a workflow that has a display name.
func (e *Env) Node(workflow *v1alpha1.Workflow, displayName string) *v1alpha1.NodeStatus {
	e.t.Helper()
	var found []*v1alpha1.NodeStatus
	for _, node := range workflow.Status.Nodes {
		if node.DisplayName == displayName {
			found = append(found, node)
		}
	}
	if len(found) != 1 {
		require.FailNow(e.t, fmt.Sprintf("%d nodes are called %q", len(found), displayName), clustertest.Describe(workflow))
	}
	return found[0]
}

func running(pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return pod.Status.Phase != corev1.PodRunning })
}
