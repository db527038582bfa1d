package semaphore

import (
	"maps"
	"slices"
	"time"
)

const (
	// maxExpected is how many waiters of a lock are told when its rate will let them start. Each such message is
	// a write, and is written again when the queue ahead changes, so the number must not grow with the queue.
	maxExpected = 20
	// maxForecastClasses is the most classes that are searched for those waiters.
	maxForecastClasses = 64
	// tolerance is the shortest wait, and the least delay, that is worth a write.
	tolerance = time.Second
)

// forecast returns the earliest time at which the rate allows each waiter, if they are served in that order.
// It is zero for one that is heavier than the rate.
func (k *lock) forecast(waiters []*request, now time.Time) []time.Time {
	w, rate := k.window, k.limit.rate
	past, future := w.grants, []Grant{{At: now, Slots: k.reserved}}
	room, at := rate.Slots-w.counted-k.reserved, now
	if w.fullUntil.After(at) {
		at = w.fullUntil
	}
	times := make([]time.Time, len(waiters))
	for i, r := range waiters {
		weight := weightOn(r.batch.needs, k)
		if weight > rate.Slots {
			continue
		}
		for room < weight {
			if len(past) == 0 {
				past, future = future, nil
			}
			if expiry := past[0].At.Add(rate.Window); expiry.After(at) {
				at = expiry
			}
			room, past = room+past[0].Slots, past[1:]
		}
		times[i], room, future = at, room-weight, append(future, Grant{At: at, Slots: weight})
	}
	return times
}

// tellExpectedStarts updates when the first waiters of each changed lock expect to start, and wakes those for
// whom that makes a difference.
func (s *scheduler) tellExpectedStarts() {
	if len(s.changes.staleForecasts) == 0 {
		return
	}
	before := map[*request]Standing{}
	drain(&s.changes.staleForecasts, func(k *lock) {
		next := s.expectedStarts(k)
		for _, told := range [...]map[*request]time.Time{k.expected, next} {
			for r := range told {
				if _, noted := before[r]; !noted && r.batch != nil {
					before[r] = r.standing()
				}
			}
		}
		k.expected, k.forecastStale = next, false
	})
	for _, r := range slices.SortedFunc(maps.Keys(before), compareRank) {
		if r.standing() != before[r] {
			s.changes.wake(r.workflow)
		}
	}
}

// expectedStarts tells nobody anything new while the first waiter lacks slots and not rate: the times would then
// slip with every call.
func (s *scheduler) expectedStarts(k *lock) map[*request]time.Time {
	if k.limit.rate.Slots == 0 {
		return nil
	}
	now, waiters := s.rates.now, s.nextWaiters(k)
	times := k.forecast(waiters, now)
	rateBinds := len(times) > 0 && times[0].After(now)
	expected := map[*request]time.Time{}
	for i, r := range waiters {
		at := times[i].UTC().Truncate(time.Second)
		told, wasTold := k.expected[r]
		switch slip := at.Sub(told); {
		case !times[i].After(now):
		case wasTold && slip >= 0 && (slip <= tolerance || !rateBinds && told.After(now)):
			expected[r] = told
		case rateBinds && times[i].Sub(now) > tolerance:
			expected[r] = at
		}
	}
	return expected
}

// nextWaiters returns the first waiters of a lock that nothing else keeps out of its queue.
func (s *scheduler) nextWaiters(k *lock) []*request {
	classes := k.classes
	if len(classes) > maxForecastClasses {
		classes = nil
		for _, e := range k.earmarks[:min(len(k.earmarks), maxExpected)] {
			classes.add(e.nominee.batch.class)
		}
		if k.parked.head != nil {
			classes.add(k.parked.head.batch.class)
		}
	}
	var waiters []*request
	for c := range classes {
		if (c.nominee != nil || c.bucket != nil && c.bucket.lock == k) && s.quotas.admits(c.quota) {
			waiters = c.appendFirst(waiters, maxExpected)
		}
	}
	k.sortAsServed(waiters)
	return waiters[:min(len(waiters), maxExpected)]
}

// appendFirst adds at least the first count waiters of a class. It walks only the top of the heap of batches.
func (c *class) appendFirst(waiters []*request, count int) []*request {
	byRank := func(i, j int) int { return compareRank(c.children[i].head, c.children[j].head) }
	for frontier, taken := []int{0}, 0; len(frontier) > 0 && taken < count; taken++ {
		index := slices.MinFunc(frontier, byRank)
		frontier = slices.DeleteFunc(frontier, func(other int) bool { return other == index })
		for child := 2*index + 1; child <= 2*index+2 && child < len(c.children); child++ {
			frontier = append(frontier, child)
		}
		for r, left := c.children[index].head, count; r != nil && left > 0; r, left = r.next, left-1 {
			waiters = append(waiters, r)
		}
	}
	return waiters
}
