package proxy

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Kind is a Kubernetes verb on a resource, such as "patch" on "pods". Requests outside any resource, such as
// discovery, have the resource "other".
type Kind struct{ Verb, Resource string }

// MarshalText lets a Kind be a key in JSON.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.Verb + " " + k.Resource), nil }

// UnmarshalText is the inverse of MarshalText.
func (k *Kind) UnmarshalText(text []byte) error {
	k.Verb, k.Resource, _ = strings.Cut(string(text), " ")
	return nil
}

func (k Kind) reads() bool   { return k.Verb == "get" || k.Verb == "list" }
func (k Kind) watches() bool { return k.Verb == "watch" }
func (k Kind) writes() bool  { return !k.reads() && !k.watches() }

func classify(r *http.Request) Kind {
	path := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	switch {
	case path[0] == "api" && len(path) > 2:
		path = path[2:]
	case path[0] == "apis" && len(path) > 3:
		path = path[3:]
	default:
		path = []string{"other", ""}
	}
	if path[0] == "namespaces" && len(path) > 2 {
		path = path[2:]
	}
	return Kind{Verb: verb(r, len(path) > 1), Resource: path[0]}
}

func verb(r *http.Request, named bool) string {
	switch r.Method {
	case http.MethodPost:
		return "create"
	case http.MethodPut:
		return "update"
	case http.MethodGet:
		if watch := r.URL.Query().Get("watch"); watch == "true" || watch == "1" {
			return "watch"
		}
		if !named {
			return "list"
		}
	}
	return strings.ToLower(r.Method)
}

// Count is the traffic of one kind. The bytes are those of the bodies.
type Count struct {
	Requests int64 `json:"requests"`
	Sent     int64 `json:"sent"`
	Received int64 `json:"received"`
}

// Counts is the traffic of each kind, failed requests included.
type Counts map[Kind]Count

// Since returns what was added after earlier.
func (c Counts) Since(earlier Counts) Counts {
	added := Counts{}
	for kind, now := range c {
		if was := earlier[kind]; now != was {
			added[kind] = Count{now.Requests - was.Requests, now.Sent - was.Sent, now.Received - was.Received}
		}
	}
	return added
}

// Totals sums traffic up. Leases are left out, and Events are not among Writes.
type Totals struct{ Reads, Writes, Events, Watches, Bytes int64 }

// Requests is the number of requests of any sort.
func (t Totals) Requests() int64 { return t.Reads + t.Writes + t.Events + t.Watches }

// Totals sums the counts up.
func (c Counts) Totals() Totals {
	var t Totals
	for kind, count := range c {
		switch {
		case kind.Resource == "leases":
			continue
		case kind.watches():
			t.Watches += count.Requests
		case kind.reads():
			t.Reads += count.Requests
		case kind.Resource == "events":
			t.Events += count.Requests
		default:
			t.Writes += count.Requests
		}
		t.Bytes += count.Sent + count.Received
	}
	return t
}

// Counts returns the traffic so far.
func (p *Proxy) Counts() Counts {
	p.meter.mu.Lock()
	defer p.meter.mu.Unlock()
	counts := Counts{}
	for kind, t := range p.meter.tallies {
		counts[kind] = Count{t.requests, t.sent, t.received.Load()}
	}
	return counts
}

// Quiet returns once no read or write has begun for the given time, leases aside.
func (p *Proxy) Quiet(ctx context.Context, period time.Duration) error {
	for wait := period; wait > 0; wait = period - p.meter.idle() {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(wait):
		}
	}
	return nil
}

type meter struct {
	mu      sync.Mutex
	tallies map[Kind]*tally
	last    time.Time
}

type tally struct {
	requests, sent int64
	received       atomic.Int64
}

func (m *meter) begin(kind Kind, sent int64) *tally {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tallies == nil {
		m.tallies = map[Kind]*tally{}
	}
	t := m.tallies[kind]
	if t == nil {
		t = &tally{}
		m.tallies[kind] = t
	}
	t.requests++
	t.sent += max(sent, 0)
	if !kind.watches() && kind.Resource != "leases" {
		m.last = time.Now()
	}
	return t
}

func (m *meter) idle() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Since(m.last)
}

type countingWriter struct {
	http.ResponseWriter
	bytes *atomic.Int64
}

func (w *countingWriter) Write(data []byte) (int, error) {
	w.bytes.Add(int64(len(data)))
	return w.ResponseWriter.Write(data)
}

func (w *countingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
