package semaphore

import (
	"slices"
	"time"
)

// maxSavedGrants bounds the record of one lock. Beyond it, neighbouring grants are saved as one, at the later time.
const maxSavedGrants = 100

// window is the grants that count against a lock's rate. A grant counts from its reservation until a whole window
// after it was stored. So the rate holds for the times at which grants are stored, however long a write takes.
type window struct {
	// length is that of the last rate in force, which outlasts a spell in which the limit cannot be read.
	length time.Duration
	// grants are the stored ones, oldest first, and counted is their slots.
	grants  []Grant
	counted int
	// fullUntil is set while the window must be taken as full, because earlier grants are not known.
	fullUntil time.Time
}

// rateRoom returns how many more slots the rate allows now. It is negative after the rate was lowered.
func (k *lock) rateRoom() int {
	switch {
	case k.limit.rate.Slots == 0:
		return unlimited
	case !k.window.fullUntil.IsZero():
		return 0
	default:
		return k.limit.rate.Slots - k.window.counted - k.reserved
	}
}

// rates keeps the windows of all locks in step with the time.
type rates struct {
	now time.Time
	// nextExpiry is zero, or no later than the next time at which a window gains room.
	nextExpiry    time.Time
	unknownBefore time.Time
	// locks are those that have a window.
	locks set[*lock]

	changes *changes
}

// limitChanged gives a lock the window that its limit calls for.
func (rs *rates) limitChanged(k *lock) {
	switch rate := k.limit.rate; {
	case rate.Slots > 0:
		rs.open(k, rate.Window)
		k.window.fullUntil = time.Time{}
		if !rs.unknownBefore.IsZero() {
			k.window.fullUntil = rs.unknownBefore.Add(rate.Window)
		}
		rs.expire(k)
	case k.window == nil:
	case k.limit.state == limitSet: // The rate was removed.
		rs.drop(k, len(k.window.grants))
		k.window = nil
		delete(rs.locks, k)
		rs.changes.effects.RatesChanged = true
	default:
		k.window.fullUntil = time.Time{}
		rs.expire(k)
	}
}

func (rs *rates) open(k *lock, length time.Duration) {
	if k.window == nil {
		k.window = &window{}
		rs.locks.add(k)
	}
	k.window.length = length
}

// reserve counts a grant that is not stored yet in or out.
func (rs *rates) reserve(needs []need, sign int) {
	for _, n := range needs {
		n.lock.reserved += sign * n.weight
		if n.lock.window != nil {
			rs.changes.effects.RatesChanged = true
		}
	}
}

// stored starts the time for which a reserved grant still counts.
func (rs *rates) stored(needs []need) {
	rs.reserve(needs, -1)
	for _, n := range needs {
		if n.lock.window != nil {
			rs.add(n.lock, Grant{At: rs.now, Slots: n.weight})
		}
	}
}

// add takes grants in order of time. A lock that has any stays in use, so that an edit of its rate is seen.
func (rs *rates) add(k *lock, grant Grant) {
	w := k.window
	if len(w.grants) == 0 {
		k.users++
	}
	w.grants = append(w.grants, grant)
	w.counted += grant.Slots
	rs.schedule(grant.At.Add(w.length))
}

func (rs *rates) drop(k *lock, count int) {
	if count == 0 {
		return
	}
	w := k.window
	for _, grant := range w.grants[:count] {
		w.counted -= grant.Slots
	}
	if w.grants = w.grants[count:]; len(w.grants) == 0 {
		k.users--
		rs.changes.unused = append(rs.changes.unused, k)
	}
	rs.changes.touch(k)
}

// expire lets go of the grants that have left a window. Until the limit is read, its length is not known.
func (rs *rates) expire(k *lock) {
	if k.limit.state == limitUnknown {
		return
	}
	w, expired := k.window, 0
	for expired < len(w.grants) && !rs.now.Before(w.grants[expired].At.Add(w.length)) {
		expired++
	}
	if rs.drop(k, expired); len(w.grants) > 0 {
		rs.schedule(w.grants[0].At.Add(w.length))
	}
	if w.fullUntil.After(rs.now) {
		rs.schedule(w.fullUntil)
	} else if !w.fullUntil.IsZero() {
		w.fullUntil = time.Time{}
		rs.changes.touch(k)
	}
}

func (rs *rates) schedule(at time.Time) {
	if rs.nextExpiry.IsZero() || at.Before(rs.nextExpiry) {
		rs.nextExpiry = at
	}
}

// setTime reports whether a window may have gained room.
func (rs *rates) setTime(now time.Time) bool {
	if now.After(rs.now) {
		rs.now = now
	}
	if rs.nextExpiry.IsZero() || rs.now.Before(rs.nextExpiry) {
		return false
	}
	rs.nextExpiry = time.Time{}
	for k := range rs.locks {
		rs.expire(k)
	}
	return true
}

// restore takes a pending grant as stored just now, and so one from a clock that was ahead of ours.
func (rs *rates) restore(k *lock, recent RecentGrants) {
	rs.open(k, recent.Window)
	grants := append(slices.Clone(recent.Grants), Grant{At: rs.now, Slots: recent.Pending})
	slices.SortStableFunc(grants, func(a, b Grant) int { return a.At.Compare(b.At) })
	for _, grant := range grants {
		if grant.At.After(rs.now) {
			grant.At = rs.now
		}
		if grant.Slots > 0 {
			rs.add(k, Grant{At: grant.At, Slots: min(grant.Slots, MaxLimit)})
		}
	}
	rs.changes.unused = append(rs.changes.unused, k)
	rs.changes.effects.RatesChanged = true
	rs.limitChanged(k)
}

func (k *lock) recentGrants() RecentGrants {
	w := k.window
	recent := RecentGrants{Window: w.length, Pending: k.reserved}
	for run := range slices.Chunk(w.grants, max((len(w.grants)+maxSavedGrants-1)/maxSavedGrants, 1)) {
		merged := Grant{At: run[len(run)-1].At}
		for _, grant := range run {
			merged.Slots += grant.Slots
		}
		recent.Grants = append(recent.Grants, merged)
	}
	return recent
}
