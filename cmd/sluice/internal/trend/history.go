// Package trend remembers how each lock has been used since the process started, and estimates from that when its
// waiters will start.
package trend

import (
	"slices"
	"sync"
	"time"

	"sluice.dev/sluice/cmd/sluice/internal/lockview"
	"sluice.dev/sluice/internal/lock"
)

const (
	// maxSamples bounds the record of one lock. Beyond it, the record gets coarser and still reaches back to the start.
	maxSamples       = 400
	finestResolution = 250 * time.Millisecond
	// maxLocks and forgetAfter bound the number of records, since the names of mutexes are often computed.
	maxLocks    = 5000
	forgetAfter = time.Hour
	// recentHolds is how many ended holds an estimate rests on.
	recentHolds = 50
)

// Level is a lock's figures at one time. Limit is 0 if there is none.
type Level struct{ Used, Limit, Waiting int }

// Sample is a short stretch of time that begins at At. Its last level lasts until the next sample.
type Sample struct {
	At         time.Time
	Peak, Last Level
}

// Trend is what is known of one lock's past.
type Trend struct {
	Samples []Sample
	// TypicalHold is the median of the recent holds that were seen to end. It is zero if none was.
	TypicalHold time.Duration
}

// History is safe for concurrent use. Its zero value is empty.
type History struct {
	mu    sync.Mutex
	locks map[lockKey]*record
}

type lockKey struct {
	name       lock.Name
	instanceID string
}

type holderKey struct{ namespace, workflow, node string }

type record struct {
	samples    []Sample
	resolution time.Duration
	seen       time.Time
	holders    map[holderKey]time.Time
	holds      []time.Duration
}

// Record takes the state of all locks. One that is left out is idle.
func (h *History) Record(now time.Time, locks []*lockview.Lock) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.locks == nil {
		h.locks = map[lockKey]*record{}
	}
	for _, l := range locks {
		key := lockKey{l.Name, l.InstanceID}
		if h.locks[key] == nil && len(h.locks) < maxLocks {
			h.locks[key] = &record{resolution: finestResolution}
		}
		if r := h.locks[key]; r != nil {
			r.seen = now
			r.observe(now, l)
		}
	}
	for key, r := range h.locks {
		if idle := now.Sub(r.seen); idle > forgetAfter {
			delete(h.locks, key)
		} else if idle > 0 {
			r.observe(now, &lockview.Lock{Limit: &r.samples[len(r.samples)-1].Last.Limit})
		}
	}
}

// Of returns a lock's trend. An idle semaphore belongs to no instance, and gets the fullest record of its name.
func (h *History) Of(l *lockview.Lock) Trend {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.locks[lockKey{l.Name, l.InstanceID}]
	if l.InstanceID == "" && len(l.Holders)+len(l.Waiters) == 0 {
		for key, other := range h.locks {
			if key.name == l.Name && key.instanceID != "" && (r == nil || len(other.samples) > len(r.samples)) {
				r = other
			}
		}
	}
	if r == nil {
		return Trend{}
	}
	trend := Trend{Samples: slices.Clone(r.samples)}
	if holds := slices.Sorted(slices.Values(r.holds)); len(holds) > 0 {
		trend.TypicalHold = holds[len(holds)/2]
	}
	return trend
}

func (r *record) observe(now time.Time, l *lockview.Lock) {
	holders := make(map[holderKey]time.Time, len(l.Holders))
	for _, holder := range l.Holders {
		if !holder.Since.IsZero() {
			holders[holderKey{holder.Namespace, holder.Workflow, holder.NodeID}] = holder.Since
		}
	}
	for key, since := range r.holders {
		if _, still := holders[key]; !still && now.After(since) {
			r.holds = append(r.holds, now.Sub(since))
		}
	}
	r.holders, r.holds = holders, r.holds[max(len(r.holds)-recentHolds, 0):]

	level := Level{Used: l.Used, Waiting: l.Waiting()}
	if l.Limit != nil {
		level.Limit = *l.Limit
	}
	if len(r.samples) > 0 && r.samples[len(r.samples)-1].Last == level {
		return
	}
	r.add(Sample{At: now, Peak: level, Last: level})
	for len(r.samples) > maxSamples {
		fine := r.samples
		r.samples, r.resolution = nil, 2*r.resolution
		for _, sample := range fine {
			r.add(sample)
		}
	}
}

func (r *record) add(next Sample) {
	if len(r.samples) == 0 || next.At.Sub(r.samples[len(r.samples)-1].At) >= r.resolution {
		r.samples = append(r.samples, next)
		return
	}
	last := &r.samples[len(r.samples)-1]
	last.Peak = Level{max(last.Peak.Used, next.Peak.Used), max(last.Peak.Limit, next.Peak.Limit), max(last.Peak.Waiting, next.Peak.Waiting)}
	last.Last = next.Last
}
