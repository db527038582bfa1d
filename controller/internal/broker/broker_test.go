package broker

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/database/dbtest"
	"sluice.dev/sluice/internal/lock"
)

// withoutPolls leaves PostgreSQL to its notifications alone.
func withoutPolls(d *dbtest.Database) string {
	if d.Server.Kind == dbtest.PostgreSQL {
		return "pollSeconds: 3000, heartbeatSeconds: 3000, inactiveControllerSeconds: 6000"
	}
	return ""
}

func TestSlotsGoByPriorityAndAgeAcrossControllers(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		setLimit(t, d, 1)
		a, b := newController(t, d, "a", withoutPolls(d)).start(), newController(t, d, "b", withoutPolls(d)).start()
		urgent := workflow("urgent", 9)
		urgent.Priority = 1
		require.True(t, a.ask(workflow("first", 0), pool).Granted)
		require.True(t, a.ask(workflow("young", 3), pool).Busy)
		assert.Equal(t, "Waiting for ns/Database/pool lock.", b.ask(workflow("old", 2), pool).Message)
		require.True(t, a.ask(urgent, pool).Busy)
		rows(t, d, "sem/ns/pool ns/first a holds", "sem/ns/pool ns/young a waits", "sem/ns/pool ns/old b waits", "sem/ns/pool ns/urgent a waits")

		a.end("first")
		a.await("urgent", "", granted)
		a.end("urgent")
		b.await("old", "", granted)
		rows(t, d, "sem/ns/pool ns/old b holds", "sem/ns/pool ns/young a waits")

		d.Run(t, "update sync_limit set sizelimit = 2")
		a.await("young", "", granted)
		a.end("young")
		b.end("old")
		rows(t, d)
	})
}

func TestAMissingOrClosedLimitMakesWorkWait(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		a := newController(t, d, "a", withoutPolls(d)).start()
		standing := a.ask(workflow("w", 0), pool)
		assert.Equal(t, "Waiting for ns/Database/pool lock. The database has no limit for it", standing.Message)
		assert.False(t, standing.Busy, "no policy acts on it")
		setLimit(t, d, 0)
		a.await("w", "", busy)
		setLimit(t, d, 1)
		a.await("w", "", granted)
		d.Run(t, "delete from sync_limit")
		require.False(t, a.ask(workflow("next", 1), pool).Granted)
		rows(t, d, "sem/ns/pool ns/w a holds")
	})
}

func TestASilentDatabaseIsAnOutageBeforeAnyRequestFails(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		a, causes := newController(t, d, "a", "connectionTimeoutSeconds: 3000"), make(chan error, 1)
		a.broker.patience = 50 * time.Millisecond
		a.broker.options.OnHealth = func(cause error) {
			select {
			case causes <- cause:
			default:
			}
		}
		a.link.Silence()
		a.start().propose(workflow("w", 0), request("", door))
		a.await("w", "", away)
		require.EqualError(t, <-causes, "no answer within 50ms")
		a.link.Mend()
		a.await("w", "", granted)
	})
}

func TestAnOutageGrantsNothingKeepsReleasesAndHoldsNoOtherLockUp(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		a := newController(t, d, "a", "").start()
		require.True(t, a.ask(workflow("holder", 0), door).Granted)
		require.True(t, a.ask(workflow("waiter", 1), door, local).Busy)
		require.True(t, a.ask(workflow("other", 2), local).Busy, "the mutex is kept for the waiter")
		rows(t, d, "mtx/ns/door ns/holder a holds", "mtx/ns/door ns/waiter a waits")

		a.link.Cut()
		a.end("holder")
		assert.False(t, a.await("waiter", "", away).Busy)
		a.await("other", "", granted)
		a.end("other")
		rows(t, d, "mtx/ns/door ns/holder a holds", "mtx/ns/door ns/waiter a waits")

		a.link.Mend()
		a.await("waiter", "", granted)
		rows(t, d, "mtx/ns/door ns/waiter a holds")
	})
}

func TestARestartSettlesItsRowsAndLeavesThoseInDoubt(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		setLimit(t, d, 1)
		d.Run(t, `insert into sync_state (name, workflowkey, controller, held, priority, time) values
			('sem/ns/pool', 'ns/deleted', 'a', true, 0, now()), ('sem/ns/pool', 'ns/left', 'a', false, 0, now()),
			('mtx/ns/door', 'unreadable/w', 'a', true, 0, now()), ('cm/ns/limits/k', 'ns/running', 'a', true, 0, now()),
			('sem/ns/pool', 'ns/theirs', 'b', true, 0, now())`)
		a := newController(t, d, "a", "")
		unread := lock.SemaphoreName("ns", "limits", "k")
		a.ledger.Restore(workflow("running", 0), true, []lock.Request{request("", pool, unread)}, nil)
		a.start()
		rows(t, d, "sem/ns/pool ns/running a holds", "sem/ns/pool ns/theirs b holds", "mtx/ns/door unreadable/w a holds", "cm/ns/limits/k ns/running a holds")
		require.True(t, a.ask(workflow("new", 1), door).Busy)

		a.Change(func(l *semaphore.Ledger) semaphore.Effects {
			return l.SetLimits(lock.ConfigMap{Namespace: "ns", Name: "limits"}, semaphore.ReadLimits(map[string]string{"k": "1"}, nil))
		})
		rows(t, d, "sem/ns/pool ns/running a holds", "sem/ns/pool ns/theirs b holds", "mtx/ns/door unreadable/w a holds", "mtx/ns/door ns/new a waits")

		a.stop()
		rows(t, d, "sem/ns/pool ns/running a holds", "sem/ns/pool ns/theirs b holds", "mtx/ns/door unreadable/w a holds")
	})
}

