// Package cron starts the workflows of CronWorkflows.
//
// A tick is a time at which a schedule fires. It is first claimed in the CronWorkflow's status, by a write that
// carries the resource version, and only the process that claimed it creates its workflow. So no tick runs twice.
// The price is that a crash between those two requests loses the tick, which the status then says.
package cron

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/metrics"
	"sluice.dev/sluice/controller/internal/store"
)

const (
	passTimeout = 30 * time.Second
	// finishTime is how long a stop waits for a claimed tick's workflow to be created.
	finishTime = 2 * time.Second
)

// Options say what a Scheduler works with. All but Namespaces and Selector are required.
type Options struct {
	// Dynamic carries objects untyped, so that one with wrong types cannot block the watch.
	Dynamic dynamic.Interface
	// Client is the REST client of the API group.
	Client     rest.Interface
	Namespaces []string
	// Selector picks the CronWorkflows of this controller instance.
	Selector string
	Workers  int

	// Children returns the cached workflows that carry a CronWorkflow's label. It may lag.
	Children func(cron cache.ObjectName) []*store.Record
	// Validate is validate.CronWorkflow, with the namespace's defaults and templates.
	Validate func(context.Context, *v1alpha1.CronWorkflow) error
	Config   func() *config.Config
	// Warn records a Warning Event.
	Warn    func(object corev1.ObjectReference, reason, message string)
	Monitor *informers.Monitor
	Metrics *metrics.Metrics
	Log     *logrus.Entry
}

// Scheduler runs CronWorkflows.
type Scheduler struct {
	options  Options
	informer *informers.Informer[*unstructured.Unstructured]
	queue    workqueue.TypedRateLimitingInterface[cache.ObjectName]

	mu       sync.Mutex
	memories map[cache.ObjectName]memory
}

// memory is what this process knows of a CronWorkflow beyond its status.
type memory struct {
	uid    types.UID
	cursor cursor
	// written is the resource version of our last write.
	written string
	// pendingTick is the tick that we claimed, or may have, and whose workflow we have yet to create.
	pendingTick time.Time
}

// New returns a scheduler that watches nothing until it is run.
func New(options Options) *Scheduler {
	s := &Scheduler{
		options:  options,
		memories: map[cache.ObjectName]memory{},
		queue: workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](20*time.Millisecond, 10*time.Second),
			workqueue.TypedRateLimitingQueueConfig[cache.ObjectName]{Name: "cron_wf_queue", MetricsProvider: options.Metrics.Queues()}),
	}
	s.informer = informers.New(informers.Options[*unstructured.Unstructured]{
		Resource:      v1alpha1.ResourceCronWorkflows,
		API:           informers.Typed[*unstructured.UnstructuredList](s.resource(v1alpha1.ResourceCronWorkflows).Namespace),
		Namespaces:    options.Namespaces,
		LabelSelector: options.Selector,
		Monitor:       options.Monitor,
		Transform: func(object *unstructured.Unstructured) *unstructured.Unstructured {
			object.SetManagedFields(nil)
			return object
		},
		OnChange: func(change informers.Change[*unstructured.Unstructured]) {
			s.Wake(cache.MetaObjectToName(change.Object))
		},
	})
	return s
}

func (s *Scheduler) resource(name string) dynamic.NamespaceableResourceInterface {
	return s.options.Dynamic.Resource(v1alpha1.GroupVersion.WithResource(name))
}

// Wake has a CronWorkflow looked at, as it must be when one of its workflows appears, finishes or goes.
func (s *Scheduler) Wake(cron cache.ObjectName) { s.queue.Add(cron) }

// WakeAll has every CronWorkflow looked at, for an edit of the config or of a template.
func (s *Scheduler) WakeAll() {
	for object := range s.informer.All() {
		s.Wake(cache.MetaObjectToName(object))
	}
}

// Awaits reports whether a finished workflow may have yet to be counted by its CronWorkflow.
func (s *Scheduler) Awaits(workflow *store.Record) bool {
	if workflow.Cron == "" {
		return false
	}
	if err := s.informer.Readable(workflow.Namespace); err != nil {
		return errors.Is(err, informers.ErrNotSynced)
	}
	object, found := s.informer.Get(workflow.Namespace, workflow.Cron)
	if !found || object.GetDeletionTimestamp() != nil {
		return false
	}
	return store.Newer(s.recall(object).written, object.GetResourceVersion()) ||
		activeIndex(&v1alpha1.CronWorkflow{Status: readStatus(object)}, workflow.Name) >= 0
}

func (s *Scheduler) recall(object *unstructured.Unstructured) memory {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m := s.memories[cache.MetaObjectToName(object)]; m.uid == object.GetUID() {
		return m
	}
	return memory{uid: object.GetUID()}
}

func (s *Scheduler) remember(key cache.ObjectName, m memory) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.uid == "" {
		delete(s.memories, key)
	} else {
		s.memories[key] = m
	}
}

// Run watches and schedules until ctx ends. It may be called once, when the unfinished workflows have been listed.
func (s *Scheduler) Run(ctx context.Context) {
	working, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	var workers sync.WaitGroup
	for range max(s.options.Workers, 1) {
		workers.Go(func() {
			for key, closed := s.queue.Get(); !closed && ctx.Err() == nil; key, closed = s.queue.Get() {
				s.work(working, key)
			}
		})
	}
	s.informer.Run(ctx)
	s.queue.ShutDown()
	defer time.AfterFunc(finishTime, abort).Stop()
	workers.Wait()
}

func (s *Scheduler) work(ctx context.Context, key cache.ObjectName) {
	log := s.options.Log.WithFields(logrus.Fields{"namespace": key.Namespace, "cronWorkflow": key.Name})
	defer s.queue.Done(key)
	defer func() {
		if cause := recover(); cause != nil {
			s.options.Metrics.Error(metrics.CausePanic)
			log.WithField("stack", string(debug.Stack())).Errorf("A pass over a CronWorkflow panicked: %v", cause)
			s.queue.AddAfter(key, time.Minute)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	err := s.sync(ctx, key, log)
	if err == nil {
		s.queue.Forget(key)
		return
	}
	if !apierrors.IsConflict(err) && s.queue.NumRequeues(key)%10 == 0 {
		log.WithError(err).Warn("Cannot bring a CronWorkflow up to date; trying again")
	}
	s.queue.AddRateLimited(key)
}

func (s *Scheduler) sync(ctx context.Context, key cache.ObjectName, log *logrus.Entry) error {
	object, found := s.informer.Get(key.Namespace, key.Name)
	if !found || object.GetDeletionTimestamp() != nil {
		s.remember(key, memory{})
		return nil
	}
	p := &pass{Scheduler: s, key: key, object: object, memory: s.recall(object), log: log}
	if store.Newer(p.memory.written, object.GetResourceVersion()) {
		return nil // The watch is about to bring our own write.
	}
	defer func() { s.remember(key, p.memory) }()
	return p.run(ctx)
}
