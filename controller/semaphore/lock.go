package semaphore

import (
	"math"
	"slices"
	"strconv"
	"time"
)

// unlimited leaves room to add weights to it.
const unlimited = math.MaxInt / 2

// lock is one semaphore or mutex in use.
type lock struct {
	name  Name
	limit limit
	// outage is the ledger's. It matters only while the limit is shared.
	outage string
	// busyMessage is shared by all who wait.
	busyMessage string
	// users counts the batches, the holders, and a window that has grants.
	users int

	holders set[*request]
	// releasing are those of the holders whose end is not stored yet.
	releasing set[*request]
	// used counts the slots that are reserved, held or being released. A lent slot counts once.
	used int
	// reserved counts the slots of grants that are not stored yet.
	reserved int
	// window is nil unless the lock has, or until lately had, a rate.
	window *window
	// expected is when each of the first waiters has been told that the rate lets it start.
	expected      map[*request]time.Time
	forecastStale bool

	// classes are all that claim the lock. Those that it last stopped are in parked.
	classes set[*class]
	parked  queue
	// earmarks is in order of rank.
	earmarks          []earmark
	earmarked, shorts int
	gates             []*gate
	touched           bool

	fair   FairShare
	shares map[string]*share

	// inner are the waiters for this lock that are inside a holding.
	inner set[*batch]
	// blockedHolders are the holdings of this lock that have a waiter inside. blockedSlots is their weight.
	blockedHolders set[*request]
	blockedSlots   int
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

// free returns how many slots the lock can grant now, given those that a workflow may take over from itself.
func (k *lock) free(credit int) int { return min(k.slots()-k.used+credit, k.rateRoom()) }

// need is a claim whose lock has been looked up.
type need struct {
	lock     *lock
	weight   int
	optional bool
}

func weightOn(needs []need, k *lock) int {
	return needs[slices.IndexFunc(needs, func(n need) bool { return n.lock == k })].weight
}

// source is a ConfigMap in use.
type source struct {
	limits Limits
	locks  set[*lock]
}

// Resize is a change of a limit. Each side is a number, "none" or "unusable", and names the rate if there is one.
type Resize struct {
	Lock     Name
	From, To string
}

func (m limit) String() string {
	if rate := m.rate; rate.Slots > 0 && m.state != limitBroken {
		m.rate = Rate{}
		return m.String() + " at " + rate.String()
	}
	switch m.state {
	case limitSet:
		return strconv.Itoa(m.slots)
	case limitAbsent:
		return "none"
	default:
		return "unusable"
	}
}

// lockTable has the locks in use, and the ConfigMaps that give their limits.
type lockTable struct {
	byName  map[Name]*lock
	sources map[ConfigMap]*source
	// admissionLock has no limit. Workflows that wait for admission alone queue on it, so that they need no queue of their own.
	admissionLock *lock
	// outage says why no shared lock can be granted, if none can.
	outage string

	changes *changes
	rates   *rates
}

func newLockTable(changes *changes, rates *rates) *lockTable {
	return &lockTable{
		byName: map[Name]*lock{}, sources: map[ConfigMap]*source{}, changes: changes, rates: rates,
		admissionLock: &lock{limit: limit{state: limitSet, slots: unlimited}},
	}
}

// needs looks up the locks of claims. A request without any asks only for admission.
func (lt *lockTable) needs(claims []Claim) []need {
	if len(claims) == 0 {
		return []need{{lock: lt.admissionLock, weight: 1}}
	}
	needs := make([]need, 0, len(claims))
	for _, claim := range claims {
		k := lt.lock(claim.Lock)
		if !slices.ContainsFunc(needs, func(n need) bool { return n.lock == k }) {
			needs = append(needs, need{lock: k, weight: min(max(claim.Weight, 1), MaxLimit), optional: claim.Optional})
		}
	}
	return needs
}

func (lt *lockTable) lock(name Name) *lock {
	if k := lt.byName[name]; k != nil {
		return k
	}
	k := &lock{name: name, limit: limit{state: limitSet, slots: 1, shared: name.InDatabase()}, outage: lt.outage}
	lt.byName[name] = k
	if name.InDatabase() && !name.IsMutex() {
		k.limit = limit{shared: true}
	}
	if configMap, key, ok := name.Source(); ok {
		from := lt.sources[configMap]
		if from == nil {
			from = &source{}
			lt.sources[configMap] = from
			lt.changes.effects.Watch = append(lt.changes.effects.Watch, configMap)
		}
		from.locks.add(k)
		k.limit, k.fair = from.limits.of(key), from.limits.share
		lt.rates.limitChanged(k)
	}
	return k
}

// use counts a batch or a holder in or out of its locks.
func (lt *lockTable) use(needs []need, delta int) {
	for _, n := range needs {
		if n.lock.users += delta; n.lock.users == 0 {
			lt.changes.unused = append(lt.changes.unused, n.lock)
		}
	}
}

// discardLock runs at the end of a call, so that a lock that only changes hands keeps its limit and its watch.
func (lt *lockTable) discardLock(k *lock) {
	if k.users > 0 || lt.byName[k.name] != k {
		return
	}
	delete(lt.byName, k.name)
	delete(lt.rates.locks, k)
	if configMap, _, ok := k.name.Source(); ok {
		from := lt.sources[configMap]
		if delete(from.locks, k); len(from.locks) == 0 {
			delete(lt.sources, configMap)
			lt.changes.effects.Unwatch = append(lt.changes.effects.Unwatch, configMap)
		}
	}
}
