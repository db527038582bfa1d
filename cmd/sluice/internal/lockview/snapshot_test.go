package lockview_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/cmd/sluice/internal/lockview"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockstatus"
)

func TestWaitersOfOneSecondKeepTheirOrderWhenTheyAreRewritten(t *testing.T) {
	w := newWorld(t, "0")
	for i, name := range []string{"c", "a", "d", "b"} {
		w.waiter(name, slots(db, 1)).ResourceVersion = strconv.Itoa(100 - i)
	}
	slices.Reverse(w.workflows)
	assert.Equal(t, []string{"c Closed", "a Closed", "d Closed", "b Closed"}, w.queue())
}

func TestSlotsThatAreKeptForAHeavyWaiterAreNotShownAsFree(t *testing.T) {
	w := newWorld(t, "3")
	w.holder("holder", slots(db, 2))
	w.waiter("heavy", slots(db, 2))
	w.waiter("light", slots(db, 1))
	assert.Equal(t, []string{"heavy Busy", "light Busy"}, w.queue())

	w.limits.Data["db"] = "4"
	assert.Equal(t, []string{"heavy Starting", "light Busy"}, w.queue())
	assert.Equal(t, 2, w.db().Used, "a grant counts once it is stored")
}

func TestTheTableShowsHoldersWaitersAndThosePassedOver(t *testing.T) {
	w := newWorld(t, "3")
	w.holder("whole", slots(db, 1), slots(mutex, 1))
	stepped := w.add("stepped", v1alpha1.WorkflowRunning)
	addNode(stepped, "load", v1alpha1.NodeStatus{Phase: v1alpha1.NodeRunning, LockAcquiredAt: metav1.NewTime(now.Add(-time.Minute))})
	record(stepped, []lock.Request{{Node: "load", Claims: []lock.Claim{slots(db, 1)}}}, nil)
	w.pods = []*corev1.Pod{{ObjectMeta: metav1.ObjectMeta{
		Namespace: "ci", CreationTimestamp: metav1.NewTime(now.Add(-5 * time.Minute)),
		OwnerReferences: []metav1.OwnerReference{{Name: "deleted", UID: "deleted", Controller: new(true)}},
		Annotations:     map[string]string{lockstatus.AnnotationHolds: lockstatus.EncodeHeld([]lock.Request{{Claims: []lock.Claim{slots(db, 1)}}})},
	}}}
	w.waiter("huge", slots(db, 9))
	w.stepWaiter("plain", "tab\there")
	suspended := w.add("suspended", v1alpha1.WorkflowPending)
	suspended.Spec.Suspend = new(true)
	suspended.Spec.Arguments.Parameters = []v1alpha1.Parameter{{Name: "key", Value: new(v1alpha1.AnyString("db"))}}
	suspended.Spec.Synchronization = &v1alpha1.Synchronization{Semaphores: []v1alpha1.SemaphoreRef{{
		ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "limits"}, Key: "{{workflow.parameters.key}}"},
	}}}
	addWaitingNode(w.add("narrow", v1alpha1.WorkflowRunning), "next", db)

	assert.Equal(t, `ci/ConfigMap/limits/db: 3 of 3 in use, 2 waiting
  PLACE  WORKFLOW      STEP         SLOTS  PRIORITY  TIME  WAITS FOR
  holds  ci/deleted    -            1      0         5m    its pod to stop
  holds  ci/whole      -            1      0         4m    -
  holds  ci/stepped    load         1      0         60s   -
  1      ci/huge       -            9      0         10m   a higher limit
  2      ci/plain      "tab\there"  1      0         10m   this lock
  -      ci/suspended  -            1      0         10m   a resume
  -      ci/narrow     next         1      0         10m   its own parallelism
`, w.snapshot().Report(lockview.Filter{Name: "db"}).Text(now, 0))

	for name, want := range map[string]int{"whole": 2, "plain": 1, "suspended": 1, "limits": 1, "m": 1, "nobody": 0} {
		assert.Len(t, w.snapshot().Report(lockview.Filter{Namespace: "ci", Name: name}).Locks, want, name)
	}
	assert.Empty(t, w.snapshot().Report(lockview.Filter{Namespace: "elsewhere", Name: "plain"}).Locks)
}

