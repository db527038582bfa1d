package lockview

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"sluice.dev/sluice/internal/database"
	"sluice.dev/sluice/internal/dbconfig"
	"sluice.dev/sluice/internal/lock"
)

// Database is the tables in which one controller shares locks with others.
type Database struct {
	Settings *dbconfig.Synchronization
	// Tables is used only to look names up.
	Tables *database.Locks
	// Read is called once at most, and only if a shared lock is to be shown.
	Read func() (database.State, error)
}

var errOtherDatabase = errors.New("it is not that of the controller whose ConfigMap --configmap names")

// sharedReader adds to shared locks what only the database knows: their limits, and the other controllers' users.
type sharedReader struct {
	// database is nil if none is known.
	database *Database
	read     func() (sharedState, error)
}

type sharedState struct {
	limits map[string]int
	// rows is by the folded name of the lock.
	rows map[string][]database.Slot
}

func newSharedReader(db *Database) sharedReader {
	return sharedReader{db, sync.OnceValues(func() (sharedState, error) {
		if db == nil {
			return sharedState{}, errors.New("no controller that names one was found; pass --configmap NAMESPACE/NAME")
		}
		state, err := db.Read()
		rows := map[string][]database.Slot{}
		for _, row := range state.Slots {
			name := db.Tables.Fold(row.Lock)
			rows[name] = append(rows[name], row)
		}
		return sharedState{state.Limits, rows}, err
	})}
}

// readFor returns the state if it is that of a controller's own database. A nil controller is taken to use it.
func (r sharedReader) readFor(in *Installation) (sharedState, error) {
	if r.database != nil && in != nil {
		own, known := in.Config.Databases.Synchronization, r.database.Settings
		if own == nil || own.StateTable != known.StateTable || !reflect.DeepEqual(own.Server(), known.Server()) {
			return sharedState{}, errOtherDatabase
		}
	}
	return r.read()
}

func (r sharedReader) key(name lock.Name) string {
	return r.database.Tables.Fold(database.LockName(name))
}

// limit returns a database semaphore's.
func (r sharedReader) limit(in *Installation, name lock.Name) (database.Limit, error) {
	state, err := r.readFor(in)
	if err != nil {
		return database.Limit{}, err
	}
	return r.database.Tables.LimitIn(state.limits, name), nil
}

// others returns the locks that the database knows, beyond some.
func (r sharedReader) others(known []*Lock) (names []lock.Name, err error) {
	state, err := r.read()
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, l := range known {
		seen[r.key(l.Name)] = true
	}
	add := func(name lock.Name, ok bool) {
		if ok && !seen[r.key(name)] {
			seen[r.key(name)], names = true, append(names, name)
		}
	}
	for _, rows := range state.rows {
		add(database.LockOf(rows[0].Lock))
	}
	for row := range state.limits {
		add(database.SemaphoreOf(row))
	}
	return names, nil
}

type claimant struct{ controller, namespace, workflow, node string }

func claimantOf(row database.Slot) claimant {
	namespace, workflow, node := row.Claimant()
	return claimant{row.Controller, namespace, workflow, node}
}

// localClaimants finds the rows of each user that a lock has already. Another cluster may have a workflow of the same
// name, so the row of the user's own controller is preferred. But which that is, is only a guess where a cluster has
// several, and so any other of the same age serves too.
func localClaimants(l *Lock, rows []database.Slot, in *Installation) map[claimant]claimant {
	created, found := map[claimant]time.Time{}, map[claimant]claimant{}
	for u := range l.users() {
		created[claimant{"", u.Namespace, u.Workflow, u.NodeID}] = u.created
	}
	for _, row := range rows {
		user := claimantOf(row)
		user.controller = ""
		age, isLocal := created[user]
		_, taken := found[user]
		own := in != nil && row.Controller == in.Config.Databases.Synchronization.ControllerName
		if isLocal && (own || !taken && (age.IsZero() || age.Equal(row.Created))) {
			found[user] = claimantOf(row)
		}
	}
	return found
}

// addUsers adds to a shared lock the rows that none of its holders and waiters stands for.
func (r sharedReader) addUsers(l *Lock, in *Installation) {
	state, err := r.readFor(in)
	if err != nil {
		l.Unseen = fmt.Sprintf("Other controllers' holders and waiters are not shown, since the database cannot be read: %v", err)
		return
	}
	rows := state.rows[r.key(l.Name)]
	slices.SortFunc(rows, func(a, b database.Slot) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Controller, b.Controller), cmp.Compare(a.Key, b.Key))
	})
	slots := map[claimant]int{}
	for _, row := range rows {
		slots[claimantOf(row)]++
	}
	for _, local := range localClaimants(l, rows, in) {
		delete(slots, local)
	}
	for _, row := range rows {
		if c := claimantOf(row); slots[c] > 0 {
			l.addRemote(row, User{
				Namespace: c.namespace, Workflow: c.workflow, NodeID: c.node, Slots: slots[c], Priority: row.Priority,
				Controller: cmp.Or(row.Controller, "(unnamed)"), created: row.Created,
			})
			delete(slots, c) // Its first row stands for all.
		}
	}
	slices.SortStableFunc(l.Waiters, func(a, b Waiter) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.created.Compare(b.created))
	})
}

func (l *Lock) addRemote(row database.Slot, user User) {
	// A row has only the workflow's age, which is when its wait began unless it is a step's.
	if !row.Held && user.NodeID == "" {
		user.Since = row.Created.UTC()
	}
	waiter := Waiter{User: user, Reason: ReasonStarting}
	switch {
	case row.Held:
		l.Holders, l.Used = append(l.Holders, Holder{User: user, Silent: !row.Active}), l.Used+user.Slots
		return
	case !row.Active:
		waiter.Reason = ReasonControllerSilent
		l.PassedOver = append(l.PassedOver, waiter)
		return
	case l.Limit == nil:
		waiter.Reason, waiter.WaitsFor = ReasonNoLimit, string(l.Name)
	case l.Closed():
		waiter.Reason, waiter.WaitsFor = ReasonClosed, string(l.Name)
	}
	l.Waiters = append(l.Waiters, waiter)
	l.noteWait(waiter)
}

// judgeShared finds out which of the waiters that no ledger stops are stopped by other controllers' users.
func judgeShared(locks []*Lock) {
	type stop struct {
		reason Reason
		lock   lock.Name
	}
	stops := map[claimant]stop{}
	of := func(w Waiter) claimant { return claimant{w.Controller, w.Namespace, w.Workflow, w.NodeID} }
	for _, l := range locks {
		if !l.Shared || l.Limit == nil {
			continue
		}
		room := *l.Limit - l.Used
		for _, waiter := range l.Waiters {
			if waiter.Reason != ReasonStarting && waiter.Reason != ReasonBusy {
				continue
			}
			if room -= waiter.Slots; room < 0 {
				stops[of(waiter)] = stop{ReasonBusy, l.Name}
			} else if l.Unseen != "" {
				stops[of(waiter)] = stop{ReasonLimitHidden, l.Name}
			}
		}
	}
	if len(stops) == 0 {
		return
	}
	for _, l := range locks {
		for i, waiter := range l.Waiters {
			if found, stopped := stops[of(waiter)]; stopped && waiter.Reason == ReasonStarting {
				l.Waiters[i].Reason, l.Waiters[i].WaitsFor = found.reason, string(found.lock)
			}
		}
	}
}
