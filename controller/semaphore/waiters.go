package semaphore

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// waiters keeps the tree of queues that the package's comment describes.
type waiters struct {
	batches map[batchKey]*batch
	classes map[classKey]*class
	buckets map[bucketKey]*bucket

	changes *changes
	locks   *lockTable
	quotas  *quotas
}

func newWaiters(changes *changes, locks *lockTable, quotas *quotas) *waiters {
	return &waiters{
		batches: map[batchKey]*batch{}, classes: map[classKey]*class{}, buckets: map[bucketKey]*bucket{},
		changes: changes, locks: locks, quotas: quotas,
	}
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

	tail *request
	// behind is the sum of the requests' Behind.
	count, behind int
	// index is its position in the workflow's batches.
	index    int
	needs    []need
	class    *class
	cause    cause
	deadlock string
}

type classKey struct {
	claims string
	groups string
	// quota is nil for workflows that are admitted.
	quota *quota
}

// class is the batches that every decision treats alike, so that only its first waiter need be looked at. It is in
// one of three states: parked in a bucket; nominated; or in no queue, because of an obstacle that no release can lift.
type class struct {
	classKey
	queue

	needs []need
	// turns has an entry for each need if any of the locks is fair.
	turns    []turn
	bucket   *bucket
	nominee  *request
	obstacle cause
}

type bucketKey struct {
	lock  *lock
	share *share
	quota *quota
}

// bucket is the classes parked on a lock that have the same share and quota.
type bucket struct {
	bucketKey
	queue

	classes int
}

func (ws *waiters) enqueue(r *request) {
	w := r.workflow
	key := batchKey{workflow: w, claims: claimsKey(r.Claims), parent: r.Parent, own: r.Node == ""}
	b := ws.batches[key]
	if b == nil {
		b = &batch{batchKey: key, index: len(w.batches), needs: ws.locks.needs(r.Claims)}
		ws.batches[key] = b
		w.batches = append(w.batches, b)
		ws.locks.use(b.needs, 1)
		ws.changes.edit(w)
		ws.changes.staleCauses = append(ws.changes.staleCauses, b)
	}
	r.state, r.batch = waiting, b
	b.link(r)
	ws.moved(b)
	if b.class == nil {
		ws.joinClass(b)
		ws.yieldToReplacers(b)
	} else if b.class.head == r {
		ws.headChanged(b.class)
	}
}

func (ws *waiters) dequeue(r *request) {
	b, c := r.batch, r.batch.class
	wasHead := c.head == r
	b.unlink(r)
	ws.moved(b)
	r.batch = nil
	if b.head == nil {
		ws.discardBatch(b)
	}
	if wasHead && c.head != nil {
		ws.headChanged(c)
	}
}

// moved notes a change in the queues of a batch's locks.
func (ws *waiters) moved(b *batch) {
	for _, n := range b.needs {
		ws.changes.queueMoved(n.lock)
	}
}

func (ws *waiters) discardBatch(b *batch) {
	ws.leaveClass(b)
	w, last := b.workflow, len(b.workflow.batches)-1
	w.batches[b.index] = w.batches[last]
	w.batches[b.index].index = b.index
	w.batches = slices.Delete(w.batches, last, last+1)
	delete(ws.batches, b.batchKey)
	for _, n := range b.needs {
		delete(n.lock.replacers, b)
	}
	ws.locks.use(b.needs, -1)
	ws.changes.edit(w)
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
	b.count, b.behind = b.count+1, b.behind+r.Behind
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
	b.count, b.behind = b.count-1, b.behind-r.Behind
	if r.previous != nil {
		r.previous.next = r.next
	} else {
		b.setHead(r.next)
	}
	r.previous, r.next = nil, nil
}

// joinClass puts a batch into the class of its claims, shares and quota.
func (ws *waiters) joinClass(b *batch) {
	w := b.workflow
	key := classKey{claims: b.claims, groups: groupsKey(b.needs, w)}
	if w.admission == notAdmitted {
		key.quota = w.quota
	}
	c := ws.classes[key]
	if c == nil {
		c = &class{classKey: key, needs: b.needs, turns: ws.locks.newTurns(b.needs, w), obstacle: obstacleTo(b.needs)}
		ws.classes[key] = c
		for _, need := range c.needs {
			need.lock.classes.add(c)
		}
	}
	b.class = c
	ws.moved(b)
	b.moveTo(&c.queue)
	if c.head == b.head {
		ws.headChanged(c)
	}
}

func (ws *waiters) leaveClass(b *batch) {
	c, head := b.class, b.class.head
	b.moveTo(nil)
	b.class = nil
	if c.head != nil {
		if c.head != head {
			ws.headChanged(c)
		}
		return
	}
	ws.unpark(c)
	delete(ws.classes, c.classKey)
	for _, need := range c.needs {
		delete(need.lock.classes, c)
	}
	c.dropTurns()
}

// reclassify moves batches to the classes that they belong in after a change.
func (ws *waiters) reclassify(batches []*batch, change func()) {
	for _, b := range batches {
		ws.leaveClass(b)
	}
	change()
	for _, b := range batches {
		ws.joinClass(b)
	}
}

// supersedes reports whether one workflow may replace another.
func supersedes(newer, older *workflow) bool {
	return newer.Namespace == older.Namespace && compareAge(older, newer) < 0
}

// displace takes all waiters of a batch out of the queue, in favour of a newer workflow.
func (ws *waiters) displace(b *batch, by *workflow) {
	for b.head != nil {
		r := b.tail
		ws.dequeue(r)
		r.state, r.replacedBy = replaced, by
	}
	ws.changes.wake(b.workflow)
}

// yieldToReplacers displaces a batch that comes after a newer workflow's has begun to wait.
func (ws *waiters) yieldToReplacers(b *batch) {
	var newest *workflow
	for _, n := range b.needs {
		for other := range n.lock.replacers {
			if supersedes(other.workflow, b.workflow) && (newest == nil || compareAge(newest, other.workflow) < 0) {
				newest = other.workflow
			}
		}
	}
	if newest != nil {
		ws.displace(b, newest)
	}
}

func (c *class) batches() iter.Seq[*batch] {
	return func(yield func(*batch) bool) {
		for _, child := range c.children {
			if !yield(child.head.batch) {
				return
			}
		}
	}
}

func (k *lock) batches() []*batch {
	var all []*batch
	for c := range k.classes {
		all = slices.AppendSeq(all, c.batches())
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
