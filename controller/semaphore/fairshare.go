package semaphore

import (
	"slices"
	"strconv"
	"strings"
)

// share is one group's part of a fair semaphore.
type share struct {
	queue

	group string
	// used counts the group's granted and earmarked slots.
	used int
	// served is when the group last came, took or gave back a slot. It makes equal groups take turns.
	served uint64
	lines  int
}

func (s *share) before(other *share) bool {
	if s.used != other.used {
		return s.used < other.used
	}
	return s.served < other.served
}

func (s *share) add(slots int) {
	s.used += slots
	s.setHead(s.head)
}

// turn is a line's standing with one lock. The share is nil if that lock is not fair.
type turn struct {
	share *share
	won   bool
}

func (k *lock) isFair() bool { return k.fair != FairShare{} }

func (l *Ledger) share(k *lock, w *Workflow) *share {
	group := k.fair.Group(w)
	s := k.shares[group]
	if s == nil {
		s = &share{group: group, served: l.tick()}
		s.share, s.parent = s, &k.parked
		if k.shares == nil {
			k.shares = map[string]*share{}
		}
		k.shares[group] = s
	}
	return s
}

func (k *lock) discardShare(s *share) {
	if s.used == 0 && s.lines == 0 {
		delete(k.shares, s.group)
	}
}

// charge counts granted slots to a workflow's share of a lock.
func (l *Ledger) charge(k *lock, w *Workflow, slots int) {
	l.touch(k)
	if k.isFair() {
		s := l.share(k, w)
		s.served = l.tick()
		s.add(slots)
		k.discardShare(s)
	}
}

func (l *Ledger) setFairShare(k *lock, fair FairShare) {
	batches := k.batches()
	slices.SortFunc(batches, func(a, b *batch) int { return compareRank(a.head, b.head) })
	l.reline(batches, func() {
		k.fair, k.shares = fair, nil
		for _, b := range batches {
			if k.isFair() {
				l.share(k, &b.workflow.Workflow)
			}
		}
		for _, r := range k.sortedHolders() {
			if r.granted() {
				l.charge(k, &r.workflow.Workflow, weightOn(r.needs, k))
			}
		}
	})
}

// groupsKey is equal for workflows that draw on the same shares of these locks.
func groupsKey(needs []need, w *workflow) string {
	var parts []string
	for _, n := range needs {
		if n.lock.isFair() {
			parts = append(parts, string(n.lock.name)+strconv.Quote(n.lock.fair.Group(&w.Workflow)))
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, "")
}

func (l *Ledger) newTurns(needs []need, w *workflow) []turn {
	var turns []turn
	for i, n := range needs {
		if !n.lock.isFair() {
			continue
		}
		if turns == nil {
			turns = make([]turn, len(needs))
		}
		turns[i].share = l.share(n.lock, &w.Workflow)
		turns[i].share.lines++
	}
	return turns
}

func (n *line) dropTurns() {
	for i, t := range n.turns {
		if t.share != nil {
			t.share.lines--
			n.needs[i].lock.discardShare(t.share)
		}
	}
}

func (n *line) shareOf(need int) *share {
	if n.turns == nil {
		return nil
	}
	return n.turns[need].share
}

// takeTurns has the head win its turn at each fair lock, or returns the need at which it must wait for one.
// A turn once won is kept, since two busy locks may never offer theirs at the same moment.
func (n *line) takeTurns() (need int, ok bool) {
	for i := range n.turns {
		if t := &n.turns[i]; t.share != nil && !t.won {
			if t.won = n.hasTurn(i, n.head); !t.won {
				return i, false
			}
		}
	}
	return 0, true
}

func (n *line) hasTurn(need int, r *request) bool {
	k, own := n.needs[need].lock, n.turns[need].share
	if rival := k.parked.head; rival != nil {
		theirs := rival.batch.line.bundle.bundleKey.share
		if theirs.before(own) || theirs == own && compareRank(rival, r) < 0 {
			return false
		}
	}
	return k.hasSpare(r, n.needs[need].weight)
}

// hasSpare reports whether a lock has slots that are nobody's earmark.
func (k *lock) hasSpare(r *request, weight int) bool {
	return k.shorts == 0 && k.hasRoom(r, k.earmarked+weight)
}

// loseTurn is for a head that is parked behind another waiter after all.
func (n *line) loseTurn(need int) {
	if n.shareOf(need) == nil {
		n.forgetTurns()
	} else {
		n.turns[need].won = false
	}
}

func (n *line) forgetTurns() {
	for i := range n.turns {
		n.turns[i].won = false
	}
}
