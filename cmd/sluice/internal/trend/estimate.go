package trend

import (
	"cmp"
	"slices"
	"time"

	"sluice.dev/sluice/cmd/sluice/internal/lockview"
)

// release is slots that are expected to come free.
type release struct {
	at    time.Time
	slots int
}

// Starts estimates when each of a lock's first waiters will start, if every hold lasts the typical time. A time is
// zero where there is nothing to go by, as for a waiter that something else stops.
func (t Trend) Starts(l *lockview.Lock, waiters int, now time.Time) []time.Time {
	starts := make([]time.Time, min(waiters, len(l.Waiters)))
	if l.Limit == nil {
		return starts
	}
	var held []release
	for _, holder := range l.Holders {
		// One that is overdue is given as long again, and one of unknown age the whole time.
		if !holder.Silent {
			held = append(held, release{now.Add(cmp.Or(holder.Since, now).Add(t.TypicalHold).Sub(now).Abs()), holder.Slots})
		}
	}
	slices.SortFunc(held, func(a, b release) int { return a.at.Compare(b.at) })

	// Both lists stay in order of time, since waiters start in order and all hold alike.
	var granted []release
	free, at := *l.Limit-l.Used, now
	for i, waiter := range l.Waiters[:len(starts)] {
		if !movesWithTheQueue(l, waiter) {
			continue
		}
		for free < waiter.Slots && t.TypicalHold > 0 && len(held)+len(granted) > 0 {
			next := &granted
			if len(granted) == 0 || len(held) > 0 && held[0].at.Before(granted[0].at) {
				next = &held
			}
			free, at, *next = free+(*next)[0].slots, later(at, (*next)[0].at), (*next)[1:]
		}
		if free < waiter.Slots {
			break
		}
		at, free = later(at, waiter.NotBefore), free-waiter.Slots
		starts[i], granted = at, append(granted, release{at.Add(t.TypicalHold), waiter.Slots})
	}
	return starts
}

func movesWithTheQueue(l *lockview.Lock, waiter lockview.Waiter) bool {
	timed := waiter.Reason == lockview.ReasonBusy || waiter.Reason == lockview.ReasonStarting || !waiter.NotBefore.IsZero()
	return timed && !waiter.Deadlock && cmp.Or(waiter.BlockedBy(), l.Name) == l.Name
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