func TestAMistypedLimitIsShownWithTheOneInForce(t *testing.T) {
	w := newWorld(t, "1O")
	w.holder("holder", slots(db, 1))
	w.waiter("waiter", slots(db, 1))
	assert.Equal(t, []string{"waiter NoLimit"}, w.queue())
	assert.Nil(t, w.db().Limit)

	w.saved.Limits = map[string]lock.GoodLimits{"ci/limits": {UID: "limits", Values: map[string]string{"db": "1"}}}
	assert.Equal(t, []string{"waiter Busy"}, w.queue())
	assert.Equal(t, new(1), w.db().Limit)
	assert.Contains(t, w.db().Problem, "the last good value, 1, stays in force")

	w.saved = nil
	assert.Equal(t, []string{"waiter LimitHidden"}, w.queue())
}

func TestARateIsShownWithItsUseAndEachStart(t *testing.T) {
	w := newWorld(t, "10")
	w.limits.Annotations[lock.AnnotationRate] = "2/1m"
	w.saved.Rates = map[lock.Name]lock.RecentGrants{db: {Window: time.Minute, Grants: []lock.Grant{{At: now.Add(-20 * time.Second), Slots: 1}}}}
	assert.Equal(t, "ci/ConfigMap/limits/db: 0 of 10 in use, 0 waiting, rate 2/1m with 1 used\n", w.snapshot().Report(lockview.Filter{}).Text(now, 0))
	assert.Equal(t, now.Add(40*time.Second), w.snapshot().Expires)

	for _, name := range []string{"a", "b", "c"} {
		w.waiter(name, slots(db, 1))
	}
	assert.Equal(t, []string{"a Starting", "b RateLimited", "c RateLimited"}, w.queue())
	l := w.db()
	assert.Equal(t, new(1), l.RateUsed)
	assert.Equal(t, []time.Time{now.Add(40 * time.Second), now.Add(time.Minute)}, []time.Time{l.Waiters[1].NotBefore, l.Waiters[2].NotBefore})

	w.limits.Data["db"] = "1"
	assert.Equal(t, []string{"a Starting", "b Busy", "c Busy"}, w.queue(), "slots are what they lack first")

	w.limits.Data["db"], w.saved = "10", nil
	assert.Equal(t, []string{"a RateLimited", "b RateLimited", "c RateLimited"}, w.queue())
	assert.Zero(t, w.db().Waiters[2].NotBefore, "without the earlier grants, no time is true")
}

func TestTheConfigInForceIsTheLastGoodOne(t *testing.T) {
	good, bad := &corev1.ConfigMap{Data: map[string]string{"parallelism": "3"}}, &corev1.ConfigMap{Data: map[string]string{"paralelism": "1"}}
	refusal := func(message string, at time.Time) *corev1.Event {
		return &corev1.Event{Message: message, LastTimestamp: metav1.NewTime(at)}
	}

	in := lockview.NewInstallation("argo", "c", lockview.Stored{Config: bad, LastGood: good, Refusals: []*corev1.Event{refusal("new", now), refusal("old", created)}})
	assert.Equal(t, 3, in.Config.Parallelism)
	assert.Contains(t, in.Problem, "paralelism")
	assert.Equal(t, "new", in.LastRefusal.Message)

	in = lockview.NewInstallation("argo", "c", lockview.Stored{LastGood: good})
	assert.Equal(t, 3, in.Config.Parallelism)
	assert.Equal(t, "The ConfigMap was deleted.", in.Problem)

	assert.Nil(t, lockview.NewInstallation("argo", "c", lockview.Stored{Config: bad}).Config)
	assert.Empty(t, lockview.NewInstallation("argo", "c", lockview.Stored{}).Problem)
}

func TestADamagedWorkflowIsNotedAndHidesNoOther(t *testing.T) {
	w := newWorld(t, "0")
	w.waiter("sound", slots(db, 1))
	o := w.observe()
	for _, text := range []string{
		`{"metadata":{"namespace":"ci","name":"bad"},"status":{"phase":"Running","compressedNodes":"?"}}`,
		`{"metadata":{"namespace":"ci","name":"odd"},"spec":{"priority":"high"},"status":{"phase":"Running","nodes":{"a":null}}}`,
	} {
		o.Workflows = append(o.Workflows, lockview.Summarize(lockview.Decode([]byte(text))))
	}
	report := lockview.Build(o).Report(lockview.Filter{})
	require.Len(t, report.Notes, 1)
	assert.Contains(t, report.Notes[0], "ci/bad cannot be read in full")
	assert.Len(t, report.Locks[0].Waiters, 1)
}

