package broker

import (
	"context"
	"fmt"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/database"
	"sluice.dev/sluice/internal/database/dbtest"
	"sluice.dev/sluice/internal/dbconfig"
	"sluice.dev/sluice/internal/lock"
)

func TestMain(m *testing.M) {
	defer dbtest.StopShared()
	m.Run()
}

var (
	pool  = lock.DatabaseSemaphoreName("ns", "pool")
	door  = lock.DatabaseMutexName("ns", "door")
	local = lock.MutexName("ns", "local")
	epoch = time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
)

// controller is a real ledger and a real broker. The test plays its workflows.
type controller struct {
	t        *testing.T
	link     *dbtest.Link
	settings *dbconfig.Synchronization
	broker   *Broker
	stop     func()

	mu      sync.Mutex
	ledger  *semaphore.Ledger
	changed chan struct{}
}

// newController does not start the broker. Fields are further ones of its section of the config.
func newController(t *testing.T, d *dbtest.Database, name, fields string) *controller {
	t.Helper()
	c := &controller{t: t, link: d.Link(t), ledger: semaphore.New(), changed: make(chan struct{})}
	parsed, err := config.Parse(map[string]string{"synchronization": fmt.Sprintf("{%s, controllerName: %s, %s}", d.Connection(c.link, ""), name, fields)})
	require.NoError(t, err)
	c.settings = parsed.Databases.Synchronization
	log := logrus.New()
	log.SetOutput(io.Discard)
	c.broker = New(Options{
		Ledger: c, Secrets: dbtest.Secrets{}, Leads: func() bool { return true }, Log: logrus.NewEntry(log),
		Restored:     func() func(string) bool { return func(namespace string) bool { return namespace == "ns" } },
		Installation: func(context.Context) (string, error) { return name, nil },
		OnHealth: func(err error) {
			if err != nil {
				t.Log(name, err)
			}
		},
	})
	c.broker.patience = time.Minute // A slow machine is no outage.
	return c
}

func (c *controller) start() *controller {
	c.Change((*semaphore.Ledger).Open)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { c.broker.Run(ctx, c.settings) })
	c.stop = func() { cancel(); running.Wait() }
	c.t.Cleanup(c.stop)
	return c
}

// tables returns the test's own view of the tables, which it creates.
func tables(t *testing.T, d *dbtest.Database) *database.Locks {
	t.Helper()
	settings := newController(t, d, "test", "").settings
	db, err := database.Open(settings.Connection, dbtest.Secrets{})
	require.NoError(t, err)
	t.Cleanup(db.Close)
	locks := database.NewLocks(db, settings)
	require.NoError(t, locks.Migrate(t.Context()))
	return locks
}

func setLimit(t *testing.T, d *dbtest.Database, slots int) {
	t.Helper()
	tables(t, d)
	conflict := map[dbtest.Kind]string{dbtest.PostgreSQL: "on conflict (name) do update set", dbtest.MariaDB: "on duplicate key update"}[d.Server.Kind]
	d.Run(t, fmt.Sprintf("insert into sync_limit values ('ns/pool', %d) %s sizelimit = %[1]d", slots, conflict))
}

func (c *controller) Sharing() semaphore.Sharing {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ledger.Sharing()
}

func (c *controller) Change(change func(*semaphore.Ledger) semaphore.Effects) {
	c.mu.Lock()
	defer c.mu.Unlock()
	effects := change(c.ledger)
	if effects.SharingChanged {
		c.broker.Wake()
	}
	if len(effects.Wake) > 0 {
		close(c.changed)
		c.changed = make(chan struct{})
	}
}

// workflow returns one that is younger with each second.
func workflow(name string, second int) lock.Workflow {
	return lock.Workflow{UID: name, Namespace: "ns", Name: name, Created: epoch.Add(time.Duration(second) * time.Second)}
}

func request(node string, names ...lock.Name) lock.Request {
	r := lock.Request{Node: node}
	for _, name := range names {
		r.Claims = append(r.Claims, lock.Claim{Lock: name, Weight: 1})
	}
	return r
}

func (c *controller) propose(w lock.Workflow, requests ...lock.Request) {
	c.Change(func(l *semaphore.Ledger) semaphore.Effects {
		_, effects := l.Propose(w, lock.Demand{Requests: requests})
		return effects
	})
}

func (c *controller) settle(uid string, stored bool) {
	c.Change(func(l *semaphore.Ledger) semaphore.Effects { return l.Settle(uid, stored) })
}

// ask returns the first answer to a workflow's own request.
func (c *controller) ask(w lock.Workflow, names ...lock.Name) lock.Standing {
	c.t.Helper()
	c.propose(w, request("", names...))
	return c.await(w.UID, "", answered)
}

func (c *controller) end(uid string) {
	c.Change(func(l *semaphore.Ledger) semaphore.Effects { return l.Forget(uid) })
}

func answered(s lock.Standing) bool { return s.Granted || s.Blocked() && !away(s) }
func granted(s lock.Standing) bool  { return s.Granted }
func busy(s lock.Standing) bool     { return s.Busy }
func away(s lock.Standing) bool     { return s.Reason == lock.ReasonLimitUnreadable }

// standing returns a channel that is closed when the ledger next wakes a workflow.
func (c *controller) standing(uid, node string) (lock.Standing, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ledger.Standing(uid, node), c.changed
}

func (c *controller) tryAwait(uid, node string, done func(lock.Standing) bool) (lock.Standing, error) {
	for deadline := time.After(time.Minute); ; {
		standing, changed := c.standing(uid, node)
		if done(standing) {
			return standing, nil
		}
		select {
		case <-changed:
		case <-deadline:
			return standing, fmt.Errorf("%s/%s stays at %+v", uid, node, standing)
		}
	}
}

func (c *controller) await(uid, node string, done func(lock.Standing) bool) lock.Standing {
	c.t.Helper()
	standing, err := c.tryAwait(uid, node, done)
	require.NoError(c.t, err)
	return standing
}

// rows waits until the state table has exactly these, each as "<lock> <key> <controller> holds|waits".
func rows(t *testing.T, d *dbtest.Database, want ...string) {
	t.Helper()
	d.Wait(t, "select concat_ws(' ', name, workflowkey, controller, case when held then 'holds' else 'waits' end) from sync_state", want...)
}
