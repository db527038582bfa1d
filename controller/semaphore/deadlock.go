package semaphore

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxNamedLocks keeps the report of a large deadlock readable.
const maxNamedLocks = 10

// stuckHolders is the holdings that can never end, and the slots that they take of each lock.
type stuckHolders struct {
	holdings set[*request]
	slots    map[*lock]int
}

// findDeadlocks marks the waiters inside a holding that no order of events can serve under today's limits.
func (ns *nesting) findDeadlocks() {
	if !ns.changed || len(ns.contended)+len(ns.dead) == 0 {
		return
	}
	ns.changed = false
	stuck := findStuck(ns.contended)
	var dead set[*batch]
	for k, slots := range stuck.slots {
		if slots == 0 {
			continue
		}
		names := stuck.describe(k)
		for b := range k.inner {
			if stuck.blocker(b) == k {
				dead.add(b)
				ns.setDeadlock(b, names)
			}
		}
	}
	for b := range ns.dead {
		if _, still := dead[b]; !still && b.head != nil {
			ns.setDeadlock(b, "")
		}
	}
	ns.dead = dead
}

func (ns *nesting) setDeadlock(b *batch, names string) {
	if b.deadlock != names {
		b.deadlock = names
		ns.changes.wake(b.workflow)
	}
}

// findStuck supposes that every blocked holding lasts for ever, then lets go of those whose waiters could
// all be served even so, until none is left to let go of.
func findStuck(contended set[*lock]) stuckHolders {
	stuck := stuckHolders{slots: make(map[*lock]int, len(contended))}
	for k := range contended {
		stuck.slots[k] = k.blockedSlots
		for holding := range k.blockedHolders {
			stuck.holdings.add(holding)
		}
	}
	for progress := true; progress; {
		progress = false
		for holding := range stuck.holdings {
			if slices.ContainsFunc(holding.workflow.nestedWaiters[holding], func(b *batch) bool { return stuck.blocker(b) != nil }) {
				continue
			}
			progress = true
			delete(stuck.holdings, holding)
			for _, n := range holding.needs {
				if stuck.slots[n.lock] > 0 {
					stuck.slots[n.lock] -= n.weight
				}
			}
		}
	}
	return stuck
}

// blocker returns the first lock of which the stuck holders leave a batch too little. A limit that is
// closed, broken or too low by itself is another kind of wait, with a message of its own.
func (sh stuckHolders) blocker(b *batch) *lock {
	var first *lock
	for _, n := range b.needs {
		k := n.lock
		if n.weight <= k.slots() && sh.slots[k]+n.weight > k.slots() && (first == nil || k.name < first.name) {
			first = k
		}
	}
	return first
}

// describe names a deadlocked lock and those that its holders wait for in turn.
func (sh stuckHolders) describe(start *lock) string {
	seen := set[Name]{start.name: {}}
	for todo := []*lock{start}; len(todo) > 0; todo = todo[1:] {
		for holding := range todo[0].blockedHolders {
			for _, b := range holding.workflow.nestedWaiters[holding] {
				k := sh.blocker(b)
				if k == nil {
					continue
				}
				if _, visited := seen[k.name]; !visited {
					seen.add(k.name)
					todo = append(todo, k)
				}
			}
		}
	}
	var names []string
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		names = append(names, string(name))
	}
	if extra := len(names) - maxNamedLocks; extra > 0 {
		names = append(names[:maxNamedLocks], fmt.Sprintf("and %d more", extra))
	}
	return strings.Join(names, ", ")
}
