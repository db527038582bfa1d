package semaphore

import (
	"maps"
	"slices"
)

// Replace has a waiter displace the waiters of older workflows in its namespace that need any of its locks,
// now and for as long as it waits. With holders, it also returns the older workflows of its namespace that
// must be stopped to make room, oldest first and no more than it takes. Calling it again changes nothing.
func (l *Ledger) Replace(uid, node string, holders bool) (stop []Ref, effects Effects) {
	r := l.find(uid, node)
	if r == nil || r.state != waiting {
		return nil, Effects{}
	}
	b := r.batch
	for _, n := range b.needs {
		if _, done := n.lock.replacers[b]; done {
			continue
		}
		n.lock.replacers.add(b)
		for _, other := range n.lock.batches() {
			if supersedes(b.workflow, other.workflow) {
				l.waiters.displace(other, b.workflow)
			}
		}
	}
	effects = l.finish()
	if holders && r.state == waiting && b.class.obstacle.lock == nil {
		stop = holdersToStop(b)
	}
	return stop, effects
}

func holdersToStop(b *batch) []Ref {
	var victims []*workflow
	for _, n := range b.needs {
		excess := n.weight - n.lock.slots()
		slots := map[*workflow]int{}
		for r := range n.lock.holders {
			if r.granted() && !slices.Contains(victims, r.workflow) {
				slots[r.workflow] += weightOn(r.needs, n.lock)
				excess += weightOn(r.needs, n.lock)
			}
		}
		for _, w := range slices.SortedFunc(maps.Keys(slots), compareAge) {
			if excess > 0 && supersedes(b.workflow, w) {
				victims = append(victims, w)
				excess -= slots[w]
			}
		}
	}
	var stop []Ref
	for _, w := range victims {
		stop = append(stop, w.ref())
	}
	return stop
}
