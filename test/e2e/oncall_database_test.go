package e2e

import (
	"bufio"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/internal/database/dbtest"
	"sluice.dev/sluice/test/e2e/harness"
)

func TestOnCallSeesAndSteersADatabaseLock(t *testing.T) {
	t.Parallel()
	db, options := dbtest.New(t, dbtest.PostgreSQL), harness.Options{Mode: harness.ClusterWide} // Each has an instanceID.
	a, b := newDatabaseEnv(t, db, options).share("a"), newDatabaseEnv(t, db, options).share("b")
	// The commands read the whole cluster, where the lock's name must not be that of another test's.
	home := a.ControllerNamespace
	pool, job := home+"/Database/pool", lockJob{own: `{semaphores: [{database: {key: pool}, namespace: ` + home + `}]}`}
	config := "--configmap=" + a.ControllerNamespace + "/" + harness.ConfigMapName
	assert.Contains(t, a.sluice(2, "limit", "set", pool, "1", config), `the database has no limit "pool"`)
	assert.Contains(t, a.sluice(0, "limit", "set", pool, "1", "--create", config), "from none to 1")
	assert.Regexp(t, "^Database/pool\n:4\n", a.complete("limit", "get", "-n", home, config, "Da"))

	b.submit(job, "theirs")
	b.runs("theirs")
	a.submit(job, "ours")
	assert.Contains(t, a.sluice(0, "why", "ours", config),
		"database semaphore pool of namespace "+home+", which is full with 1 of 1 slots in use.\n  "+b.Namespace+"/theirs on b holds 1 slot")
	assert.Contains(t, a.sluice(0, "why", "ours"), "pass --configmap", "a config that nobody has named chooses no host")
	origin, _ := a.serveUI()
	lockPage := origin + "/lock?name=" + pool
	awaitPage(t, lockPage, ">on b<")

	closing := a.command("limit", "close", pool, "--wait", config)
	stderr, err := closing.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, closing.Start())
	progress := bufio.NewReader(stderr)
	readUntil(t, progress, "Waiting for 1 holder; "+b.Namespace+"/theirs")
	awaitPage(t, lockPage, "Reopen to 1")
	b.finish("theirs")
	readUntil(t, progress, "No holder is left.")
	require.NoError(t, closing.Wait())
	assert.Contains(t, a.sluice(0, "why", "ours", config), "which is closed")

	a.link.Cut()
	assert.Contains(t, a.sluice(0, "locks", "ours", config), "the database cannot be read")
	forwarded := fmt.Sprintf("--database-address=127.0.0.1:%d", b.link.Port())
	assert.Contains(t, a.sluice(0, "limit", "open", "Database/pool", "-n", home, config, forwarded), "from 0 (closed) to 1")
	a.link.Mend()
	a.runs("ours")
}
