package semaphore

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

type state uint8

const (
	waiting state = iota
	// replaced is a waiter that has left the queue for a newer one.
	replaced
	// reserved is a grant that is not stored yet.
	reserved
	held
	// releasing is a holding whose end is not stored yet.
	releasing
)

type requestKey struct {
	workflow *workflow
	node     string
}

type request struct {
	Request

	workflow *workflow
	arrival  uint64
	// batch, previous and next are set while it waits.
	batch          *batch
	previous, next *request
	// grant is set while it has slots.
	*grant
	replacedBy *workflow
	// listed is the last proposal that named it.
	listed uint32
	state  state
}

func (r *request) granted() bool { return r.state == reserved || r.state == held }

// waiters indexes the branches of the tree that the package's comment describes.
type waiters struct {
	batches map[batchKey]*batch
	lines   map[lineKey]*line
	bundles map[bundleKey]*bundle
}

func newWaiters() waiters {
	return waiters{batches: map[batchKey]*batch{}, lines: map[lineKey]*line{}, bundles: map[bundleKey]*bundle{}}
}

type batchKey struct {
	workflow *workflow
	claims   string
	parent   string
	// own is for the workflow's own request, which is inside nothing.
	own bool
}

// batch is the requests of one workflow that wait for the same, as a list that starts at head.
type batch struct {
	batchKey
	queue

	tail  *request
	count int
	// index is its position in the workflow's batches.
	index    int
	needs    []need
	line     *line
	notice   notice
	deadlock string
}

type lineKey struct {
	claims string
	groups string
	// gate is nil for workflows that have a place.
	gate *gate
}

// line is the batches that every decision treats alike. It is parked in a bundle, or its head is a front,
// or it has an obstacle and is in no queue.
type line struct {
	lineKey
	queue

	needs []need
	// turns has an entry for each need if any of the locks is fair.
	turns    []turn
	bundle   *bundle
	front    *request
	obstacle notice
}

type bundleKey struct {
	lock  *lock
	share *share
	gate  *gate
}

// bundle is the lines parked on a lock that have the same share and gate.
type bundle struct {
	bundleKey
	queue

	lines int
}

func (l *Ledger) enqueue(r *request) {
	w := r.workflow
	key := batchKey{workflow: w, claims: claimsKey(r.Claims), parent: r.Parent, own: r.Node == ""}
	b := l.waiters.batches[key]
	if b == nil {
		b = &batch{batchKey: key, index: len(w.batches), needs: l.needs(r.Claims)}
		l.waiters.batches[key] = b
		w.batches = append(w.batches, b)
		l.use(b.needs, 1)
		l.edit(w)
		l.call.unnoticed = append(l.call.unnoticed, b)
	}
	r.state, r.batch = waiting, b
	b.link(r)
	if b.line == nil {
		l.joinLine(b)
		l.yieldToReplacers(b)
	} else if b.line.head == r {
		l.headChanged(b.line)
	}
}

func (l *Ledger) dequeue(r *request) {
	b, n := r.batch, r.batch.line
	wasHead := n.head == r
	b.unlink(r)
	r.batch = nil
	if b.head == nil {
		l.discardBatch(b)
	}
	if wasHead && n.head != nil {
		l.headChanged(n)
	}
}

func (l *Ledger) discardBatch(b *batch) {
	l.leaveLine(b)
	w, last := b.workflow, len(b.workflow.batches)-1
	w.batches[b.index] = w.batches[last]
	w.batches[b.index].index = b.index
	w.batches = slices.Delete(w.batches, last, last+1)
	delete(l.waiters.batches, b.batchKey)
	for _, n := range b.needs {
		delete(n.lock.replacers, b)
	}
	l.use(b.needs, -1)
	l.edit(w)
}

// link adds a request in order of arrival. Only one whose grant was taken back goes before the end.
func (b *batch) link(r *request) {
	r.previous, r.next = b.tail, nil
	if b.tail != nil && r.arrival < b.tail.arrival {
		for r.next = b.head; r.next.arrival < r.arrival; {
			r.next = r.next.next
		}
		r.previous, r.next.previous = r.next.previous, r
	} else {
		b.tail = r
	}
	b.count++
	if r.previous != nil {
		r.previous.next = r
	} else {
		b.setHead(r)
	}
}