func TestADeadControllersWaitersBlockNobodyAndItsHoldersStay(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		setLimit(t, d, 1)
		dead, live := newController(t, d, "dead", "").start(), newController(t, d, "live", "").start()
		dead.ask(workflow("holder", 0), pool)
		dead.ask(workflow("waiter", 1), pool)
		rows(t, d, "sem/ns/pool ns/holder dead holds", "sem/ns/pool ns/waiter dead waits")
		dead.link.Cut()
		dead.stop()
		setLimit(t, d, 2)
		require.True(t, live.ask(workflow("one", 2), pool).Busy, "the second slot is kept for the older waiter")

		d.Run(t, "update sync_controller set time = '2020-01-01' where controller = 'dead'")
		live.await("one", "", granted)
		require.True(t, live.ask(workflow("two", 3), pool).Busy)

		freed, err := tables(t, d).Release(t.Context(), "dead")
		require.NoError(t, err)
		assert.Len(t, freed, 2)
		live.await("two", "", granted)
	})
}

func TestRowsThatSomebodyDeletedAreWrittenAgain(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		a := newController(t, d, "a", withoutPolls(d)).start()
		a.ask(workflow("holder", 0), door)
		a.ask(workflow("waiter", 1), door)
		rows(t, d, "mtx/ns/door ns/holder a holds", "mtx/ns/door ns/waiter a waits")
		_, err := tables(t, d).Release(t.Context(), "a")
		require.NoError(t, err)
		rows(t, d, "mtx/ns/door ns/holder a holds", "mtx/ns/door ns/waiter a waits")
	})
}

func TestASecondControllerOfTheSameNameTouchesNothing(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		require.True(t, newController(t, d, "a", "").start().ask(workflow("holder", 0), door).Granted)
		twin := newController(t, d, "a", "")
		twin.broker.options.Installation = func(context.Context) (string, error) { return "elsewhere", nil }
		twin.start().propose(workflow("other", 1), request("", door))
		twin.await("other", "", func(s lock.Standing) bool {
			return s.Message == "Waiting for ns/DatabaseMutex/door lock. "+outageNameInUse
		})
		rows(t, d, "mtx/ns/door ns/holder a holds")
	})
}

func TestAWorkflowsNextStepTakesOverItsOwnSlot(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		a, w := newController(t, d, "a", "").start(), workflow("w", 0)
		a.propose(w, request("one", door))
		a.await("w", "one", granted)
		a.propose(w, request("one", door))
		a.settle("w", true)

		a.propose(w, request("two", door))
		require.True(t, a.await("w", "two", answered).Granted, "the policy skip would act on any other answer")
		rows(t, d, "mtx/ns/door ns/w/one a holds")
		a.propose(w, request("two", door))
		a.settle("w", true)
		rows(t, d, "mtx/ns/door ns/w/two a holds")
	})
}

func TestNamesThatMySQLTakesAsEqualAreOneLock(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		a, b := newController(t, d, "a", "").start(), newController(t, d, "b", "").start()
		require.True(t, a.ask(workflow("lower", 0), lock.DatabaseMutexName("ns", `it's \ ? $1`)).Granted)
		assert.Equal(t, d.Server.Kind == dbtest.MariaDB, b.ask(workflow("upper", 1), lock.DatabaseMutexName("ns", `IT'S \ ? $1`)).Busy)
	})
}

// The counts rise after a grant and fall before its release, so they never exceed what is really held.
func TestNoLimitIsPassedUnderContentionAndOutages(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		const limit, workers, rounds = 3, 3, 6
		setLimit(t, d, limit)
		var inPool, inDoor, arrivals atomic.Int64
		var working errgroup.Group
		var controllers []*controller
		for i := range 3 {
			c := newController(t, d, fmt.Sprint("c", i), withoutPolls(d)).start()
			controllers = append(controllers, c)
			for range workers {
				working.Go(func() error {
					for range rounds {
						n := int(arrivals.Add(1))
						w, r := workflow(fmt.Sprint("w", n), n/4), request("", [][]lock.Name{{pool}, {pool, door}, {pool, local}}[n%3]...)
						weight, doors := 1+n%2, int64(n%3%2)
						r.Claims[0].Weight = weight
						c.propose(w, r)
						if _, err := c.tryAwait(w.UID, "", granted); err != nil {
							return err
						}
						assert.LessOrEqual(t, inPool.Add(int64(weight)), int64(limit))
						assert.LessOrEqual(t, inDoor.Add(doors), int64(1))
						time.Sleep(rand.N(20 * time.Millisecond)) // The work.
						inPool.Add(-int64(weight))
						inDoor.Add(-doors)
						c.end(w.UID)
					}
					return nil
				})
			}
		}
		done := make(chan struct{})
		var cutting sync.WaitGroup
		cutting.Go(func() {
			for {
				select {
				case <-done:
					return
				case <-time.After(rand.N(400 * time.Millisecond)):
					controllers[rand.N(len(controllers))].link.Mend() // This closes its connections, wherever they are.
				}
			}
		})
		err := working.Wait()
		close(done)
		cutting.Wait()
		require.NoError(t, err)
		rows(t, d)
	})
}
