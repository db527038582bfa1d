package broker

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/database"
	"sluice.dev/sluice/internal/lock"
)

// maxQueued bounds the rows of this controller's waiters for one lock. Those behind them get rows as they move up.
const maxQueued = 2000

// unknownAge stands in for the age of a deleted workflow whose pods still hold slots. MySQL has no year 1.
var unknownAge = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// planner works out, without I/O, which candidates are next among all controllers, and what this controller's rows
// must then be. One is used once.
type planner struct {
	// fold is [database.Locks.Fold].
	fold func(string) string
	// restored reports whether the ledger had all holders of a namespace when it was asked.
	restored func(namespace string) bool

	queues map[string]*queue
	// wanted are the rows that this controller is to have, and untouched those of them that stay as they are.
	wanted    map[rowID]database.Slot
	untouched map[rowID]bool
	loan      semaphore.Loan
}

type rowID struct{ lock, key string }

// queue is one lock, as it stands for the candidate whose turn it is.
type queue struct {
	name   string
	paused bool
	// free is the slots that nobody holds, and kept those that earlier waiters need. Either may be beyond the limit.
	free, kept int
	// rivals are the waiters of other live controllers that have not been counted in kept yet, in order.
	rivals []database.Slot
	queued int
	// credit is [semaphore.SharedLock.Credit], less what has been taken over.
	credit map[string]int
}

func (p *planner) plan(sharing semaphore.Sharing, state database.State) (database.Change, semaphore.Loan) {
	p.queues, p.wanted, p.untouched = map[string]*queue{}, map[rowID]database.Slot{}, map[rowID]bool{}
	p.loan = semaphore.Loan{AsOf: sharing.AsOf, Limits: map[lock.Name]int{}, Held: map[lock.Name]int{}}
	for _, shared := range sharing.Locks {
		p.addLock(shared, state.Limits)
	}
	p.countRows(state.Slots, sharing.Undecided)
	for _, shared := range sharing.Locks {
		for _, holder := range shared.Holders {
			// A holder has its rows whatever the limit says: its pods are running.
			p.take(holder, holder.Claims[0])
		}
	}
	var waiters []waiter
	for _, candidate := range sharing.Candidates {
		waiters = append(waiters, p.consider(candidate)...)
	}
	// Last, so that of two workflows of one name, the one that holds has the first keys.
	for _, w := range waiters {
		p.addRows(w.Claimant, w.claim, false)
	}
	return p.change(state.Slots), p.loan
}

func (p *planner) queueOf(name lock.Name) *queue { return p.queues[p.fold(database.LockName(name))] }

func (p *planner) addLock(shared semaphore.SharedLock, limits map[string]int) {
	limit := shared.Limit
	if shared.Name.InDatabase() && !shared.Name.IsMutex() {
		var known bool
		if limit, known = limits[p.fold(database.LimitName(shared.Name))]; !known {
			limit = -1
		}
		p.loan.Limits[shared.Name] = limit
	}
	if q := p.queueOf(shared.Name); q != nil {
		q.free = min(q.free, limit)
		return
	}
	name := database.LockName(shared.Name)
	p.queues[p.fold(name)] = &queue{name: name, paused: shared.Paused, free: limit, credit: maps.Clone(shared.Credit)}
}

// countRows takes in the rows of other controllers, and those of this one that the ledger cannot speak for.
// In doubt a slot stays taken, and so does that of a silent controller: its pods may still run.
func (p *planner) countRows(rows []database.Slot, undecided []lock.Name) {
	inDoubt := map[string]bool{}
	for _, name := range undecided {
		inDoubt[p.fold(database.LockName(name))] = true
	}
	for _, row := range rows {
		id := p.idOf(row)
		q := p.queues[id.lock]
		namespace, _, _ := strings.Cut(row.Key, "/")
		if row.Own && row.Held && (inDoubt[id.lock] || !p.restored(namespace)) {
			p.untouched[id] = true
		}
		switch {
		case q == nil:
		case row.Held && (!row.Own || p.untouched[id]):
			q.free--
		case !row.Own && row.Active:
			q.rivals = append(q.rivals, row)
		}
	}
	for _, q := range p.queues {
		slices.SortFunc(q.rivals, func(a, b database.Slot) int {
			return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Created.Compare(b.Created))
		})
	}
}