func TestAWorkflowIsNotedOnlyWhereItMayBeMissing(t *testing.T) {
	w := newWorld(t, "0")
	w.waiter("sound", slots(db, 1))
	offloaded := func(namespace string, awaited lock.Name) {
		wf := w.add("large", v1alpha1.WorkflowRunning)
		wf.Namespace, wf.UID, wf.Status.OffloadNodeStatusVersion = namespace, types.UID(namespace), "v1"
		wf.Status.Synchronization = &v1alpha1.SynchronizationStatus{
			Semaphore: &v1alpha1.SemaphoreStatus{Waiting: []v1alpha1.SemaphoreHolding{{Semaphore: string(awaited)}}},
		}
	}
	offloaded("guest", db)
	offloaded("stranger", lock.SemaphoreName("stranger", "limits", "db"))
	snapshot := w.snapshot()

	notes := snapshot.Report(lockview.Filter{Namespace: "ci"}).Notes
	require.Len(t, notes, 1)
	assert.Contains(t, notes[0], "guest/large are offloaded")
	assert.Equal(t, notes, snapshot.Explain(snapshot.Workflow(types.NamespacedName{Namespace: "ci", Name: "sound"})).Notes)
	assert.Equal(t, notes, snapshot.Report(lockview.Filter{Namespace: "guest"}).Notes)
	assert.Len(t, snapshot.Report(lockview.Filter{}).Notes, 2)
	assert.False(t, snapshot.Report(lockview.Filter{Namespace: "elsewhere"}).Partial)
}

func TestATimelineSetsWaitingApartFromRunning(t *testing.T) {
	at := func(seconds int) time.Time { return created.Add(time.Duration(seconds) * time.Second) }
	wf := newWorld(t, "1").add("w", v1alpha1.WorkflowRunning)
	addNode(wf, "w", v1alpha1.NodeStatus{Type: v1alpha1.NodeTypeDAG, Phase: v1alpha1.NodeRunning, StartedAt: metav1.NewTime(at(5))})
	addNode(wf, "done", v1alpha1.NodeStatus{
		Phase: v1alpha1.NodeSucceeded, StartedAt: metav1.NewTime(at(5)), LockAcquiredAt: metav1.NewTime(at(20)), FinishedAt: metav1.NewTime(at(60)),
	})
	addNode(wf, "unscheduled", v1alpha1.NodeStatus{Phase: v1alpha1.NodePending, StartedAt: metav1.NewTime(at(60))})
	addWaitingNode(wf, "queued", db)
	wf.Status.Nodes["queued"].StartedAt.Time = at(61)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.AnnotationNodeID: "done"}}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{
		Terminated: &corev1.ContainerStateTerminated{StartedAt: metav1.NewTime(at(23))},
	}}}

	span := func(activity lockview.Activity, from, to time.Time) lockview.Span {
		return lockview.Span{Activity: activity, From: from, To: to}
	}
	assert.Equal(t, []lockview.Track{
		{Spans: []lockview.Span{span(lockview.Queued, at(0), at(5))}},
		{Step: "done", Phase: v1alpha1.NodeSucceeded, Spans: []lockview.Span{
			span(lockview.Queued, at(5), at(20)), span(lockview.Pending, at(20), at(23)), span(lockview.Running, at(23), at(60)),
		}},
		{Step: "unscheduled", Phase: v1alpha1.NodePending, Spans: []lockview.Span{span(lockview.Pending, at(60), time.Time{})}},
		{Step: "queued", Phase: v1alpha1.NodePending, Spans: []lockview.Span{span(lockview.Queued, at(61), time.Time{})}},
	}, lockview.Timeline(wf, []*corev1.Pod{pod}))
}

func TestARetryThatQueuesAgainWaitsOnlyFromItsLastAttempt(t *testing.T) {
	ended := metav1.NewTime(created.Add(time.Minute))
	wf := newWorld(t, "1").add("w", v1alpha1.WorkflowRunning)
	addNode(wf, "w(0)", v1alpha1.NodeStatus{Phase: v1alpha1.NodeFailed, FinishedAt: ended})
	addNode(wf, "w(1)", v1alpha1.NodeStatus{Phase: v1alpha1.NodeRunning, StartedAt: metav1.NewTime(now)})
	addNode(wf, "w", v1alpha1.NodeStatus{Type: v1alpha1.NodeTypeRetry, Children: []string{"w(0)", "w(1)"}, LockAcquiredAt: metav1.NewTime(now)})
	assert.Equal(t, lockview.Track{Step: "w", Spans: []lockview.Span{{Activity: lockview.Queued, From: ended.Time, To: now}}}, lockview.Timeline(wf, nil)[1])
}

func BenchmarkBuildWith30000Waiters(b *testing.B) {
	w := newWorld(b, "0")
	for i := range 30_000 {
		w.waiter("w"+strconv.Itoa(i), slots(db, 1))
	}
	o := w.observe()
	for b.Loop() {
		require.Len(b, lockview.Build(o).Locks[0].Waiters, 30_000)
	}
}
