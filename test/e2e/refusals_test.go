package e2e

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/e2e/harness"
)

var dryRun = []string{metav1.DryRunAll}

func forbidDeadlines(e *harness.Env, pod string) {
	e.Forbid(`request.operation == "UPDATE" && has(object.spec.activeDeadlineSeconds)`, "no deadlines here", func() error {
		_, err := e.Pods().Patch(e.Context(), pod, types.MergePatchType, []byte(`{"spec":{"activeDeadlineSeconds":1}}`), metav1.PatchOptions{DryRun: dryRun})
		return err
	})
}

func TestAPodThatMayNotGetADeadlineIsDeleted(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.submit(lockJob{own: lockMutex}, "holder", "waiter")
	forbidDeadlines(e.Env, e.WaitPodOf("holder").Name)
	terminateWorkflow(e.Env, "holder")
	assert.Contains(t, e.WaitPhase("holder", v1alpha1.WorkflowFailed).Status.Message, "Terminate")
	e.runs("waiter")
}

func TestAPodThatMayNotBeStoppedSaysSoAndKeepsItsSlot(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.submit(lockJob{own: lockMutex}, "holder", "waiter")
	forbidDeadlines(e.Env, e.WaitPodOf("holder").Name)
	lift := e.Forbid(`request.operation == "DELETE"`, "no deletions here", func() error {
		return e.Pods().Delete(t.Context(), "holder", metav1.DeleteOptions{DryRun: dryRun})
	})
	terminateWorkflow(e.Env, "holder")
	assert.Regexp(t, "its pod cannot be stopped: .*no deletions here", e.WaitMessage("holder", "cannot be stopped").Status.Nodes["holder"].Message)
	e.waits("Waiting for", "waiter")

	lift()
	e.WaitPhase("holder", v1alpha1.WorkflowFailed)
	e.runs("waiter")
}

func TestAWebhookThatIsDownIsNamedAndWaitedFor(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	var mended atomic.Bool
	e.Webhook(func(w http.ResponseWriter, r *http.Request) {
		if mended.Load() {
			harness.Admit(w, r, nil)
		} else {
			http.Error(w, "out of order", http.StatusInternalServerError)
		}
	})
	e.AwaitAdmission("the webhook", func() bool { _, err := e.TryPod(); return err != nil })
	e.create(lockJob{}, "job")
	assert.Equal(t, v1alpha1.NodePending, e.WaitMessage("job", harness.WebhookName).Status.Nodes["job"].Phase)
	assert.Equal(t, corev1.EventTypeWarning, e.WaitEvent(e.Namespace, "FailedCreate", harness.WebhookName).Type)

	mended.Store(true)
	e.EndPod(e.WaitPodOf("job").Name, 0)
	assert.Empty(t, e.WaitPhase("job", v1alpha1.WorkflowSucceeded).Status.Nodes["job"].Message)
}

func TestTheTransientErrorPatternAppliesToPodCreation(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Namespaced, Env: []string{"TRANSIENT_ERROR_PATTERN=closed for (lunch|tea)"}})
	try := func() error { _, err := e.TryPod(); return err }
	lift := e.Forbid(`request.operation == "CREATE"`, "closed for good", try)
	e.create(lockJob{}, "unmatched")
	assert.Contains(t, e.WaitPhase("unmatched", v1alpha1.WorkflowError).Status.Message, "closed for good")
	lift()

	lift = e.Forbid(`request.operation == "CREATE"`, "closed for lunch", try)
	e.create(lockJob{}, "matched")
	assert.Equal(t, v1alpha1.NodePending, e.WaitMessage("matched", "closed for lunch").Status.Nodes["matched"].Phase)
	lift()
	e.finish("matched")
}

// The bucket never refills, so each token that a refused pod kept would be one pod fewer next door.
func TestAFullQuotaUsesNoTokensOfOtherNamespaces(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.ClusterWide, Config: "resourceRateLimit: {limit: 0.0001, burst: 4}"})
	neighbour := e.neighbour()
	e.FillQuota()
	e.create(lockJob{}, "refused")
	e.WaitMessage("refused", "exceeded quota")
	e.create(lockJob{}, "refused-too")
	e.WaitMessage("refused-too", "exceeded quota")

	// Two tokens may be out for a moment, while the refused pods are tried again.
	neighbour.submit(lockJob{}, "a", "b")
	neighbour.runs("a", "b")
}
