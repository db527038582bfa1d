package informers

import (
	"cmp"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
)

// logInterval is the least time between two log lines about the same trouble.
const logInterval = time.Minute

// Monitor gathers the health of running informers, and logs their trouble without flooding.
type Monitor struct {
	log *logrus.Entry

	mu      sync.Mutex
	watches map[watched]struct{}
	errors  map[string]uint64
	logged  map[trouble]logRecord
}

type watched interface{ health() Health }

type trouble struct {
	name, namespace string
	broken          bool
}

type logRecord struct {
	at        time.Time
	recovered bool
}

// NewMonitor returns a monitor that logs to log, or to the standard logger if that is nil.
func NewMonitor(log *logrus.Entry) *Monitor {
	if log == nil {
		log = logrus.NewEntry(logrus.StandardLogger())
	}
	return &Monitor{log: log, watches: map[watched]struct{}{}, errors: map[string]uint64{}, logged: map[trouble]logRecord{}}
}

// Health returns the state of every running watch, sorted by name and namespace.
func (m *Monitor) Health() []Health {
	m.mu.Lock()
	watches := slices.Collect(maps.Keys(m.watches))
	m.mu.Unlock()
	health := make([]Health, len(watches))
	for i, w := range watches {
		health[i] = w.health()
	}
	slices.SortFunc(health, func(a, b Health) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
	})
	return health
}

// Summary adds up the watches of one name. The names are few, so they suit a metric's label.
type Summary struct {
	Watches, Connected, Broken int
	// Errors includes those of watches that have ended, so it never falls.
	Errors uint64
}

// Summaries returns a summary for each name that has ever run.
func (m *Monitor) Summaries() map[string]Summary {
	summaries := map[string]Summary{}
	m.mu.Lock()
	for name, count := range m.errors {
		summaries[name] = Summary{Errors: count}
	}
	m.mu.Unlock()
	for _, health := range m.Health() {
		summary := summaries[health.Name]
		summary.Watches++
		if health.Connected {
			summary.Connected++
		}
		if health.Broken {
			summary.Broken++
		}
		summaries[health.Name] = summary
	}
	return summaries
}

func (m *Monitor) track(w watched) (untrack func()) {
	name := w.health().Name
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watches[w] = struct{}{}
	m.errors[name] += 0
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.watches, w)
	}
}

func (m *Monitor) failed(health Health) {
	key := trouble{health.Name, health.Namespace, health.Broken}
	expected := health.Optional && health.Broken
	m.mu.Lock()
	m.errors[health.Name]++
	last, seen := m.logged[key]
	quiet := seen && (time.Since(last.at) < logInterval || expected && !last.recovered)
	if !quiet {
		m.logged[key] = logRecord{at: time.Now()}
	}
	m.mu.Unlock()
	if quiet {
		return
	}

	failure := health.LastError
	log := m.log.WithError(failure.Err).WithFields(logrus.Fields{
		"watch": health.Name, "verb": failure.Verb, "resource": failure.Resource, "namespace": failure.Namespace,
	})
	switch {
	case expected:
		log.Infof("Going on without an optional watch: %v", failure)
	case health.Broken:
		log.Errorf("Watch is broken until this is mended: %v", failure)
	default:
		log.Warn("Watch was interrupted; retrying")
	}
}

// recovered logs once for each trouble that was logged.
func (m *Monitor) recovered(health Health) {
	key := trouble{health.Name, health.Namespace, health.Broken}
	m.mu.Lock()
	last, seen := m.logged[key]
	if seen {
		m.logged[key] = logRecord{at: last.at, recovered: true}
	}
	m.mu.Unlock()
	if seen && !last.recovered {
		m.log.WithFields(logrus.Fields{"watch": health.Name, "namespace": health.Namespace}).Info("Watch has recovered")
	}
}

// guard runs a callback, and reports whether it returned rather than panicked.
func (m *Monitor) guard(name string, callback func()) (returned bool) {
	defer func() {
		if !returned {
			m.log.WithFields(logrus.Fields{"handler": name, "stack": string(debug.Stack())}).
				Errorf("Event handler panicked: %v", recover())
		}
	}()
	callback()
	return true
}
