package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
)

func TestLockLimitOfZeroLetsNobodyIn(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.SetLimit("limits", "db", 0)
	e.submit(lockJob{own: lockDB}, "a", "b")
	e.submit(lockJob{step: lockDB}, "c")
	e.waits("/ConfigMap/limits/db lock.", "a", "b", "c")

	e.SetLimit("limits", "db", 1)
	e.runs("a")
	e.SetLimit("limits", "db", 0)
	e.WaitEvent(e.Namespace, "LimitChanged", "from 1 to 0")
	e.finish("a")
	e.waits("Waiting for", "b", "c")
	e.runs()
}

func TestLockLimitIgnoresWhitespace(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.SetConfigMap("limits", "", map[string]string{"db": "2\n"})
	e.submit(lockJob{own: lockDB}, "a", "b", "c", "d")
	e.runs("a", "b")
	e.SetConfigMap("limits", "", map[string]string{"db": " 3 "})
	e.runs("a", "b", "c")
}

func TestLockWaitsWithTheCauseUntilItsLimitIsMended(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.submit(lockJob{own: lockDB}, "a")
	e.submit(lockJob{step: lockDB}, "b")
	e.waits(`/limits does not exist, so key "db"`, "a", "b")
	e.SetLimit("limits", "other", 1)
	e.waits(`/limits has no key "db"`, "a", "b")
	e.SetConfigMap("limits", "", map[string]string{"db": "many"})
	e.waits(`"many" is not a whole number`, "a", "b")
	e.SetLimit("limits", "db", 1)
	e.runs("a")
	e.waits(" lock.", "b")

	// The holder ends while there is no limit to read, and its slot still comes back.
	e.DeleteConfigMap("limits")
	e.waits("does not exist", "b")
	e.finish("a")
	e.SetLimit("limits", "db", 1)
	e.runs("b")
}

func TestLockWithAForbiddenLimitSaysSo(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Namespaced})
	e.submit(lockJob{own: `{semaphores: [{configMapKeyRef: {name: limits, key: db, optional: true}, namespace: default}]}`}, "a")
	e.waits("ConfigMap default/limits cannot be read: missing permission", "a")
}

func TestOptionalLockIsUnlimitedUntilItsLimitAppears(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	job := lockJob{own: `{semaphores: [{configMapKeyRef: {name: limits, key: db, optional: true}}]}`}
	e.submit(job, "a", "b", "c")
	e.runs("a", "b", "c")
	e.SetLimit("limits", "db", 3)
	e.WaitEvent(e.Namespace, "LimitChanged", "from none to 3")
	e.submit(job, "d")
	e.waits(" lock.", "d")
}

func TestLoweredLockLimitEvictsNobody(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.SetLimit("limits", "db", 5)
	e.submit(lockJob{own: lockDB}, "a", "b", "c", "d", "e", "f", "g")
	e.SetLimit("limits", "db", 2)
	e.WaitEvent(e.Namespace, "LimitChanged", `"db" went from 5 to 2`)
	e.finish("a", "b", "c")
	e.waits("Waiting for", "f", "g")
	e.runs("d", "e")
	e.finish("d")
	e.runs("e", "f")
}

func TestLockSurvivesAnUnreachableAPIServer(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Namespaced, Stopped: true})
	link := startBehindProxy(t, e.Env)

	// An outage that was taken for absence would let both of these run.
	job := lockJob{step: `{semaphores: [{configMapKeyRef: {name: limits, key: db, optional: true}}]}`}
	e.SetConfigMap("limits", "", map[string]string{"db": "1"})
	peak := e.peak()
	link.Refuse(http.StatusServiceUnavailable, 1, clustertest.Deadline)
	e.create(job, "a")
	e.Controller.WaitLog("configmaps", "Watch was interrupted")
	link.Refuse(0, 0, time.Nanosecond)
	e.runs("a")
	e.submit(job, "b")
	e.finish("a", "b")
	assert.Equal(t, 1, peak())
}

func TestSeveralLocksAreTakenAllOrNone(t *testing.T) {
	for name, both := range map[string]string{
		"lists":    lockBoth,
		"singular": `{semaphore: {configMapKeyRef: {name: limits, key: db}}, mutex: {name: m}}`,
	} {
		t.Run(name, func(t *testing.T) {
			e := newLockEnv(t, harness.Options{})
			e.SetLimit("limits", "db", 2)
			e.submit(lockJob{own: lockMutex}, "a")
			e.submit(lockJob{own: both}, "both1", "both2")
			e.submit(lockJob{own: lockDB}, "x", "y")
			// The first waiter keeps one slot of the semaphore, and the other goes on down the queue.
			e.runs("a", "x")
			e.waits("/Mutex/m lock", "both1", "both2")

			e.finish("a")
			e.runs("both1", "x")
			assert.Equal(t, []string{e.Namespace + "/ConfigMap/limits/db", e.Namespace + "/Mutex/m"},
				lockHoldings(e.WaitPhase("both1", v1alpha1.WorkflowRunning)))
		})
	}
}

func TestBadLocksAreRefusedByName(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	for name, c := range map[string]struct {
		job     lockJob
		message string
	}{
		"database":  {lockJob{own: `{semaphores: [{database: {key: "caf\u00e9"}}]}`}, "semaphores[0].database.key"},
		"db-mutex":  {lockJob{own: lockDoor, metadata: lockAnnotated("lock-policy", "replace")}, "replace does not work with a database lock"},
		"duplicate": {lockJob{own: `{mutexes: [{name: m}], mutex: {name: m}}`}, "listed twice"},
		"policy":    {lockJob{own: lockMutex, metadata: lockAnnotated("lock-policy", "drop")}, "sluice.dev/lock-policy"},
		"unknown":   {lockJob{step: lockMutex, template: lockAnnotated("lock-wieght", "2")}, "sluice.dev/lock-wieght"},
	} {
		e.create(c.job, name)
		assert.Contains(t, e.WaitPhase(name, v1alpha1.WorkflowFailed).Status.Message, c.message)
	}
	e.runs()
}
