package semaphore

import (
	"container/heap"
	"slices"
)

// earmark is the slots that a lock keeps for a front: a blocked waiter with no blocked waiter before it.
type earmark struct {
	front  *request
	weight int
	// short means that the lock has no room for it yet, so that nobody later may pass.
	short bool
}

// verdict is what one lock has for one waiter.
type verdict uint8

const (
	fits verdict = iota
	short
	behind
)

// decide hands out every slot and place that can be handed out.
func (l *Ledger) decide() {
	for again := true; again; {
		if l.open {
			l.serve()
		}
		drain(&l.call.edited, func(w *workflow) {
			w.edited = false
			l.repin(w)
			l.discardIfEmpty(w)
		})
		again = l.open && l.rescue()
	}
}

// touch notes that a lock may have something new for its waiters.
func (l *Ledger) touch(k *lock) {
	if !k.touched {
		k.touched = true
		l.call.touched = append(l.call.touched, k)
	}
}

// serve considers, in order of rank, each waiter whose situation changed. A waiter's fate depends only on
// those before it, so a grant is never made that a later step would regret.
func (l *Ledger) serve() {
	agenda := &l.call.agenda
	for {
		drain(&l.call.touched, func(k *lock) {
			k.touched = false
			l.nesting.classify(k)
			if r := l.candidate(k); r != nil {
				heap.Push(agenda, item{waiter: r, lock: k})
			}
		})
		for len(*agenda) > 0 && l.candidate((*agenda)[0].lock) != (*agenda)[0].waiter {
			heap.Pop(agenda)
		}
		atGate := l.admission.next()
		switch {
		case atGate != nil && (len(*agenda) == 0 || compareRank(atGate, (*agenda)[0].waiter) < 0):
			parked := atGate.batch.line.bundle
			parked.moveTo(parked.home())
			l.touch(parked.lock)
		case len(*agenda) > 0:
			next := heap.Pop(agenda).(item)
			l.touch(next.lock)
			l.consider(next.waiter.batch.line)
		default:
			return
		}
	}
}

// candidate returns the first waiter for which the lock has news.
func (l *Ledger) candidate(k *lock) *request {
	r := k.parked.head
	if r != nil && !l.mayLeave(k, r) {
		r = nil
	}
	return earlier(r, k.staleFront())
}

// mayLeave reports whether a lock no longer stops the first waiter that is parked on it.
func (l *Ledger) mayLeave(k *lock, r *request) bool {
	n := r.batch.line
	switch {
	case !k.isFair():
		return !k.closedTo(r)
	case !l.admission.admits(n.gate):
		// It keeps its turn for as long as that holds nobody up.
		return k.used+k.earmarked < k.slots()
	default:
		return k.hasSpare(r, n.weightOn(k))
	}
}

// consider grants the head of a line, or makes it a front, or parks the line where it must wait.
func (l *Ledger) consider(n *line) {
	if !l.admission.admits(n.gate) {
		n.bundle.moveTo(&n.gate.queue)
		return
	}
	wasFront := n.front != nil
	l.unseat(n)
	if !wasFront {
		if need, ok := n.takeTurns(); !ok {
			l.park(n, need)
			return
		}
	}
	blocked := false
	for i, need := range n.needs {
		switch need.lock.verdict(n.head, need.weight) {
		case behind:
			n.loseTurn(i)
			l.park(n, i)
			return
		case short:
			blocked = true
		}
	}
	if blocked {
		l.mark(n)
	} else {
		l.reserve(n.head)
	}
}

func (k *lock) verdict(r *request, weight int) verdict {
	switch {
	case k.closedTo(r):
		return behind
	case k.hasRoom(r, k.earmarked+weight) || k.hasRoom(r, k.earmarkedBefore(r)+weight):
		return fits
	default:
		return short
	}
}

// closedTo reports whether an earlier waiter is short of this lock.
func (k *lock) closedTo(r *request) bool {
	if k.shorts == 0 {
		return false
	}
	first := slices.IndexFunc(k.earmarks, func(e earmark) bool { return e.short })
	return compareRank(k.earmarks[first].front, r) < 0
}

func (k *lock) hasRoom(r *request, slots int) bool {
	return k.used-r.workflow.credit(k)+slots <= k.slots()
}

func (k *lock) earmarkedBefore(r *request) int {
	slots := 0
	for _, e := range k.earmarks[:k.earmarkIndex(r)] {
		slots += e.weight
	}
	return slots
}

func (k *lock) earmarkIndex(r *request) int {
	index, _ := slices.BinarySearchFunc(k.earmarks, r, func(e earmark, r *request) int { return compareRank(e.front, r) })
	return index
}

// staleFront returns the first front whose earmark no longer matches the lock.
func (k *lock) staleFront() *request {
	if k.shorts == 0 && k.used+k.earmarked <= k.slots() {
		return nil
	}
	slots, closed := 0, false
	for _, e := range k.earmarks {
		slots += e.weight
		if closed || e.short == k.hasRoom(e.front, slots) {
			return e.front
		}
		closed = e.short
	}
	return nil
}

// mark makes the head of a line a front.
func (l *Ledger) mark(n *line) {
	n.front = n.head
	for i, need := range n.needs {
		k := need.lock
		e := earmark{front: n.front, weight: need.weight, short: k.verdict(n.front, need.weight) == short}
		k.earmarks = slices.Insert(k.earmarks, k.earmarkIndex(n.front), e)
		l.countEarmark(n, i, e, 1)
	}
	l.admission.track(n, true)
	if b := n.front.batch; !b.notice.busy() {
		l.call.unnoticed = append(l.call.unnoticed, b)
	}
}

func (l *Ledger) unmark(n *line) {
	for i, need := range n.needs {
		k := need.lock
		index := k.earmarkIndex(n.front)
		l.countEarmark(n, i, k.earmarks[index], -1)
		k.earmarks = slices.Delete(k.earmarks, index, index+1)
	}
	l.admission.track(n, false)
	n.front = nil
}

func (l *Ledger) countEarmark(n *line, need int, e earmark, sign int) {
	k := n.needs[need].lock
	k.earmarked += sign * e.weight
	if e.short {
		k.shorts += sign
	}
	if share := n.shareOf(need); share != nil {
		share.add(sign * e.weight)
	}
	l.touch(k)
}

func (n *line) weightOn(k *lock) int { return weightOn(n.needs, k) }

func weightOn(needs []need, k *lock) int {
	return needs[slices.IndexFunc(needs, func(n need) bool { return n.lock == k })].weight
}

// item is a waiter to consider. It is void once the lock has another candidate.
type item struct {
	waiter *request
	lock   *lock
}

// agenda implements [heap.Interface].
type agenda []item

func (a agenda) Len() int           { return len(a) }
func (a agenda) Less(i, j int) bool { return compareRank(a[i].waiter, a[j].waiter) < 0 }
func (a agenda) Swap(i, j int)      { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(next any)     { *a = append(*a, next.(item)) }

func (a *agenda) Pop() any {
	last := len(*a) - 1
	next := (*a)[last]
	(*a)[last], *a = item{}, (*a)[:last]
	return next
}
