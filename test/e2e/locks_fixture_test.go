package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/podlife"
	"sluice.dev/sluice/test/e2e/harness"
)

// The synchronization fields that most lock tests use.
const (
	lockDB    = `{semaphores: [{configMapKeyRef: {name: limits, key: db}}]}`
	lockMutex = `{mutexes: [{name: m}]}`
	lockBoth  = `{semaphores: [{configMapKeyRef: {name: limits, key: db}}], mutexes: [{name: m}]}`
	lockWork  = `container: {image: busybox, command: [work]}`
)

// lockEnv is a namespace whose pods run until the test ends them.
type lockEnv struct {
	*harness.Env

	t *testing.T
}

func newLockEnv(t *testing.T, options harness.Options) lockEnv {
	t.Helper()
	t.Parallel()
	if options.Script == nil {
		options.Script = harness.Hold
	}
	return lockEnv{Env: harness.New(t, options), t: t}
}

func (e lockEnv) neighbour() lockEnv { return lockEnv{Env: e.NewNamespace(), t: e.t} }

// lockJob is a workflow of one step. Each field is YAML in flow style.
type lockJob struct {
	// own is the workflow's synchronization, and step the template's.
	own, step string
	// metadata, spec and template are further fields of those.
	metadata, spec, template string
}

// submit creates the workflows one by one, each once the controller has taken up the one before.
func (e lockEnv) submit(job lockJob, names ...string) {
	e.t.Helper()
	for _, name := range names {
		e.create(job, name)
		e.WaitWorkflow(name, "a first pass", func(w *v1alpha1.Workflow) bool { return w.Status.Phase != "" })
	}
}

func (e lockEnv) create(job lockJob, name string) {
	e.t.Helper()
	if job.own != "" {
		job.own = "synchronization: " + job.own + ","
	}
	if job.step != "" {
		job.step = "synchronization: " + job.step + ","
	}
	e.Apply(fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: %q, %s}
spec: {entrypoint: main, %s templates: [{name: main, %s %s, %s}, {name: other, %[5]s}], %[7]s}
`, name, job.metadata, job.own, job.step, lockWork, job.template, job.spec))
}

// fanOut submits a workflow whose steps each take the semaphore.
func (e lockEnv) fanOut(name string, steps int, spec string) {
	e.t.Helper()
	e.SubmitAs(name, fmt.Sprintf(`{entrypoint: main, templates: [
  {name: main, steps: [[{name: step, template: work, withSequence: {count: "%d"}}]]},
  {name: work, synchronization: %s, %s}], %s}`, steps, lockDB, lockWork, spec))
	e.WaitWorkflow(name, "a first pass", func(w *v1alpha1.Workflow) bool { return w.Status.Phase != "" })
}

func lockNames(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s%03d", prefix, i)
	}
	return names
}

// runs waits until the pods that have not ended are exactly these, named by workflow and in order, and all run.
func (e lockEnv) runs(workflows ...string) []*corev1.Pod {
	e.t.Helper()
	var live []*corev1.Pod
	e.WaitPods(fmt.Sprintf("running pods of exactly %v", workflows), func(pods []*corev1.Pod) bool {
		live = slices.DeleteFunc(slices.Clone(pods), podlife.Ended)
		return slices.EqualFunc(live, workflows, func(pod *corev1.Pod, workflow string) bool {
			return pod.Status.Phase == corev1.PodRunning && pod.Labels[v1alpha1.LabelWorkflow] == workflow
		})
	})
	return live
}

// finish lets the pod of each workflow succeed, and waits for the workflow to do so.
func (e lockEnv) finish(workflows ...string) {
	e.t.Helper()
	for _, name := range workflows {
		e.EndPod(e.WaitPodOf(name).Name, 0)
		assert.Nil(e.t, e.WaitPhase(name, v1alpha1.WorkflowSucceeded).Status.Synchronization)
	}
}

// waits requires workflows to hold nothing and to say why, once the controller has dealt with all earlier changes.
func (e lockEnv) waits(message string, workflows ...string) {
	e.t.Helper()
	for _, name := range workflows {
		w := e.WaitMessage(name, message)
		require.False(e.t, w.Status.Phase.Completed(), "%s has ended", name)
		require.Empty(e.t, lockHoldings(w), name)
	}
}

func lockHoldings(w *v1alpha1.Workflow) (locks []string) {
	status := w.Status.Synchronization
	if status != nil && status.Semaphore != nil {
		for _, holding := range status.Semaphore.Holding {
			locks = append(locks, holding.Semaphore)
		}
	}
	if status != nil && status.Mutex != nil {
		for _, holding := range status.Mutex.Holding {
			locks = append(locks, holding.Mutex)
		}
	}
	return locks
}

func (e lockEnv) parked(name string, steps int) *v1alpha1.Workflow {
	e.t.Helper()
	return e.WaitWorkflow(name, fmt.Sprintf("%d waiting steps", steps), func(w *v1alpha1.Workflow) bool {
		count := 0
		for _, node := range w.Status.Nodes {
			if node.SynchronizationStatus != nil && node.Phase == v1alpha1.NodePending {
				count++
			}
		}
		return count == steps
	})
}

func (e lockEnv) version(name string) string {
	e.t.Helper()
	w, err := e.Workflows().Get(e.Context(), name, metav1.GetOptions{})
	require.NoError(e.t, err)
	return w.ResourceVersion
}

// peak records every state of the namespace's pods from now on. The result gives the most that were live at once.
func (e lockEnv) peak() func() int {
	e.t.Helper()
	before, err := e.Pods().List(e.Context(), metav1.ListOptions{})
	require.NoError(e.t, err)
	require.Empty(e.t, before.Items)
	watcher, err := e.Pods().Watch(e.Context(), metav1.ListOptions{ResourceVersion: before.ResourceVersion})
	require.NoError(e.t, err)
	result := make(chan int, 1)
	go func() {
		live, most := map[string]bool{}, 0
		for event := range watcher.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok {
				if live[pod.Name] = true; podlife.Ended(pod) || event.Type == "DELETED" {
					delete(live, pod.Name)
				}
				most = max(most, len(live))
			}
		}
		result <- most
	}()
	return func() int {
		watcher.Stop()
		return <-result
	}
}

// lockIn points the usual semaphore at another namespace.
func lockIn(namespace string) string {
	return strings.Replace(lockDB, "}}]", "}, namespace: "+namespace+"}]", 1)
}

// lockAnnotated returns an annotations field with one of Sluice's.
func lockAnnotated(name, value string) string {
	return fmt.Sprintf("annotations: {sluice.dev/%s: %q}", name, value)
}
