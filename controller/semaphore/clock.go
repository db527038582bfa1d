package semaphore

import (
	"slices"
	"time"
)

// SetTime gives the ledger the time, which only rates depend on. Call it before each change, and at
// [Ledger.NextExpiry]. An earlier time than the last is ignored.
func (l *Ledger) SetTime(now time.Time) Effects {
	if !l.rates.setTime(now) {
		return Effects{}
	}
	return l.finish()
}

// NextExpiry returns when a rate may next allow more. It is zero if nothing depends on the time.
func (l *Ledger) NextExpiry() time.Time { return l.rates.nextExpiry }

// RecentGrants returns what [Ledger.RestoreRates] needs to keep every rate after a restart.
func (l *Ledger) RecentGrants() map[Name]RecentGrants {
	all := map[Name]RecentGrants{}
	for k := range l.rates.locks {
		if k.window.counted+k.reserved > 0 {
			all[k.name] = k.recentGrants()
		}
	}
	return all
}

// ReservesRate reports whether a workflow has an unstored grant of a lock with a rate. Then [Ledger.RecentGrants]
// must be saved before the workflow is written: its status is no lasting record, since it may be deleted.
func (l *Ledger) ReservesRate(uid string) bool {
	w := l.workflows[uid]
	return w != nil && w.unsettled != nil && slices.ContainsFunc(w.unsettled.reserved, func(r *request) bool {
		return slices.ContainsFunc(r.needs, func(n need) bool { return n.lock.window != nil })
	})
}

// RestoreRates takes the grants of an earlier ledger. Call it once, after [Ledger.SetTime] and before all else.
// If some may be missing, unknownBefore says until when: each rate then grants nothing for one window from there.
func (l *Ledger) RestoreRates(recent map[Name]RecentGrants, unknownBefore time.Time) Effects {
	l.rates.unknownBefore = unknownBefore
	for name, grants := range recent {
		if !name.IsMutex() && len(grants.Grants)+grants.Pending > 0 {
			l.rates.restore(l.locks.lock(name), grants)
		}
	}
	return l.finish()
}
