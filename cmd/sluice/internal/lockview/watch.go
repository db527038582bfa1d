package lockview

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/semaphore"
)

// pause is the least time between two reports, so that a burst of changes is shown as one.
const pause = 100 * time.Millisecond

type configMapInformer = informers.Informer[*corev1.ConfigMap]

type watcher struct {
	*Reader

	monitor *informers.Monitor
	running sync.WaitGroup
	changed chan struct{}
	// followed has a watch for each ConfigMap that a lock has named so far.
	followed map[semaphore.ConfigMap]*configMapInformer

	mu     sync.Mutex
	states map[types.UID]*workflow
}

// Watch calls show with the present state and then with each that differs, until ctx ends or show fails.
func (r *Reader) Watch(ctx context.Context, show func(Report) error) error {
	scope, err := r.scope(ctx)
	if err != nil {
		return err
	}
	quiet := logrus.New()
	quiet.SetOutput(io.Discard) // Trouble is part of the report.
	w := &watcher{
		Reader: r, monitor: informers.NewMonitor(logrus.NewEntry(quiet)), changed: make(chan struct{}, 1),
		followed: map[semaphore.ConfigMap]*configMapInformer{}, states: map[types.UID]*workflow{},
	}
	defer w.running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	workflows := w.watchWorkflows(ctx, scope)
	labelled := w.watchConfigMaps(ctx, informers.Options[*corev1.ConfigMap]{Namespaces: []string{r.filter.Namespace}, LabelSelector: labelledLimits})
	var last *Report
	for ctx.Err() == nil {
		seen := w.observe(ctx, scope, labelled)
		if health := workflows.Health()[0]; health.Broken {
			return health.LastError
		} else if health.LastError != nil {
			seen.notes = []string{fmt.Sprintf("This may be out of date: %v.", health.LastError)}
		}
		if report := seen.report(r.filter); ctx.Err() == nil && !reflect.DeepEqual(&report, last) {
			if err := show(report); err != nil {
				return err
			}
			last = &report
		}
		w.awaitChange(ctx, len(seen.notes) > 0)
	}
	return nil
}

// awaitChange does not wait long while the watch is down, since nothing tells of its return.
func (w *watcher) awaitChange(ctx context.Context, down bool) {
	var retry <-chan time.Time
	if down {
		retry = time.After(time.Second)
	}
	select {
	case <-ctx.Done():
	case <-retry:
	case <-w.changed:
		time.Sleep(pause)
	}
}

func (w *watcher) observe(ctx context.Context, scope string, labelled *configMapInformer) observation {
	w.mu.Lock()
	defer w.mu.Unlock()
	return observation{
		workflows: slices.Collect(maps.Values(w.states)), onlyIn: scope, labelled: slices.Collect(labelled.All()),
		configMap: func(ref semaphore.ConfigMap) (*corev1.ConfigMap, error) { return w.follow(ctx, ref) },
	}
}

func (w *watcher) signal() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *watcher) watchWorkflows(ctx context.Context, scope string) *informers.Informer[*unstructured.Unstructured] {
	return start(ctx, w, informers.Options[*unstructured.Unstructured]{
		Resource: v1alpha1.ResourceWorkflows, API: informers.Typed(w.workflows.Namespace),
		Namespaces: []string{scope}, LabelSelector: unfinished,
		OnChange: func(change informers.Change[*unstructured.Unstructured]) {
			uid, state := change.Object.GetUID(), readWorkflow(change.Object)
			w.mu.Lock()
			defer w.mu.Unlock()
			if w.states[uid] = state; state == nil || change.Deleted {
				delete(w.states, uid)
			}
			w.signal()
		},
	})
}

func (w *watcher) watchConfigMaps(ctx context.Context, options informers.Options[*corev1.ConfigMap]) *configMapInformer {
	options.Resource, options.API = "configmaps", informers.Typed(w.core.ConfigMaps)
	options.OnChange = func(informers.Change[*corev1.ConfigMap]) { w.signal() }
	return start(ctx, w, options)
}

// start returns once the informer has its first state, or has been refused.
func start[T informers.Object](ctx context.Context, w *watcher, options informers.Options[T]) *informers.Informer[T] {
	options.Monitor = w.monitor
	options.OnSynced = func(string) { w.signal() }
	options.OnError = func(*informers.WatchError) { w.signal() }
	informer := informers.New(options)
	w.running.Go(func() { informer.Run(ctx) })
	_ = informer.WaitSettled(ctx) // It fails only when ctx has ended, which ends the watch.
	return informer
}

func (w *watcher) follow(ctx context.Context, ref semaphore.ConfigMap) (*corev1.ConfigMap, error) {
	informer := w.followed[ref]
	if informer == nil {
		informer = w.watchConfigMaps(ctx, informers.Options[*corev1.ConfigMap]{
			Namespaces: []string{ref.Namespace}, FieldSelector: fields.OneTermEqualSelector("metadata.name", ref.Name).String(),
		})
		w.followed[ref] = informer
	}
	if err := informer.Readable(ref.Namespace); err != nil {
		return nil, errors.New(err.Error()) // Not wrapped: no refusal may pass for the ConfigMap's absence.
	}
	if configMap, found := informer.Get(ref.Namespace, ref.Name); found {
		return configMap, nil
	}
	return nil, apierrors.NewNotFound(corev1.Resource("configmaps"), ref.Name)
}
