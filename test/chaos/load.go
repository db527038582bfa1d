package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/simnode"
	"sluice.dev/sluice/test/internal/testbed"
)

// labelled is a ConfigMap of limits with the Semaphore label, which the controller watches in another way.
const labelled = "pools"

// Workflows and steps take different locks, so that the load holds no deadlock of its own.
var (
	fixed    = testbed.Semaphore("fixed")
	restless = testbed.Semaphore("restless")
	mutexes  = []testbed.Lock{{Name: "a"}, {Name: "b"}, {Name: "c"}}

	steps     = testbed.Lock{ConfigMap: labelled, Name: "steps"}
	weighted  = testbed.Lock{ConfigMap: labelled, Name: "weighted"}
	daemons   = testbed.Lock{ConfigMap: labelled, Name: "daemons"}
	loops     = testbed.Lock{ConfigMap: labelled, Name: "loops"}
	stepMutex = testbed.Lock{Name: "step"}
)

// limits are those of the calm. No edit goes above them.
var limits = map[testbed.Lock]int{
	fixed: 3, restless: 6, steps: 8, weighted: 8, daemons: 4, loops: 5,
	mutexes[0]: 1, mutexes[1]: 1, mutexes[2]: 1, stepMutex: 1, requests: 3,
}

func (t *trial) drawJobs(count int) (jobs []testbed.Job) {
	for range count {
		job := drawJob(t.dice(forJobs, len(t.jobs)))
		if len(t.jobs)%loopEvery == loopEvery/20 {
			job = largeLoop(len(t.jobs) / loopEvery)
		}
		job.Name = fmt.Sprintf("%s-%d", job.Name, len(t.jobs))
		job.Server = t.agents.server.URL
		t.jobs[job.Name] = job
		jobs = append(jobs, job)
	}
	return jobs
}

const loopEvery = 400

// largeLoop is large enough for its pods to run ahead of its status. Every second one queues only a window of its items.
func largeLoop(number int) testbed.Job {
	job := testbed.Job{Name: "loop", StepLocks: []testbed.Lock{loops}, Waves: []int{520}, Runtime: 30 * time.Millisecond}
	if number%2 == 0 {
		job.Waves, job.Failures, job.PodGC = []int{110}, 1, v1alpha1.PodGCOnPodCompletion
	}
	return job
}

func drawJob(dice *rand.Rand) testbed.Job {
	type locks = []testbed.Lock
	var job testbed.Job
	switch roll := dice.IntN(100); {
	case roll < 3:
		job = testbed.Job{Name: "sidecar", StepLocks: locks{steps}, Sidecar: true, Failures: dice.IntN(2), Waves: []int{1, 1}}
	case roll < 6:
		job = testbed.Job{Name: "set", StepLocks: locks{steps}, Set: true, Failures: dice.IntN(2), Waves: oneOf(dice, nil, []int{1, 1})}
	case roll < 9:
		job = testbed.Job{Name: "daemon", DaemonLocks: locks{daemons}, StepLocks: locks{steps}, DAG: dice.IntN(2) == 0, Waves: []int{2}}
	case roll < 12:
		job = testbed.Job{Name: "resource", StepLocks: locks{steps}, Resource: true, Failures: dice.IntN(2)}
	case roll < 13:
		job = testbed.Job{Name: "data", StepLocks: locks{steps}, Data: true}
	case roll < 18:
		job = testbed.Job{Name: "http", StepLocks: locks{requests}, HTTP: true, Failures: dice.IntN(2), Waves: oneOf(dice, nil, []int{1, 3})}
	case roll < 25:
		job = testbed.Job{Name: "semaphore", WorkflowLocks: locks{restless}}
	case roll < 40:
		job = testbed.Job{Name: "steps", WorkflowLocks: locks{fixed}, Waves: []int{1, 1}}
	case roll < 52:
		job = testbed.Job{Name: "mutex", WorkflowLocks: locks{oneOf(dice, mutexes...)}}
	case roll < 59:
		job = testbed.Job{Name: "several", WorkflowLocks: locks{fixed, restless, oneOf(dice, mutexes...)}}
	case roll < 74:
		job = testbed.Job{Name: "weighted", StepLocks: locks{weighted}, Weight: 1 + dice.IntN(3), Waves: []int{1}}
	case roll < 82:
		job = testbed.Job{Name: "retry", StepLocks: locks{steps}, Failures: 1 + dice.IntN(2), Waves: oneOf(dice, nil, []int{1})}
	case roll < 87:
		job = testbed.Job{Name: "dag", StepLocks: locks{steps}, DAG: true, Waves: []int{1, 2, 1}}
	case roll < 89:
		job = testbed.Job{Name: "fanout", StepLocks: oneOf(dice, locks{steps}, locks{steps, weighted}), Waves: []int{12}}
	case roll < 94:
		job = testbed.Job{Name: "nested", WorkflowLocks: locks{restless}, StepLocks: locks{stepMutex}, Waves: []int{2}}
	case roll < 95:
		job = testbed.Job{Name: "beside-loop", StepLocks: locks{loops}}
	default:
		job = testbed.Job{Name: "plain"}
	}
	job.Runtime = between(dice, 0, 100*time.Millisecond)
	// Some pods run long enough to be struck, and take a while to stop.
	if dice.IntN(10) == 0 {
		job.Runtime = between(dice, 200*time.Millisecond, 800*time.Millisecond)
		job.Annotations = map[string]string{simnode.AnnotationPrefix + "stop-after": "300ms"}
	}
	job.Priority = oneOf[int32](dice, 0, 0, 0, 1)
	job.PodGC = oneOf(dice, "", v1alpha1.PodGCOnPodCompletion, v1alpha1.PodGCOnPodCompletion, v1alpha1.PodGCOnPodSuccess, v1alpha1.PodGCOnWorkflowCompletion)
	return job
}

