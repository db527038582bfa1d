package e2e

import (
	"cmp"
	"regexp"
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
	// These hold that work as Argo left it in the namespace recordedNamespace. `make peer-test` records them.
	leftByArgoV4      = "testdata/takeover/left-by-argo-v4.yaml"
	leftByArgoV3      = "testdata/takeover/left-by-argo-v3.yaml"
	recordedNamespace = "recorded"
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

func readWork(t *testing.T) string { return string(readFile(t, takeoverWork)) }

// rewrite replaces every match, and fails the test if there is none.
func rewrite(t *testing.T, text, pattern, replacement string) string {
	t.Helper()
	changed := regexp.MustCompile(pattern).ReplaceAllString(text, replacement)
	require.False(t, text == changed, "nothing matches %s", pattern)
	return changed
}

// singularLocks rewrites the work with the fields semaphore and mutex, which Argo v4 has dropped.
func singularLocks(t *testing.T, work string) string {
	return rewrite(t, rewrite(t, work, `semaphores: \[(.*)\]`, "semaphore: $1"), `mutexes: \[(.*)\]`, "mutex: $1")
}

// olderFormats rewrites a record into what Argo v3.7 still reads from the releases before it: holders that are named
// by a bare workflow name or node ID, and statuses that do not say whether task results are complete.
func olderFormats(t *testing.T, state string) string {
	state = rewrite(t, state, `(?m)(- |holder: )`+recordedNamespace+`/(?:[a-z0-9-]+/)?([a-z0-9-]+)$`, "$1$2")
	return rewrite(t, state, `(?m)^ +taskResultSynced: .*\n|^  taskResultsCompletionStatus:\n(    .*\n)+`, "")
}

func TestTakingOverWhatArgoLeft(t *testing.T) {
	t.Parallel()
	work, v3 := readWork(t), string(readFile(t, leftByArgoV3))
	for name, left := range map[string]struct{ work, state string }{
		"v4":    {work, string(readFile(t, leftByArgoV4))},
		"v3":    {singularLocks(t, work), v3},
		"older": {singularLocks(t, work), olderFormats(t, v3)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := &takeover{t: t}
			e := harness.New(t, harness.Options{Mode: harness.Namespaced, Stopped: true, Script: o.script})
			o.client, o.namespace, o.end = e.Client, e.Namespace, e.EndPodWith
			prerequisites, _, _ := strings.Cut(left.work, "---\napiVersion: argoproj.io/v1alpha1\nkind: Workflow\n")
			e.Apply(prerequisites)
			restoreRecord(t, e, left.state)
			o.handOver(func() {}, e.Controller.Start)
		})
	}
}

// restoreRecord stores recorded objects in the test's namespace, and has them refer to each other by their new UIDs.
func restoreRecord(t *testing.T, e *harness.Env, state string) {
	state = strings.NewReplacer(recordedNamespace+"/", e.Namespace+"/", "namespace: "+recordedNamespace, "namespace: "+e.Namespace).Replace(state)
	owners := map[string]*unstructured.Unstructured{}
	var uids []string
	store := func(document string) (kind string) {
		objects, err := localcluster.Decode([]byte(strings.NewReplacer(uids...).Replace(document)))
		require.NoError(t, err)
		object := objects[0]
		old, labels := object.GetUID(), object.GetLabels()
		object.SetUID("")
		if owner := owners[cmp.Or(labels[v1alpha1.LabelWorkflow], labels[v1alpha1.LabelCronWorkflow])]; owner != nil {
			object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
		}
		stored, err := e.ApplyObject(t.Context(), e.Namespace, object)
		require.NoError(t, err)
		if kind = stored.GetKind(); kind == v1alpha1.KindWorkflow || kind == v1alpha1.KindCronWorkflow {
			owners[stored.GetName()] = stored
		}
		if old != "" {
			uids = append(uids, string(old), string(stored.GetUID()))
		}
		return kind
	}
	var schedules []string
	for _, document := range strings.Split(state, "\n---\n")[1:] {
		if store(document) == v1alpha1.KindCronWorkflow {
			schedules = append(schedules, document)
		}
	}
	for _, document := range schedules { // Their active runs have UIDs only now.
		store(document)
	}
	// The simulated node brings the pods to the state in which they were left.
	e.WaitPods("the pods to start", func(pods []*corev1.Pod) bool {
		return !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodPending })
	})
}
