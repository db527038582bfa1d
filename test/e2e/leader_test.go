package e2e

import (
	"context"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
)

const leaderMutexSpec = probeSpec + "synchronization: {mutexes: [{name: shared}]}"

// startPair returns a standby beside the Env's leader, under which one workflow holds a mutex and one waits.
func startPair(t *testing.T, env ...string) (e *harness.Env, standby *harness.Controller, holder, waiter string) {
	e = harness.New(t, harness.Options{Mode: harness.Managed, Env: env, Script: harness.Hold})
	holder = e.Submit(leaderMutexSpec)
	e.WaitPodOf(holder)
	waiter = e.Submit(leaderMutexSpec)
	e.WaitMessage(waiter, "Waiting for")
	standby = e.Replica()
	standby.Start()
	standby.WaitLog("Standing by", e.Controller.Identity)
	return e, standby, holder, waiter
}

// passMutex shows that a new leader knows who holds the mutex and who is next.
func passMutex(t *testing.T, e *harness.Env, holder, waiter string) {
	t.Helper()
	probePod(e)
	assert.Empty(t, podsOfWorkflow(t, e, waiter))
	e.EndPod(e.WaitPodOf(holder).Name, 0)
	e.WaitPhase(holder, v1alpha1.WorkflowSucceeded)
	e.WaitPodOf(waiter)
}

func TestSIGTERMHandsTheLeaseOn(t *testing.T) {
	t.Parallel()
	// This lease never runs out, and the standby never looks again unprompted.
	e, standby, holder, waiter := startPair(t,
		"LEADER_ELECTION_LEASE_DURATION=3h", "LEADER_ELECTION_RENEW_DEADLINE=2h", "LEADER_ELECTION_RETRY_PERIOD=1h")
	status, _ := standby.Probe("/healthz")
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, standby.Metrics(), "argo_workflows_is_leader 0\n")

	e.Controller.Stop()
	assert.NotContains(t, e.Controller.Log(), `"level":"error"`)
	passMutex(t, e, holder, waiter)
	assert.Contains(t, standby.Metrics(), "argo_workflows_is_leader 1\n")
}

func TestLeaderThatHungExitsWhenItWakes(t *testing.T) {
	t.Parallel()
	e, standby, holder, waiter := startPair(t,
		"LEADER_ELECTION_LEASE_DURATION=5s", "LEADER_ELECTION_RENEW_DEADLINE=4s", "LEADER_ELECTION_RETRY_PERIOD=200ms")
	e.Controller.Signal(syscall.SIGSTOP)
	standby.WaitLog("Leading")
	passMutex(t, e, holder, waiter)

	e.Controller.Signal(syscall.SIGCONT)
	require.ErrorContains(t, e.Controller.WaitExit(), "exit status 1")
	assert.Contains(t, e.Controller.Log(), "Lost the lease")
}

// awaitNotReady polls, as the kubelet does: a probe cannot be watched.
func awaitNotReady(t *testing.T, controller *harness.Controller, cause string) {
	t.Helper()
	require.NoError(t, wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, clustertest.Deadline, true, func(context.Context) (bool, error) {
		status, body := controller.Probe("/readyz")
		return status == http.StatusServiceUnavailable && strings.Contains(body, cause), nil
	}), cause)
}

func TestLeaderThatCannotRenewIsNotReadyAndThenGivesUp(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Mode: harness.Managed, Script: harness.Hold, Env: []string{
		"LEADER_ELECTION_LEASE_DURATION=8s", "LEADER_ELECTION_RENEW_DEADLINE=3s", "LEADER_ELECTION_RETRY_PERIOD=200ms",
	}})
	restore := withhold(t, e, e.ControllerNamespace, "sluice-controller", "coordination.k8s.io", "leases")
	awaitNotReady(t, e.Controller, "the lease was not renewed")
	name := e.Submit(probeSpec)
	require.ErrorContains(t, e.Controller.WaitExit(), "exit status 1")
	assert.Contains(t, e.Controller.Log(), "no renewal succeeded within the lease's duration")
	assert.Empty(t, podsOfWorkflow(t, e, name))

	e.Controller.Launch()
	awaitNotReady(t, e.Controller, "cannot get the lease")
	restore()
	e.WaitPodOf(name)
	e.Controller.WaitReady()
}