// probeJobs returns one endless workflow for each slot of each lock, and one more that must wait.
func probeJobs(round int) (jobs []testbed.Job, locks []string) {
	for lock, limit := range limits {
		locks = append(locks, lock.String())
		for slot := range limit + 1 {
			name := fmt.Sprintf("probe-%d-%s-%d", round, lock.Name, slot)
			jobs = append(jobs, testbed.Job{Name: name, WorkflowLocks: []testbed.Lock{lock}, Endless: true})
		}
	}
	return jobs, locks
}

func (t *trial) createLimits(ctx context.Context) error {
	_, err := t.Kube.CoreV1().ConfigMaps(testbed.Namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Name: labelled, Labels: map[string]string{v1alpha1.LabelConfigMapType: v1alpha1.ConfigMapTypeSemaphore},
	}}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return t.restoreLimits(ctx)
}

func (t *trial) restoreLimits(ctx context.Context) error {
	for lock, limit := range limits {
		if lock.ConfigMap != "" {
			if err := t.setLimit(ctx, lock, strconv.Itoa(limit)); err != nil {
				return err
			}
		}
	}
	return t.setConfig(ctx, "parallelism", "0")
}

func (t *trial) setLimit(ctx context.Context, lock testbed.Lock, limit string) error {
	return t.insist(ctx, func() error { return t.SetKey(ctx, testbed.Namespace, lock.ConfigMap, lock.Name, limit) })
}

func (t *trial) setConfig(ctx context.Context, key, value string) error {
	return t.insist(ctx, func() error { return t.SetKey(ctx, testbed.ControllerNamespace, testbed.ConfigName, key, value) })
}

// edit changes one limit and the config every second. Two other limits change so seldom that a lowering outlasts
// the observer's grace and must bind, and one never changes.
func (t *trial) edit(ctx context.Context, stop <-chan struct{}, dice *rand.Rand) error {
	for tick := 0; ; tick++ {
		edits := map[testbed.Lock]string{restless: oneOf(dice, "0", "broken", "2", "3", "4", "5", "6", "6")}
		if tick%30 == 1 {
			edits[steps], edits[weighted] = strconv.Itoa(3+dice.IntN(4)), strconv.Itoa(3+dice.IntN(4))
		}
		for lock, limit := range edits {
			if err := t.setLimit(ctx, lock, limit); err != nil {
				return err
			}
			t.summary.LimitEdits++
		}
		key, value := "parallelism", oneOf(dice, "0", "0", "10", "40", "broken")
		if dice.IntN(2) == 0 {
			key, value = "workflowDefaults", fmt.Sprintf("spec: {podMetadata: {labels: {edit: e%d}}}", tick)
		}
		if err := t.setConfig(ctx, key, value); err != nil {
			return err
		}
		t.summary.ConfigEdits++
		select {
		case <-stop:
			return nil
		case <-time.After(time.Second):
		}
	}
}
