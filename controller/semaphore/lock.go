package semaphore

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// unlimited leaves room to add weights to it.
const unlimited = math.MaxInt / 2

type lock struct {
	name  Name
	limit limit
	// busyMessage is shared by all who wait.
	busyMessage string
	// users counts the batches and the holders.
	users int

	holders set[*request]
	// used counts the slots that are reserved, held or being released. A lent slot counts once.
	used int

	// lines are all that claim the lock. Those that it last stopped are in parked.
	lines  set[*line]
	parked queue
	// earmarks is in order of rank.
	earmarks          []earmark
	earmarked, shorts int
	touched           bool

	fair   FairShare
	shares map[string]*share

	// inner are the waiters for this lock that are inside a holding.
	inner set[*batch]
	// pins are the holdings of this lock that have a waiter inside. pinned is their weight.
	pins   set[*request]
	pinned int
	// replacers are the waiters that displace older ones.
	replacers set[*batch]
}

// slots is the limit for those claims that can be granted at all.
func (k *lock) slots() int {
	if k.limit.state == limitAbsent {
		return unlimited
	}
	return k.limit.slots
}

// need is a claim whose lock has been looked up.
type need struct {
	lock     *lock
	weight   int
	optional bool
}

// source is a ConfigMap in use.
type source struct {
	limits Limits
	locks  set[*lock]
}

// Resize is a change of a limit. Each side is a number, "none" or "unusable".
type Resize struct {
	Lock     Name
	From, To string
}

func (m limit) String() string {
	switch m.state {
	case limitSet:
		return strconv.Itoa(m.slots)
	case limitAbsent:
		return "none"
	default:
		return "unusable"
	}
}

// SetLimits gives the state of a ConfigMap. One that is not in use is ignored, so that no limit outlives
// its watch: see [Effects.Watch]. No limit, however low or broken, disturbs a holder.
func (l *Ledger) SetLimits(configMap ConfigMap, limits Limits) Effects {
	from := l.sources[configMap]
	if from == nil {
		return Effects{}
	}
	from.limits = limits
	for k := range from.locks {
		_, key, _ := k.name.Source()
		l.resize(k, limits.of(key))
		if limits.share != k.fair {
			l.setFairShare(k, limits.share)
		}
	}
	slices.SortFunc(l.call.effects.Resized, func(a, b Resize) int { return cmp.Compare(a.Lock, b.Lock) })
	return l.finish()
}

func (l *Ledger) resize(k *lock, next limit) {
	previous := k.limit
	if next == previous {
		return
	}
	if previous.state != limitUnknown && next.state != limitUnknown && previous.String() != next.String() {
		l.call.effects.Resized = append(l.call.effects.Resized, Resize{Lock: k.name, From: previous.String(), To: next.String()})
	}
	k.limit = next
	l.touch(k)
	l.nesting.changed = true
	for n := range k.lines {
		if obstacle := obstacleTo(n.needs); obstacle != n.obstacle {
			n.obstacle = obstacle
			l.reseat(n)
			l.call.unnoticed = slices.AppendSeq(l.call.unnoticed, n.batches())
		}
	}
}

// needs looks up the locks of claims. A request without any passes through the door alone.
func (l *Ledger) needs(claims []Claim) []need {
	if len(claims) == 0 {
		return []need{{lock: l.admission.door, weight: 1}}
	}
	needs := make([]need, 0, len(claims))
	for _, claim := range claims {
		k := l.lock(claim.Lock)
		if !slices.ContainsFunc(needs, func(n need) bool { return n.lock == k }) {
			needs = append(needs, need{lock: k, weight: min(max(claim.Weight, 1), MaxLimit), optional: claim.Optional})
		}
	}
	return needs
}

func (l *Ledger) lock(name Name) *lock {
	if k := l.locks[name]; k != nil {
		return k
	}
	k := &lock{name: name, limit: limit{state: limitSet, slots: 1}}
	l.locks[name] = k
	if configMap, key, ok := name.Source(); ok {
		from := l.sources[configMap]
		if from == nil {
			from = &source{}
			l.sources[configMap] = from
			l.call.effects.Watch = append(l.call.effects.Watch, configMap)
		}
		from.locks.add(k)
		k.limit, k.fair = from.limits.of(key), from.limits.share
	}
	return k
}

// use counts a batch or a holder in or out of its locks.
func (l *Ledger) use(needs []need, delta int) {
	for _, n := range needs {
		if n.lock.users += delta; n.lock.users == 0 {
			l.call.unused = append(l.call.unused, n.lock)
		}
	}
}

// discardLock runs at the end of a call, so that a lock that only changes hands keeps its limit and its watch.
func (l *Ledger) discardLock(k *lock) {
	if k.users > 0 || l.locks[k.name] != k {
		return
	}
	delete(l.locks, k.name)
	if configMap, _, ok := k.name.Source(); ok {
		from := l.sources[configMap]
		if delete(from.locks, k); len(from.locks) == 0 {
			delete(l.sources, configMap)
			l.call.effects.Unwatch = append(l.call.effects.Unwatch, configMap)
		}
	}
}

// busy is what a waiter is told when the lock has no room. The text is Argo's, without the count of
// slots, which would go stale.
func (k *lock) busy() notice {
	if k.busyMessage == "" {
		k.busyMessage = fmt.Sprintf("Waiting for %s lock.", k.name)
	}
	return notice{lock: k, reason: ReasonBusy, message: k.busyMessage}
}
