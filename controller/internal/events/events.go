// Package events sends Kubernetes Events in the background. Each of ours is about a different transition, so
// client-go's recorder, which merges similar ones and drops a busy object's, would only lose them.
package events

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"sluice.dev/sluice/controller/internal/fault"
	"sluice.dev/sluice/controller/internal/throttle"
)

const (
	backlog = 10_000
	senders = 2
	tries   = 3
	// maxYield is how long an Event lets other work go first.
	maxYield      = 2 * time.Second
	maxMessage    = 1024
	maxNamePrefix = 200
	component     = "workflow-controller"
)

// Event is one thing that happened to an object.
type Event struct {
	Object          corev1.ObjectReference
	Warning         bool
	Reason, Message string
	Annotations     map[string]string
	// Once, if set, identifies the occurrence, so that replicas which all see it record it once.
	Once string
}

// Options say what a Recorder works with.
type Options struct {
	Client typedcorev1.EventsGetter
	// Yield waits until more pressing work is done, or the deadline has come.
	Yield     func(ctx context.Context, deadline time.Time)
	OnDropped func(eventType string)
	Log       *logrus.Entry
}

// Recorder queues Events and never blocks its callers.
type Recorder struct {
	options  Options
	queue    chan *corev1.Event
	budget   atomic.Pointer[rate.Limiter]
	sequence atomic.Int64
	logLimit rate.Sometimes
}

// NewRecorder returns a recorder with no budget.
func NewRecorder(options Options) *Recorder {
	r := &Recorder{options: options, queue: make(chan *corev1.Event, backlog), logLimit: rate.Sometimes{Interval: time.Minute}}
	r.sequence.Store(time.Now().UnixNano())
	r.SetBudget(0, 0)
	return r
}

// SetBudget sets the pace of the Normal Events that nobody asked for by name.
func (r *Recorder) SetBudget(perSecond float64, burst int) {
	if old := r.budget.Load(); old == nil || old.Limit() != rate.Limit(perSecond) || old.Burst() != burst {
		r.budget.Store(rate.NewLimiter(rate.Limit(perSecond), burst))
	}
}

// admits applies an `enabled` setting: true sends all, false none, and unset sends Normal ones within the budget.
func (r *Recorder) admits(enabled *bool, warning bool) bool {
	if enabled != nil {
		return *enabled
	}
	if warning || r.budget.Load().Allow() {
		return true
	}
	r.options.OnDropped(corev1.EventTypeNormal)
	return false
}

// Record queues an Event.
func (r *Recorder) Record(event Event) {
	suffix := event.Once
	if suffix == "" {
		suffix = strconv.FormatInt(r.sequence.Add(1), 16)
	}
	kind := corev1.EventTypeNormal
	if event.Warning {
		kind = corev1.EventTypeWarning
	}
	now := metav1.Now()
	prefix := strings.TrimRight(clip(event.Object.Name, maxNamePrefix), ".-")
	select {
	case r.queue <- &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: event.Object.Namespace, Name: prefix + "." + suffix, Annotations: event.Annotations},
		InvolvedObject: event.Object,
		Type:           kind, Reason: event.Reason, Message: clip(event.Message, maxMessage),
		Source: corev1.EventSource{Component: component}, ReportingController: component,
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}:
	default:
		r.options.OnDropped(kind)
	}
}

// Run sends Events until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	ctx = throttle.WithRank(ctx, throttle.Background)
	var running sync.WaitGroup
	for range senders {
		running.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case event := <-r.queue:
					r.options.Yield(ctx, event.FirstTimestamp.Add(maxYield))
					r.send(ctx, event)
				}
			}
		})
	}
	running.Wait()
}

func (r *Recorder) send(ctx context.Context, event *corev1.Event) {
	for try := 1; ; try++ {
		_, err := r.options.Client.Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{})
		if err == nil || apierrors.IsAlreadyExists(err) || ctx.Err() != nil {
			return
		}
		if try == tries || fault.Of(err) != fault.Passing {
			r.options.OnDropped(event.Type)
			r.logLimit.Do(func() {
				r.options.Log.WithError(err).WithField("namespace", event.Namespace).Warn("Could not record an Event")
			})
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Duration(try) * time.Second):
		}
	}
}

func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "")
}
