package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Refuse answers that share of requests with the status code for a while, and does not forward them.
// A 429 carries Retry-After, as the API server's does.
func (p *Proxy) Refuse(code int, share float64, period time.Duration) {
	p.faults.set(func(f *faults) { f.refusal = spell{code, share, time.Now().Add(period)} })
}

// LoseReplies lets that share of writes land for a while, and then answers with the status code instead of the
// server's reply. With code 0 it resets the stream.
func (p *Proxy) LoseReplies(code int, share float64, period time.Duration) {
	p.faults.set(func(f *faults) { f.loss = spell{code, share, time.Now().Add(period)} })
}

// LagWatches holds back all that the watches of one resource carry, and delivers it when the period has passed.
func (p *Proxy) LagWatches(resource string, period time.Duration) {
	p.faults.set(func(f *faults) { f.stream(resource).heldUntil = time.Now().Add(period) })
}

// ExpireWatches ends the open watches of one resource, and tells as many that try to resume that their resource
// version is too old.
func (p *Proxy) ExpireWatches(resource string) {
	p.faults.set(func(f *faults) {
		s := f.stream(resource)
		s.expired = len(s.open)
		for _, end := range s.open {
			end()
		}
	})
}

// Falsify replaces text in the JSON of all later replies about one resource.
func (p *Proxy) Falsify(resource, text, replacement string) {
	p.faults.set(func(f *faults) { f.stream(resource).lie = &lie{[]byte(text), []byte(replacement)} })
}

// Hits returns how many requests each sort of fault has struck.
func (p *Proxy) Hits() map[string]int {
	p.faults.mu.Lock()
	defer p.faults.mu.Unlock()
	return maps.Clone(p.faults.hits)
}

type faults struct {
	mu            sync.Mutex
	refusal, loss spell
	streams       map[string]*stream
	hits          map[string]int
}

// spell is a period in which a share of requests goes wrong.
type spell struct {
	code  int
	share float64
	until time.Time
}

func (s spell) strikes() bool { return time.Now().Before(s.until) && rand.Float64() < s.share }

// stream is the state of one resource's watches.
type stream struct {
	open      map[*http.Request]context.CancelFunc
	heldUntil time.Time
	expired   int
	lie       *lie
}

type lie struct{ text, replacement []byte }

func (f *faults) set(change func(*faults)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.streams == nil {
		f.streams, f.hits = map[string]*stream{}, map[string]int{}
	}
	change(f)
}

func (f *faults) stream(resource string) *stream {
	if f.streams[resource] == nil {
		f.streams[resource] = &stream{open: map[*http.Request]context.CancelFunc{}}
	}
	return f.streams[resource]
}

// The sorts of fault, as Hits names them.
const (
	refused = "refused"
	lost    = "reply lost"
	expired = "watch expired"
	lagged  = "watch lagged"
)

func (f *faults) serve(kind Kind, w http.ResponseWriter, r *http.Request, next http.Handler) {
	var (
		fault string
		code  int
		lie   *lie
	)
	f.set(func(f *faults) {
		s := f.stream(kind.Resource)
		lie = s.lie
		switch {
		case f.refusal.strikes():
			fault, code = refused, f.refusal.code
		case kind.writes() && f.loss.strikes():
			fault, code = lost, f.loss.code
		case kind.watches() && s.expired > 0 && !r.URL.Query().Has("sendInitialEvents"):
			fault = expired
			s.expired--
		default:
			return
		}
		f.hits[fault]++
	})
	if lie != nil {
		r.Header.Set("Accept", "application/json")
		r.Header.Del("Accept-Encoding")
		w = &lyingWriter{ResponseWriter: w, lie: lie}
	}
	switch {
	case fault == refused:
		writeStatus(w, code)
	case fault == lost:
		next.ServeHTTP(httptest.NewRecorder(), r)
		if code == 0 {
			panic(http.ErrAbortHandler)
		}
		writeStatus(w, code)
	case fault == expired:
		writeExpired(w)
	case kind.watches():
		f.watch(kind.Resource, w, r, next)
	default:
		next.ServeHTTP(w, r)
	}
}

func (f *faults) watch(resource string, w http.ResponseWriter, r *http.Request, next http.Handler) {
	ctx, end := context.WithCancel(r.Context())
	defer end()
	f.set(func(f *faults) { f.stream(resource).open[r] = end })
	defer f.set(func(f *faults) { delete(f.stream(resource).open, r) })
	defer func() {
		// A reset would make the client list again by itself. After a clean end it resumes, and meets the expiry.
		if cause := recover(); cause != nil && ctx.Err() == nil {
			panic(cause)
		}
	}()
	hold := func() {
		var wait time.Duration
		f.set(func(f *faults) {
			if wait = time.Until(f.stream(resource).heldUntil); wait > 0 {
				f.hits[lagged]++
			}
		})
		if wait > 0 {
			select {
			case <-ctx.Done():
			case <-time.After(wait):
			}
		}
	}
	next.ServeHTTP(&laggingWriter{ResponseWriter: w, hold: hold}, r.WithContext(ctx))
}

type laggingWriter struct {
	http.ResponseWriter
	hold func()
}

func (w *laggingWriter) Write(data []byte) (int, error) {
	w.hold()
	return w.ResponseWriter.Write(data)
}

func (w *laggingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// lyingWriter edits whole lines. The API server ends each JSON object and each watch event with a newline.
type lyingWriter struct {
	http.ResponseWriter
	lie     *lie
	partial []byte
}

func (w *lyingWriter) WriteHeader(code int) {
	w.Header().Del("Content-Length")
	w.ResponseWriter.WriteHeader(code)
}

func (w *lyingWriter) Write(data []byte) (int, error) {
	w.partial = append(w.partial, data...)
	whole := bytes.LastIndexByte(w.partial, '\n') + 1
	_, err := w.ResponseWriter.Write(bytes.ReplaceAll(w.partial[:whole], w.lie.text, w.lie.replacement))
	w.partial = w.partial[whole:]
	return len(data), err
}

func (w *lyingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func writeStatus(w http.ResponseWriter, code int) {
	if code == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, code, status(apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", "injected fault", 0, false)))
}

func writeExpired(w http.ResponseWriter) {
	writeJSON(w, http.StatusOK, map[string]any{"type": "ERROR", "object": status(apierrors.NewResourceExpired("too old resource version"))})
}

func status(err *apierrors.StatusError) metav1.Status {
	s := err.Status()
	s.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return s
}

func writeJSON(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // The client may have gone, which is its own affair.
}