type waiter struct {
	semaphore.Claimant

	claim lock.Claim
}

// consider grants a candidate, or returns the queues in which it waits. As in the ledger, a candidate that waits for
// one lock keeps its slots of the others, unless an earlier waiter is short of that lock too.
func (p *planner) consider(candidate semaphore.Claimant) (waits []waiter) {
	short, behind := false, false
	for _, claim := range candidate.Claims {
		q := p.queueOf(claim.Lock)
		// Of equals, ours goes first. Argo breaks ties by chance, so each could otherwise wait for the other.
		for len(q.rivals) > 0 && cmp.Or(cmp.Compare(candidate.Priority, q.rivals[0].Priority), q.rivals[0].Created.Compare(candidate.Created)) < 0 {
			q.rivals, q.kept = q.rivals[1:], q.kept+1
		}
		short, behind = short || q.lacks(candidate, claim), behind || q.kept > max(q.free, 0)
	}
	if !short {
		for _, claim := range candidate.Claims {
			q, uid := p.queueOf(claim.Lock), candidate.Workflow.UID
			if takenOver := min(q.credit[uid], claim.Weight); takenOver > 0 {
				q.credit[uid] -= takenOver
				claim.Weight -= takenOver
			}
			p.take(candidate, claim)
		}
		p.loan.Granted = append(p.loan.Granted, candidate)
		return nil
	}
	for _, claim := range candidate.Claims {
		q := p.queueOf(claim.Lock)
		if !q.lacks(candidate, claim) && (behind || candidate.Yields) {
			continue
		}
		if q.lacks(candidate, claim) && !slices.Contains(p.loan.Busy, claim.Lock) {
			p.loan.Busy = append(p.loan.Busy, claim.Lock)
		}
		if q.kept += claim.Weight; q.queued < maxQueued {
			q.queued += claim.Weight
			waits = append(waits, waiter{candidate, claim})
		}
	}
	return waits
}

func (q *queue) lacks(candidate semaphore.Claimant, claim lock.Claim) bool {
	return q.kept+claim.Weight > q.free+q.credit[candidate.Workflow.UID]
}

func (p *planner) take(holder semaphore.Claimant, claim lock.Claim) {
	p.queueOf(claim.Lock).free -= claim.Weight
	p.loan.Held[claim.Lock] += claim.Weight
	p.addRows(holder, claim, true)
}

// addRows adds a row for each slot. A deleted workflow whose pods still run shares its keys with a new one of its name.
func (p *planner) addRows(c semaphore.Claimant, claim lock.Claim, held bool) {
	row := database.Slot{Lock: p.queueOf(claim.Lock).name, Held: held, Priority: c.Priority, Created: c.Created}
	if row.Created.Before(unknownAge) {
		row.Created = unknownAge
	}
	for slot, left := 0, min(claim.Weight, lock.MaxSharedWeight); left > 0; slot++ {
		row.Key = database.SlotKey(c.Workflow.Namespace, c.Workflow.Name, c.Node, slot)
		id := p.idOf(row)
		if _, taken := p.wanted[id]; !taken && (held || !p.untouched[id]) {
			p.wanted[id] = row
			left--
		}
	}
}

func (p *planner) idOf(row database.Slot) rowID { return rowID{p.fold(row.Lock), row.Key} }

// change returns the difference between this controller's rows and the wanted ones.
func (p *planner) change(rows []database.Slot) (change database.Change) {
	for _, row := range rows {
		if !row.Own {
			continue
		}
		id := p.idOf(row)
		wanted, isWanted := p.wanted[id]
		same := isWanted && wanted.Held == row.Held && (row.Held || wanted.Priority == row.Priority && wanted.Created.Equal(row.Created))
		// A paused lock's waiters keep their places.
		if q := p.queues[id.lock]; same || p.untouched[id] || !isWanted && !row.Held && q != nil && q.paused {
			delete(p.wanted, id)
		} else {
			change.Delete = append(change.Delete, row)
		}
	}
	for _, row := range p.wanted {
		change.Insert = append(change.Insert, row)
	}
	slices.SortFunc(change.Insert, func(a, b database.Slot) int { return cmp.Or(cmp.Compare(a.Lock, b.Lock), cmp.Compare(a.Key, b.Key)) })
	return change
}