func (b *batch) unlink(r *request) {
	if r.next != nil {
		r.next.previous = r.previous
	} else {
		b.tail = r.previous
	}
	b.count--
	if r.previous != nil {
		r.previous.next = r.next
	} else {
		b.setHead(r.next)
	}
	r.previous, r.next = nil, nil
}

func (l *Ledger) joinLine(b *batch) {
	w := b.workflow
	key := lineKey{claims: b.claims, groups: groupsKey(b.needs, w)}
	if w.place == placeNone {
		key.gate = w.gate
	}
	n := l.waiters.lines[key]
	if n == nil {
		n = &line{lineKey: key, needs: b.needs, turns: l.newTurns(b.needs, w), obstacle: obstacleTo(b.needs)}
		l.waiters.lines[key] = n
		for _, need := range n.needs {
			need.lock.lines.add(n)
		}
	}
	b.line = n
	b.moveTo(&n.queue)
	if n.head == b.head {
		l.headChanged(n)
	}
}

func (l *Ledger) leaveLine(b *batch) {
	n, head := b.line, b.line.head
	b.moveTo(nil)
	b.line = nil
	if n.head != nil {
		if n.head != head {
			l.headChanged(n)
		}
		return
	}
	l.unseat(n)
	delete(l.waiters.lines, n.lineKey)
	for _, need := range n.needs {
		delete(need.lock.lines, n)
	}
	n.dropTurns()
}

// reline moves batches to the lines that they belong in after a change.
func (l *Ledger) reline(batches []*batch, change func()) {
	for _, b := range batches {
		l.leaveLine(b)
	}
	change()
	for _, b := range batches {
		l.joinLine(b)
	}
}

func (l *Ledger) headChanged(n *line) {
	if n.bundle == nil {
		l.reseat(n)
		return
	}
	n.forgetTurns()
	l.touch(n.bundle.lock)
}

// reseat has a line considered afresh.
func (l *Ledger) reseat(n *line) {
	l.unseat(n)
	n.forgetTurns()
	if n.obstacle.lock == nil {
		l.park(n, 0)
	}
}

// park makes a line wait on the lock of one of its needs.
func (l *Ledger) park(n *line, need int) {
	key := bundleKey{lock: n.needs[need].lock, share: n.shareOf(need), gate: n.gate}
	parked := l.waiters.bundles[key]
	if parked == nil {
		parked = &bundle{bundleKey: key}
		l.waiters.bundles[key] = parked
		parked.moveTo(parked.home())
	}
	parked.lines++
	n.bundle = parked
	n.moveTo(&parked.queue)
	l.touch(key.lock)
}

// unseat takes a line out of its bundle, or takes back its earmarks.
func (l *Ledger) unseat(n *line) {
	if n.front != nil {
		l.unmark(n)
	}
	parked := n.bundle
	if parked == nil {
		return
	}
	n.moveTo(nil)
	n.bundle = nil
	if parked.lines--; parked.lines == 0 {
		delete(l.waiters.bundles, parked.bundleKey)
	}
	l.touch(parked.lock)
}

// home is where a bundle waits while its gate is open.
func (b *bundle) home() *queue {
	if share := b.bundleKey.share; share != nil {
		return &share.queue
	}
	return &b.lock.parked
}

func (n *line) batches() iter.Seq[*batch] {
	return func(yield func(*batch) bool) {
		for _, child := range n.children {
			if !yield(child.head.batch) {
				return
			}
		}
	}
}

func (k *lock) batches() []*batch {
	var all []*batch
	for n := range k.lines {
		all = slices.AppendSeq(all, n.batches())
	}
	return all
}

// claimsKey is equal for lists that ask for the same.
func claimsKey(claims []Claim) string {
	if len(claims) == 1 && claims[0].Weight == 1 && !claims[0].Optional {
		return string(claims[0].Lock)
	}
	parts := make([]string, len(claims))
	for i, claim := range claims {
		parts[i] = fmt.Sprintf("%q %d %t", claim.Lock, claim.Weight, claim.Optional)
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}
