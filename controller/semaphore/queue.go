package semaphore

import (
	"cmp"
	"container/heap"
)

// compareRank is the one order of all waiters. Since every lock uses it, earmarks cannot form a cycle.
func compareRank(a, b *request) int {
	x, y := a.workflow, b.workflow
	switch {
	case x == y:
		return cmp.Compare(a.arrival, b.arrival)
	case x.Priority != y.Priority:
		return cmp.Compare(y.Priority, x.Priority)
	default:
		return compareAge(x, y)
	}
}

func compareAge(a, b *workflow) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.arrival, b.arrival))
}

// earlier returns the first of two waiters, either of which may be nil.
func earlier(a, b *request) *request {
	if a == nil || b != nil && compareRank(b, a) < 0 {
		return b
	}
	return a
}

// queue is a node in a tree of heaps. Each node knows the first waiter below it.
type queue struct {
	head     *request
	parent   *queue
	children branches
	// share is set on the queue of a share, which is ordered by its use and not by its head.
	share *share
	// position is 1 more than the index in the parent's heap. An empty queue is not in it, and has 0.
	position int
}

// moveTo puts the queue under another parent, or under none.
func (q *queue) moveTo(parent *queue) {
	if q.parent == parent {
		return
	}
	head := q.head
	q.setHead(nil)
	q.parent = parent
	q.setHead(head)
}

// setHead records a new first waiter, and carries that up the tree.
func (q *queue) setHead(head *request) {
	for q.head = head; q.parent != nil; q = q.parent {
		siblings := &q.parent.children
		switch {
		case q.head != nil && q.position > 0:
			heap.Fix(siblings, q.position-1)
		case q.head != nil:
			heap.Push(siblings, q)
		case q.position > 0:
			heap.Remove(siblings, q.position-1)
		}
		q.parent.head = nil
		if len(*siblings) > 0 {
			q.parent.head = (*siblings)[0].head
		}
	}
}

// branches implements [heap.Interface].
type branches []*queue

func (b branches) Len() int { return len(b) }

func (b branches) Less(i, j int) bool {
	if b[i].share != nil && b[j].share != nil {
		return b[i].share.before(b[j].share)
	}
	return compareRank(b[i].head, b[j].head) < 0
}

func (b branches) Swap(i, j int) {
	b[i], b[j] = b[j], b[i]
	b[i].position, b[j].position = i+1, j+1
}

func (b *branches) Push(item any) {
	q := item.(*queue)
	*b = append(*b, q)
	q.position = len(*b)
}

func (b *branches) Pop() any {
	last := len(*b) - 1
	q := (*b)[last]
	(*b)[last], *b = nil, (*b)[:last]
	q.position = 0
	return q
}
