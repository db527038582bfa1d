package lockview_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/cmd/sluice/internal/lockview"
	"sluice.dev/sluice/internal/lock"
)

func TestEachWaitHasItsSentence(t *testing.T) {
	pendingStep := func(message string) func(*world) {
		return func(w *world) {
			addNode(w.add("w", v1alpha1.WorkflowRunning), "load", v1alpha1.NodeStatus{Phase: v1alpha1.NodePending, Message: message})
		}
	}
	pending := func(w *world, message string) { w.add("w", v1alpha1.WorkflowPending).Status.Message = message }
	for _, c := range []struct {
		reason   lockview.Reason
		sentence string
		arrange  func(*world)
	}{
		{lockview.ReasonBusy, "It is number 2 of 2 in the queue for semaphore limits/db, which is full with 2 of 2 slots in use.", func(w *world) {
			w.holder("holder", slots(db, 2))
			w.waiter("w", slots(db, 1))
			w.waiter("urgent", slots(db, 1)).Spec.Priority = new(int32(1))
		}},
		{lockview.ReasonBusy, "It is number 1 of 1 in the queue for mutex m, which ci/holder holds.", func(w *world) {
			w.holder("holder", slots(mutex, 1))
			w.waiter("w", slots(db, 1), slots(mutex, 1))
		}},
		{lockview.ReasonBusy, "It is number 2 of 2 in the queue for semaphore limits/db, whose free slots are kept for earlier waiters.", func(w *world) {
			w.holder("holder", slots(db, 1))
			w.waiter("heavy", slots(db, 2))
			w.waiter("w", slots(db, 1))
		}},
		{lockview.ReasonBusy, "It is number 1 of 1 in the queue for mutex webhook, which ci/holder holds.", func(w *world) {
			claim := slots(lock.MutexName("ci", "webhook"), 1)
			w.holder("holder", claim)
			w.waiter("w", claim).Status.Message = "Waiting for ci/Mutex/webhook lock."
		}},
		{lockview.ReasonClosed, "Step a, the first of 2, is number 1 of 2 in the queue for semaphore limits/db, which is closed.", func(w *world) {
			w.limits.Data["db"] = "0"
			w.stepWaiter("w", "a", "b")
		}},
		{lockview.ReasonWeightAboveLimit, "It is number 1 of 1 in the queue for semaphore limits/db, but it needs 5 slots and the limit is 2.", func(w *world) {
			w.waiter("w", slots(db, 5))
		}},
		{lockview.ReasonNoLimit, `It is number 1 of 1 in the queue for semaphore limits/db, which has no limit to go by: ConfigMap ci/limits has no key "db".`, func(w *world) {
			clear(w.limits.Data)
			w.waiter("w", slots(db, 1))
		}},
		{lockview.ReasonLimitHidden, "It is number 1 of 1 in the queue for semaphore limits/db, whose limit in force you may not read.", func(w *world) {
			w.limitsHidden = true
			w.waiter("w", slots(db, 1))
		}},
		{lockview.ReasonRateLimited, "It is number 1 of 1 in the queue for semaphore limits/db, whose rate of 1/1h allows a start at 2026-03-01T10:00:00Z.", func(w *world) {
			w.limits.Annotations[lock.AnnotationRate] = "1/h"
			w.saved.Rates = map[lock.Name]lock.RecentGrants{db: {Window: time.Hour, Grants: []lock.Grant{{At: created, Slots: 1}}}}
			w.waiter("w", slots(db, 1))
		}},
		{lockview.ReasonBusy, "Step inner is number 1 of 1 in the queue for mutex m, and is in a deadlock: its holders cannot end before this wait does.", func(w *world) {
			wf, claims := w.add("w", v1alpha1.WorkflowRunning), []lock.Claim{slots(mutex, 1)}
			addWaitingNode(wf, "inner", mutex)
			record(wf, []lock.Request{{Claims: claims}}, []lock.Request{{Node: "inner", Claims: claims}})
		}},
		{lockview.ReasonParallelism, "Step a waits for parallelism, though semaphore limits/db has room: 1 workflow runs, and the config's parallelism is 1.", func(w *world) {
			w.config["parallelism"] = "1"
			w.add("lockless", v1alpha1.WorkflowRunning)
			w.stepWaiter("w", "a")
		}},
		{lockview.ReasonStarting, "Step a waits only for the controller, since semaphore limits/db has room; " +
			"if that lasts, the cause is probably parallelism, in a config that you cannot see.", func(w *world) {
			w.config = nil
			w.stepWaiter("w", "a")
		}},
		{lockview.ReasonParallelism, "It waits for parallelism: 1 workflow runs in namespace ci, and the config's namespaceParallelism is 1.", func(w *world) {
			w.config["namespaceParallelism"] = "1"
			w.add("other", v1alpha1.WorkflowRunning)
			pending(w, lock.MessagePostponed)
		}},
		{lockview.ReasonParallelism, "It waits for parallelism: 1 workflow runs in namespace ci, and its parallelism-limit label is 1.", func(w *world) {
			w.namespaces = []*corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: "ci", Labels: map[string]string{v1alpha1.LabelParallelismLimit: "1"}}}}
			w.add("other", v1alpha1.WorkflowRunning)
			pending(w, lock.MessagePostponed)
		}},
		{lockview.ReasonWorkflowParallelism, "It has as many pods as its own parallelism of 1 allows, so any further steps wait.", func(w *world) {
			w.holder("w", slots(db, 1)).Spec.Parallelism = new(int64(1))
		}},
		{lockview.ReasonSuspended, "It is suspended, so semaphore limits/db passes it over until it is resumed.", func(w *world) {
			w.stepWaiter("w", "a").Spec.Suspend = new(true)
		}},
		{lockview.ReasonSuspended, "Step approve is suspended until it is resumed, or its duration has passed.", func(w *world) {
			addNode(w.add("w", v1alpha1.WorkflowRunning), "approve", v1alpha1.NodeStatus{Type: v1alpha1.NodeTypeSuspend, Phase: v1alpha1.NodeRunning})
		}},
		{lockview.ReasonBackoff, "Step load waits to be retried: Backoff for 10 seconds.", func(w *world) {
			addNode(w.add("w", v1alpha1.WorkflowRunning), "load", v1alpha1.NodeStatus{Type: v1alpha1.NodeTypeRetry, Phase: v1alpha1.NodeRunning, Message: "Backoff for 10 seconds"})
		}},
		{lockview.ReasonParameter, "It waits for a parameter from a ConfigMap: waiting for a value: no key.", func(w *world) { pending(w, "waiting for a value: no key") }},
		{lockview.ReasonQuota, "Step load waits for room in a resource quota: exceeded quota: small.", pendingStep("exceeded quota: small")},
		{lockview.ReasonAdmission, `Step load waits for an admission webhook or policy: failed calling webhook "mesh".`, pendingStep(`failed calling webhook "mesh"`)},
		{lockview.ReasonScheduling, "Step load waits for its pod to be scheduled: Unschedulable: 0/3 nodes are available.", pendingStep("Unschedulable: 0/3 nodes are available.")},
		{lockview.ReasonContainer, "Step load waits for its containers to start: ImagePullBackOff: typo.", pendingStep("ImagePullBackOff: typo")},
		{lockview.ReasonOther, "Step load is pending: something new.", pendingStep("something new")},
		{lockview.ReasonOther, "Step load waits for its pod to be created and started.", pendingStep("")},
		{lockview.ReasonNotStarted, `No controller has taken it up yet; it needs one with the instanceID "blue".`, func(w *world) {
			w.add("w", "").Labels = map[string]string{v1alpha1.LabelInstanceID: "blue"}
		}},
	} {
		t.Run(string(c.reason), func(t *testing.T) {
			w := newWorld(t, "2")
			c.arrange(w)
			explanation := w.why("w")
			assert.Equal(t, c.sentence, explanation.Sentence)
			require.Len(t, explanation.Causes, 1)
			assert.Equal(t, c.reason, explanation.Causes[0].Reason)
		})
	}
}

