package e2e

import (
	"bytes"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/internal/localcluster/simnode"
	"sluice.dev/sluice/test/e2e/harness"
)

const (
	takeoverWork = "testdata/takeover/work.yaml"
	// takeoverState is that work as Argo v4.1.2 left it in the namespace takeoverNamespace. `make peer-test` records it.
	takeoverState     = "testdata/takeover/left-by-argo.yaml"
	takeoverNamespace = "recorded"
)

var takeoverLimits = map[string]int{"database": 2, "gpu": 2, "release": 1}

// takeover follows the work of takeoverWork from one controller to the next.
type takeover struct {
	t         *testing.T
	client    *localcluster.Client
	namespace string
	end       func(pod string, outcome simnode.Outcome)
	// over is set once the first controller has stopped. Pods made after that end by themselves.
	over atomic.Bool
}

func (o *takeover) script(pod *corev1.Pod) simnode.Outcome {
	outcome := simnode.Annotated(pod)
	outcome.Hold = outcome.Hold && !o.over.Load()
	return outcome
}

// held returns the pods that are in flight: every slot's, and the second attempt of half-run.
func (o *takeover) held() []*corev1.Pod {
	const count = 6
	notRunning := func(pod *corev1.Pod) bool { return pod.Status.Phase != corev1.PodRunning }
	return slices.DeleteFunc(clustertest.Wait(o.t, "the pods in flight", o.client.Kube.CoreV1().Pods(o.namespace), metav1.ListOptions{},
		func(pods []*corev1.Pod) bool { return len(slices.DeleteFunc(slices.Clone(pods), notRunning)) == count }), notRunning)
}

func (o *takeover) finish(pod *corev1.Pod) { o.end(pod.Name, o.script(pod)) }

// handOver has stop end the first controller and start begin the second, then runs the work to its end and checks it.
func (o *takeover) handOver(stop, start func()) {
	t, pods := o.t, o.client.Kube.CoreV1().Pods(o.namespace)
	held := o.held()
	stop()
	o.over.Store(true)
	before, err := pods.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	changes, err := pods.Watch(t.Context(), metav1.ListOptions{ResourceVersion: before.ResourceVersion})
	require.NoError(t, err)
	history := make(chan []watch.Event)
	go func() { history <- eventsUntilPod(changes, "the-end") }()

	// One holder of each semaphore ends while nobody leads. All waiters must then pass through its slot.
	for _, lock := range []string{"database", "gpu"} {
		i := slices.IndexFunc(held, func(pod *corev1.Pod) bool { return pod.Labels["lock"] == lock })
		o.finish(held[i])
		held = slices.Delete(held, i, i+1)
	}
	start()
	clustertest.Wait(t, "the waiters to run", pods, metav1.ListOptions{LabelSelector: "lock in (database, gpu)"}, func(pods []*corev1.Pod) bool {
		return len(slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return pod.Status.Phase != corev1.PodSucceeded })) >= 6
	})
	for _, pod := range held {
		o.finish(pod)
	}
	o.checkWorkflows()
	clustertest.Wait(t, "every pod to be let go", pods, metav1.ListOptions{}, allLetGo)
	_, err = o.client.Apply(t.Context(), o.namespace, []byte(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "the-end"},
		"spec": {"schedulerName": "none", "containers": [{"name": "main", "image": "tool"}]}}`))
	require.NoError(t, err)
	o.checkHistory(before.Items, <-history)
}

func eventsUntilPod(changes watch.Interface, name string) (events []watch.Event) {
	defer changes.Stop()
	for event := range changes.ResultChan() {
		if pod, ok := event.Object.(*corev1.Pod); !ok || pod.Name == name {
			break
		}
		events = append(events, event)
	}
	return events
}

func (o *takeover) checkWorkflows() {
	workflows := clustertest.Wait(o.t, "the work to end", o.client.Argo.Workflows(o.namespace), metav1.ListOptions{}, func(all []*v1alpha1.Workflow) bool {
		return !slices.ContainsFunc(all, func(w *v1alpha1.Workflow) bool { return w.Labels[v1alpha1.LabelCompleted] != "true" })
	})
	for _, workflow := range workflows {
		assert.Equal(o.t, v1alpha1.WorkflowSucceeded, workflow.Status.Phase, clustertest.Describe(workflow))
		if workflow.Name == "half-run" {
			load := workflow.Status.Nodes[v1alpha1.NodeID("half-run", "half-run.load")]
			require.NotNil(o.t, load)
			assert.Equal(o.t, "extracted 42", load.Inputs.Parameters[0].Value.String())
		}
	}
}

// checkHistory replays the pods' changes: each step has one pod ever, and no lock has more at a time than its limit.
func (o *takeover) checkHistory(before []corev1.Pod, events []watch.Event) {
	runs, active := map[string]types.UID{}, map[string]map[types.UID]bool{"database": {}, "gpu": {}, "release": {}}
	see := func(pod *corev1.Pod) {
		step := pod.Annotations[v1alpha1.AnnotationNodeName]
		if first, ran := runs[step]; ran {
			assert.Equal(o.t, first, pod.UID, "%s ran twice", step)
		}
		runs[step] = pod.UID
		if lock := pod.Labels["lock"]; lock != "" {
			active[lock][pod.UID] = true
			if pod.Status.Phase == corev1.PodSucceeded {
				delete(active[lock], pod.UID)
			}
			assert.LessOrEqual(o.t, len(active[lock]), takeoverLimits[lock], "%s passed the limit of %s", step, lock)
		}
	}
	for i := range before {
		see(&before[i])
	}
	for _, event := range events {
		see(event.Object.(*corev1.Pod))
	}
	assert.Len(o.t, runs, 4+4+2+5, "query, fan-out, deploys and half-run")
}

func TestTakingOverWhatArgoLeft(t *testing.T) {
	t.Parallel()
	o := &takeover{t: t}
	e := harness.New(t, harness.Options{Mode: harness.Namespaced, Stopped: true, Script: o.script})
	o.client, o.namespace, o.end = e.Client, e.Namespace, e.EndPodWith

	work, state := readFile(t, takeoverWork), readFile(t, takeoverState)
	prerequisites, _, _ := strings.Cut(string(work), "---\napiVersion: argoproj.io/v1alpha1\nkind: Workflow\n")
	e.Apply(prerequisites)
	objects, err := localcluster.Decode(bytes.ReplaceAll(state, []byte(takeoverNamespace+"/"), []byte(e.Namespace+"/")))
	require.NoError(t, err)
	workflows := map[string]*unstructured.Unstructured{}
	for _, object := range objects {
		if owner := workflows[object.GetLabels()[v1alpha1.LabelWorkflow]]; owner != nil {
			object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
		}
		stored, err := e.ApplyObject(t.Context(), e.Namespace, object)
		require.NoError(t, err)
		if stored.GetKind() == v1alpha1.KindWorkflow {
			workflows[stored.GetName()] = stored
		}
	}
	// The simulated node brings the pods to the state in which Argo left them.
	e.WaitPods("the finished pods", func(pods []*corev1.Pod) bool {
		return !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodPending })
	})
	o.handOver(func() {}, e.Controller.Start)
}
