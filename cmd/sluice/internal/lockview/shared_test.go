package lockview_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"sluice.dev/sluice/cmd/sluice/internal/lockview"
	"sluice.dev/sluice/internal/database"
	"sluice.dev/sluice/internal/lock"
)

var licences = lock.DatabaseSemaphoreName("ci", "Licences")

// newSharingWorld has a controller named "here", and a database that ignores case, as MySQL does.
func newSharingWorld(t *testing.T, limit int) *world {
	w := newWorld(t, "1")
	w.config["synchronization"] = "{controllerName: here, mysql: {host: db, userNameSecret: {name: a, key: a}, passwordSecret: {name: a, key: b}}}"
	w.tables = &database.State{Limits: map[string]int{"ci/licences": limit}}
	return w
}

func (w *world) row(name lock.Name, row database.Slot) {
	row.Lock, row.Active, row.Created = database.LockName(name), row.Controller != "gone", created.Add(-time.Minute)
	w.tables.Slots = append(w.tables.Slots, row)
}

func TestASharedLockListsTheUsersOfAllControllersInOneOrder(t *testing.T) {
	w := newSharingWorld(t, 4)
	w.holder("nightly", slots(licences, 1))
	w.waiter("plain", slots(licences, 1))
	w.waiter("urgent", slots(licences, 1)).Spec.Priority = new(int32(5))
	for _, row := range []database.Slot{
		{Controller: "here", Key: "ci/nightly", Held: true},
		{Controller: "here", Key: "ci/plain"},
		{Controller: "there", Key: "ci/nightly", Held: true},
		{Controller: "there", Key: "ci/nightly#2", Held: true},
		{Controller: "there", Key: "ci/plain/plain-1", Priority: 2},
		{Controller: "gone", Key: "ci/stuck", Held: true},
		{Controller: "gone", Key: "ci/forgotten", Priority: 9},
	} {
		w.row(licences, row)
	}
	assert.Equal(t, `ci/Database/Licences: 4 of 4 in use, 3 waiting
  PLACE  WORKFLOW              STEP     SLOTS  PRIORITY  TIME     WAITS FOR
  holds  ci/nightly            -        1      0         4m       -
  holds  ci/stuck on gone      -        1      0         unknown  its controller to return, or sluice locks release
  holds  ci/nightly on there   -        2      0         unknown  -
  1      ci/urgent             -        1      5         10m      this lock
  2      ci/plain on there     plain-1  1      2         unknown  this lock
  3      ci/plain              -        1      0         10m      this lock
  -      ci/forgotten on gone  -        1      9         11m      its controller to return
`, w.snapshot().Report(lockview.Filter{}).Text(now, 0))
	assert.Equal(t, "It is number 3 of 3 in the queue for database semaphore Licences, which is full with 4 of 4 slots in use.", w.why("plain").Sentence)
	snapshot, plain := w.find("plain")
	assert.Equal(t, lockview.Promotion{Queued: true, Overtakes: 2, Priority: 6}, snapshot.Promotion(plain))

	w.tables.Limits["ci/licences"] = 6
	assert.Equal(t, lockview.ReasonStarting, w.why("urgent").Causes[0].Reason)
	assert.Equal(t, lockview.ReasonBusy, w.why("plain").Causes[0].Reason)

	w.tables.Limits = map[string]int{"ci/licences": 0, "sluice.closed/ci/licences": 6}
	assert.Equal(t, lockview.ReasonClosed, w.why("urgent").Causes[0].Reason)
	assert.Len(t, w.snapshot().Locks, 1)
	assert.Equal(t, new(6), w.snapshot().Locks[0].ReopensTo)

	w.tables.Limits = nil
	assert.Equal(t, lockview.ReasonNoLimit, w.why("urgent").Causes[0].Reason)
}

func TestAWorkflowOfAnotherControllerInThisClusterIsListedOnce(t *testing.T) {
	w := newSharingWorld(t, 1)
	w.holder("neighbour", slots(licences, 1))
	w.row(licences, database.Slot{Controller: "there", Key: "ci/neighbour", Held: true})
	w.tables.Slots[0].Created = created
	assert.Equal(t, 1, w.snapshot().Named(licences)[0].Used)
}

func TestAHolderElsewhereIsTheCauseOfAWaitAtEachLock(t *testing.T) {
	w, deploy := newSharingWorld(t, 9), lock.DatabaseMutexName("ci", "deploy")
	w.waiter("both", slots(licences, 1), slots(deploy, 1))
	w.row(deploy, database.Slot{Controller: "there", Key: "ci/release", Held: true})
	assert.Equal(t, "It is number 1 of 1 in the queue for database mutex deploy, which ci/release on there holds.\n"+
		"  ci/release on there holds 1 slot\n", w.why("both").Text(now))

	w.limits.Annotations[lock.AnnotationShared] = "true"
	w.row(db, database.Slot{Controller: "there", Key: "ci/import", Held: true})
	assert.Equal(t, 1, w.db().Used, "a lock that is only used elsewhere is listed")
	w.waiter("annotated", slots(db, 1))
	assert.Equal(t, "It is number 1 of 1 in the queue for shared semaphore limits/db, which is full with 1 of 1 slots in use.", w.why("annotated").Sentence)
}

func TestWithoutTheDatabaseNoSharedLockIsShownAsFree(t *testing.T) {
	w := newSharingWorld(t, 9)
	w.tablesError = errors.New("no such host")
	w.waiter("semaphore", slots(licences, 1))
	w.waiter("mutex", slots(lock.DatabaseMutexName("ci", "deploy"), 1))
	for _, name := range []string{"semaphore", "mutex"} {
		explanation := w.why(name)
		assert.Equal(t, lockview.ReasonLimitHidden, explanation.Causes[0].Reason, name)
		assert.Regexp(t, "as far as this cluster tells.\n\nNote: Other controllers' .*no such host", explanation.Text(now))
	}
	assert.True(t, w.snapshot().Report(lockview.Filter{}).Partial)
}
