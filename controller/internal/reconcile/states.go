package reconcile

import (
	"errors"
	"sync"
	"time"

	"k8s.io/client-go/tools/cache"
)

// largeBytes is the size, by [store.Record.Size], from which decoding a workflow is too much for a light pass.
const largeBytes = 1 << 20

var errNoRoom = errors.New("too many large workflows are in memory with a write whose outcome is unknown")

// states holds each workflow's state between passes. The queue ensures that one worker has it at a time.
//
// A workflow of 1 MiB may expand to 64, so the large ones share a capacity. One that is evicted is decoded again
// for its next pass.
type states struct {
	capacity int
	now      func() time.Time

	mu     sync.Mutex
	byName map[cache.ObjectName]*state
	// large also has the workflows that are in a pass, whose state is not in byName.
	large map[cache.ObjectName]resident
}

type resident struct {
	bytes int
	used  time.Time
}

func newStates(capacity int, now func() time.Time) *states {
	return &states{capacity: capacity, now: now, byName: map[cache.ObjectName]*state{}, large: map[cache.ObjectName]resident{}}
}

// take hands over a workflow's state, until keep or forget.
func (s *states) take(key cache.ObjectName) *state {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := s.byName[key]
	if kept == nil {
		return &state{}
	}
	delete(s.byName, key)
	return kept
}

func (s *states) yielded(key cache.ObjectName) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byName[key] != nil && s.byName[key].yielded
}

// drafts lists the idle workflows that have a draft, or may have one in their pods.
func (s *states) drafts() (keys []cache.ObjectName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, kept := range s.byName {
		if kept.draft != nil || kept.evicted {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s *states) keep(key cache.ObjectName, kept *state) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.large, key); kept.size() > largeBytes {
		s.admit(key, kept.size())
	}
	s.byName[key] = kept
}

func (s *states) forget(key cache.ObjectName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.large, key)
}

// makeRoom is called before a large workflow is decoded.
func (s *states) makeRoom(key cache.ObjectName, bytes int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if pinned := s.admit(key, bytes); pinned > s.capacity {
		return errNoRoom
	}
	return nil
}

// admit counts a workflow, and evicts others until all fit or none can go. In that case it returns the size of the
// idle ones that must stay.
func (s *states) admit(key cache.ObjectName, bytes int) (pinned int) {
	s.large[key] = resident{bytes, s.now()}
	for {
		var victim *state
		var victimKey cache.ObjectName
		total, worst := 0, -1.0
		pinned = 0
		for other, r := range s.large {
			total += r.bytes
			// The product spares a busy workflow of ordinary size, and does not let an idle one stay for ever.
			switch idle, waste := s.byName[other], float64(r.bytes)*(s.now().Sub(r.used).Seconds()+1); {
			case idle == nil:
			case idle.unconfirmed != nil:
				pinned += r.bytes
			case waste > worst:
				victim, victimKey, worst = idle, other, waste
			}
		}
		if total <= s.capacity || victim == nil {
			return pinned
		}
		victim.decoded, victim.evicted = decoded{}, victim.evicted || victim.draft != nil
		delete(s.large, victimKey)
	}
}