func TestAnExplanationNamesTheHoldersOrSaysThatNothingWaits(t *testing.T) {
	w := newWorld(t, "1")
	addNode(w.holder("holder", slots(db, 1)), "later", v1alpha1.NodeStatus{Type: v1alpha1.NodeTypeContainer, Phase: v1alpha1.NodePending})
	w.waiter("waiter", slots(db, 1))
	w.add("ended", v1alpha1.WorkflowFailed).Status.Message = "out of\nmemory"
	assert.Equal(t, "It is number 1 of 1 in the queue for semaphore limits/db, which is full with 1 of 1 slots in use.\n"+
		"  ci/holder has held 1 slot for 4m\n", w.why("waiter").Text(now))
	assert.Equal(t, "It waits for nothing: 1 step is running.\n", w.why("holder").Text(now))
	assert.Equal(t, []lock.Name{db}, w.why("holder").Holds)
	assert.Equal(t, `"It has ended as Failed: out of\nmemory."`+"\n", w.why("ended").Text(now))
}

func TestAPromotionPassesAllWhoWaitAhead(t *testing.T) {
	w := newWorld(t, "1")
	promotion := func(name string) lockview.Promotion {
		snapshot, workflow := w.find(name)
		return snapshot.Promotion(workflow)
	}
	w.holder("holder", slots(db, 1), slots(mutex, 1)).Spec.Priority = new(int32(99))
	w.waiter("first", slots(db, 1)).Spec.Priority = new(int32(3))
	w.waiter("rival", slots(mutex, 1)).Spec.Priority = new(int32(7))
	w.stepWaiter("second", "a", "b")
	w.waiter("both", slots(db, 1), slots(mutex, 1))
	assert.Equal(t, lockview.Promotion{Queued: true, Overtakes: 3, Priority: 8}, promotion("both"))
	assert.Equal(t, lockview.Promotion{Queued: true, Overtakes: 1, Priority: 4}, promotion("second"))
	assert.Equal(t, lockview.Promotion{Queued: true, Priority: 3}, promotion("first"))
	assert.False(t, promotion("holder").Queued)

	w.limits.Annotations[lock.AnnotationFairShare] = "label:team"
	w.workflows[1].Labels = map[string]string{"team": "other"}
	assert.Equal(t, lockview.Promotion{Queued: true, FairShare: db}, promotion("second"))

	w.add("postponed", v1alpha1.WorkflowPending).Status.Message = lock.MessagePostponed
	assert.Equal(t, lockview.Promotion{Queued: true, Overtakes: 4, Priority: 8}, promotion("postponed"))
}
