package semaphore

import (
	"cmp"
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
	served  uint64
	classes int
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

// turn is a class's standing with one lock. The share is nil if that lock is not fair.
type turn struct {
	share *share
	won   bool
}

func (k *lock) isFair() bool { return k.fair != FairShare{} }

func (lt *lockTable) share(k *lock, w *Workflow) *share {
	group := k.fair.Group(w)
	s := k.shares[group]
	if s == nil {
		s = &share{group: group, served: lt.changes.tick()}
		s.share, s.parent = s, &k.parked
		if k.shares == nil {
			k.shares = map[string]*share{}
		}
		k.shares[group] = s
	}
	return s
}

func (k *lock) discardShare(s *share) {
	if s.used == 0 && s.classes == 0 {
		delete(k.shares, s.group)
	}
}

// charge counts granted slots to a workflow's share of a lock.
func (lt *lockTable) charge(k *lock, w *Workflow, slots int) {
	lt.changes.touch(k)
	if k.isFair() {
		s := lt.share(k, w)
		s.served = lt.changes.tick()
		s.add(slots)
		k.discardShare(s)
	}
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

func (lt *lockTable) newTurns(needs []need, w *workflow) []turn {
	var turns []turn
	for i, n := range needs {
		if !n.lock.isFair() {
			continue
		}
		if turns == nil {
			turns = make([]turn, len(needs))
		}
		turns[i].share = lt.share(n.lock, &w.Workflow)
		turns[i].share.classes++
	}
	return turns
}

func (c *class) dropTurns() {
	for i, t := range c.turns {
		if t.share != nil {
			t.share.classes--
			c.needs[i].lock.discardShare(t.share)
		}
	}
}

func (c *class) shareOf(need int) *share {
	if c.turns == nil {
		return nil
	}
	return c.turns[need].share
}

// takeTurns has the head win its turn at each fair lock, or returns the need at which it must wait for one.
// A turn once won is kept, since two busy locks may never offer theirs at the same moment.
func (c *class) takeTurns() (need int, ok bool) {
	for i := range c.turns {
		if t := &c.turns[i]; t.share != nil && !t.won {
			if t.won = c.hasTurn(i, c.head); !t.won {
				return i, false
			}
		}
	}
	return 0, true
}

func (c *class) hasTurn(need int, r *request) bool {
	k, own := c.needs[need].lock, c.turns[need].share
	if rival := k.parked.head; rival != nil {
		theirs := rival.batch.class.bucket.bucketKey.share
		if theirs.before(own) || theirs == own && compareRank(rival, r) < 0 {
			return false
		}
	}
	return k.hasSpare(r, c.needs[need].weight)
}

// hasSpare reports whether a lock has slots that are nobody's earmark.
func (k *lock) hasSpare(r *request, weight int) bool {
	return k.shorts == 0 && k.hasRoom(r, k.earmarked+weight)
}

// loseTurn is for a head that is parked behind another waiter after all.
func (c *class) loseTurn(need int) {
	if c.shareOf(need) == nil {
		c.forgetTurns()
	} else {
		c.turns[need].won = false
	}
}

func (c *class) forgetTurns() {
	for i := range c.turns {
		c.turns[i].won = false
	}
}

// sortAsServed puts waiters in the order in which the lock serves them.
func (k *lock) sortAsServed(waiters []*request) {
	slices.SortFunc(waiters, compareRank)
	if k.isFair() {
		k.interleave(waiters)
	}
}

// interleave orders ranked waiters as the shares would take turns if each kept what it got.
func (k *lock) interleave(ranked []*request) {
	type position struct {
		used   int
		served uint64
	}
	positions := make(map[*request]position, len(ranked))
	taken := map[*share]int{}
	for _, r := range ranked {
		s := k.shares[k.fair.Group(&r.workflow.Workflow)]
		if r.batch.class.nominee == r {
			positions[r] = position{used: -1}
			continue
		}
		positions[r] = position{used: s.used + taken[s], served: s.served}
		taken[s] += weightOn(r.batch.needs, k)
	}
	slices.SortStableFunc(ranked, func(a, b *request) int {
		return cmp.Or(positions[a].used-positions[b].used, cmp.Compare(positions[a].served, positions[b].served))
	})
}
