package e2e

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/database/dbtest"
	"sluice.dev/sluice/test/e2e/harness"
)

const (
	lockPool   = `{semaphores: [{database: {key: pool}, namespace: shared}]}`
	lockDoor   = `{mutexes: [{name: door, database: true, namespace: shared}]}`
	poolIsBusy = "Waiting for shared/Database/pool lock."
)

// databaseEnv is a controller of the test's own, with its own way to a database.
type databaseEnv struct {
	lockEnv

	db   *dbtest.Database
	link *dbtest.Link
}

// newDatabaseEnv does not configure the database.
func newDatabaseEnv(t *testing.T, db *dbtest.Database, options harness.Options) databaseEnv {
	t.Helper()
	link := db.Link(t) // It outlasts the controller.
	if options.Script == nil {
		options.Script = harness.Hold
	}
	e := databaseEnv{lockEnv: lockEnv{Env: harness.New(t, options), t: t}, db: db, link: link}
	_, err := e.Kube.CoreV1().Secrets(e.ControllerNamespace).Create(e.Context(), dbtest.Secret(), metav1.CreateOptions{})
	require.NoError(t, err)
	return e
}

func (e databaseEnv) synchronization(name string) string {
	return fmt.Sprintf("synchronization: {%s, controllerName: %s}\n", e.db.Connection(e.link, ""), name)
}

func (e databaseEnv) share(name string) databaseEnv {
	e.SetConfig(e.synchronization(name))
	e.Controller.WaitLog("Using the database", "synchronization")
	return e
}

func TestDatabaseLocksAreSharedByTwoControllers(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, db *dbtest.Database) {
		const rows = "select concat_ws(' ', name, controller, case when held then 'holds' else 'waits' end) from sync_state"
		a := newDatabaseEnv(t, db, harness.Options{Mode: harness.ClusterWide})
		b := newDatabaseEnv(t, db, harness.Options{Mode: harness.Managed}).share("b")
		a.submit(lockJob{own: lockPool}, "first")
		a.waits("the controller's config has none under synchronization", "first")
		a.share("a").waits("The database has no limit for it", "first")
		db.Run(t, "insert into sync_limit values ('shared/pool', 1)")
		a.runs("first")

		a.submit(lockJob{step: lockPool}, "usual")
		b.submit(lockJob{own: lockPool, spec: "priority: 5"}, "urgent")
		b.waits(poolIsBusy, "urgent")
		b.create(lockJob{own: lockPool, metadata: lockAnnotated("lock-policy", "skip")}, "skips")
		b.create(lockJob{own: lockPool, metadata: lockAnnotated("lock-timeout", "1s")}, "impatient")
		assert.Contains(t, b.WaitPhase("skips", v1alpha1.WorkflowSucceeded).Status.Message, "Skipped because shared/Database/pool")
		assert.Contains(t, b.WaitPhase("impatient", v1alpha1.WorkflowFailed).Status.Message, "Timed out")
		a.finish("first")
		b.runs("urgent")
		a.waits(poolIsBusy, "usual")

		t.Log("a release outlasts an outage and a restart, and other work goes on meanwhile")
		b.link.Cut()
		b.finish("urgent")
		b.submit(lockJob{step: lockDoor}, "door")
		b.waits("Its database cannot be used now", "door")
		b.WaitEvent(b.ControllerNamespace, "DatabaseUnavailable", "synchronization")
		assert.Contains(t, b.Controller.Metrics(), `sluice_database_up{section="synchronization"} 0`)
		b.Controller.Restart()
		b.submit(lockJob{own: lockMutex}, "local")
		b.finish("local")
		db.Wait(t, rows, "sem/shared/pool b holds", "sem/shared/pool a waits")
		b.link.Mend()
		a.runs("usual")
		b.runs("door")
		held := b.WaitWorkflow("door", "a holding", func(w *v1alpha1.Workflow) bool { return len(lockHoldings(w)) > 0 })
		assert.Equal(t, []string{"shared/Database/door"}, lockHoldings(held), "as Argo names it")

		t.Log("a holder keeps its slot over a restart, and a dead controller's until it is released")
		b.Controller.Restart()
		b.submit(lockJob{own: lockDoor}, "later")
		db.Wait(t, rows, "sem/shared/pool a holds", "mtx/shared/door b holds", "mtx/shared/door b waits")
		b.Controller.Kill()
		a.submit(lockJob{own: lockDoor}, "next")
		a.waits("Waiting for shared/DatabaseMutex/door lock.", "next")
		release := func(args ...string) (string, error) {
			args = append([]string{"locks", "release", "--kubeconfig", a.Kubeconfig, "--configmap", a.ControllerNamespace + "/" + harness.ConfigMapName}, args...)
			output, err := exec.Command(harness.Build(t, "sluice"), args...).CombinedOutput()
			return string(output), err
		}
		output, err := release("b")
		require.Error(t, err)
		assert.Contains(t, output, `controller "b" sent a heartbeat`)
		output, err = release("c")
		require.Error(t, err)
		assert.Contains(t, output, `the database knows no controller "c"`)
		output, err = release("b", "--force")
		require.NoError(t, err, output)
		assert.Contains(t, output, "Slots freed: 1. Places in queues dropped: 1.")
		a.runs("next", "usual")
	})
}

func TestDatabaseSharesAConfigMapsLimitBetweenInstances(t *testing.T) {
	t.Parallel()
	db, options := dbtest.New(t, dbtest.PostgreSQL), harness.Options{Mode: harness.ClusterWide}
	a, b := newDatabaseEnv(t, db, options).share("a"), newDatabaseEnv(t, db, options).share("b")
	a.SetLimit("limits", "db", 1)
	job := lockJob{own: lockIn(a.Namespace)}
	a.submit(job, "one")
	b.submit(job, "two")
	b.runs("two")
	a.SetConfig(a.synchronization("a") + "sluice: {overlapScanInterval: 100ms}")
	assert.Contains(t, a.WaitEvent(a.Namespace, "LimitNotShared", a.Namespace+"/ConfigMap/limits/db").Message, b.InstanceID)

	a.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: limits, annotations: {sluice.dev/shared: "true"}}, data: {db: "1"}}`)
	db.Wait(t, "select controller from sync_state where held", "a", "b")
	a.submit(job, "three")
	a.finish("one")
	db.Wait(t, "select concat(controller, ' ', held) from sync_state", "a f", "b t")
	a.runs()
	b.finish("two")
	a.runs("three")
}
