// Package taskset serves a workflow's WorkflowTaskSet: it runs the http and plugin steps in its spec, and keeps their
// states in its status.
//
// A task is stored as Running before anything is sent for it, and its entry goes only once the task has left the spec
// and its work has ended. So the controller knows when a stopped step's slot is free, and a later agent knows what
// may have been sent.
package taskset

import (
	"context"
	"fmt"
	"log"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/agent/plugin"
	"sluice.dev/sluice/internal/agent/request"
	"sluice.dev/sluice/internal/agent/task"
)

// drainTime is how long requests may still take once the agent is told to end. It is within a pod's default grace.
const drainTime = 20 * time.Second

// Options say what an agent works with.
type Options struct {
	Client   *v1alpha1.Client
	Workflow task.Workflow
	// Workers is how many requests may be under way at once.
	Workers  int
	Requests *request.Sender
	Plugins  *plugin.Client
	Log      *log.Logger
}

// agent is the state of the one goroutine that reads and writes the set.
type agent struct {
	worker *worker
	writer writer
	owner  types.UID
	// set is the newest version seen. It is empty if there is none, or it is another workflow's.
	set *v1alpha1.WorkflowTaskSet
	// runs are the tasks that were taken up, until they have ended and left the spec.
	runs map[string]*run
	// draining means that no more are taken up.
	draining bool
}

type run struct {
	set    types.UID
	cancel context.CancelFunc
	ended  bool
}

// Serve works until stop ends, and then lets the requests that are under way finish. It returns early only if the
// service account lacks a permission.
func Serve(stop context.Context, o Options) error {
	var goroutines sync.WaitGroup
	defer goroutines.Wait()
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()

	sets := o.Client.WorkflowTaskSets(o.Workflow.Namespace)
	selector := fields.OneTermEqualSelector("metadata.name", o.Workflow.Name).String()
	// The watch below would try for ever, and nobody would hear why.
	if _, err := sets.List(stop, metav1.ListOptions{FieldSelector: selector}); apierrors.IsForbidden(err) {
		return lacksRole(err)
	}
	_, _, versions, done := watchtools.NewIndexerInformerWatcher(&cache.ListWatch{
		ListWithContextFunc: func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
			// Any older state could lack a stored reply.
			options.FieldSelector, options.ResourceVersion = selector, ""
			return sets.List(ctx, options)
		},
		WatchFuncWithContext: func(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = selector
			return sets.Watch(ctx, options)
		},
	}, &v1alpha1.WorkflowTaskSet{})
	defer func() { versions.Stop(); cancel(); <-done }()

	a := &agent{
		worker: &worker{Options: o, stop: stop, slots: make(chan struct{}, o.Workers), reports: make(chan report), ended: make(chan string)},
		writer: writer{sets: sets, log: o.Log}, owner: types.UID(o.Workflow.UID), set: &v1alpha1.WorkflowTaskSet{}, runs: map[string]*run{},
	}
	a.worker.start = func(work func()) { goroutines.Go(work) }
	return a.loop(ctx, versions.ResultChan())
}

func lacksRole(err error) error {
	return fmt.Errorf("the workflow's service account needs list and watch on workflowtasksets, and patch on workflowtasksets/status: %w", err)
}

func (a *agent) loop(ctx context.Context, versions <-chan watch.Event) error {
	stop := a.worker.stop.Done()
	var drained, due <-chan time.Time
	for !a.draining || a.busy() {
		select {
		case event := <-versions:
			a.observe(ctx, event)
		case r := <-a.worker.reports:
			a.writer.add(r)
		case id := <-a.worker.ended:
			a.runs[id].ended = true
			a.follow(ctx)
		case <-stop:
			stop, drained, a.draining = nil, time.After(drainTime), true
		case <-drained:
			return nil
		case <-due:
			pause, err := a.writer.write(ctx, a.set, a.withdrawn(), func(written *v1alpha1.WorkflowTaskSet) {
				a.observe(ctx, watch.Event{Type: watch.Modified, Object: written})
			})
			if err != nil {
				return err
			}
			if due = nil; pause > 0 {
				due = time.After(pause)
			}
			continue
		}
		if due == nil {
			due = time.After(linger)
		}
	}
	return nil
}

func (a *agent) busy() bool {
	for _, r := range a.runs {
		if !r.ended {
			return true
		}
	}
	return false
}

func (a *agent) observe(ctx context.Context, event watch.Event) {
	set, ok := event.Object.(*v1alpha1.WorkflowTaskSet)
	if !ok {
		return
	}
	order, _ := resourceversion.CompareResourceVersion(set.ResourceVersion, a.set.ResourceVersion)
	switch {
	case event.Type == watch.Deleted && set.UID == a.set.UID:
		a.set = &v1alpha1.WorkflowTaskSet{}
	case event.Type == watch.Deleted || order < 0:
		return
	case !ownedBy(set, a.owner):
		// A later workflow of this name has an agent of its own, perhaps under another account.
		a.set = &v1alpha1.WorkflowTaskSet{}
	default:
		a.set = set
	}
	a.follow(ctx)
}

func ownedBy(set *v1alpha1.WorkflowTaskSet, workflow types.UID) bool {
	return len(set.OwnerReferences) > 0 && set.OwnerReferences[0].UID == workflow
}

// follow cancels the tasks that have left the spec, and takes up those that have entered it.
func (a *agent) follow(ctx context.Context) {
	for id, r := range a.runs {
		if _, wanted := a.set.Spec.Tasks[id]; !wanted || r.set != a.set.UID {
			if r.cancel(); r.ended {
				delete(a.runs, id)
			}
		}
	}
	for id, template := range a.set.Spec.Tasks {
		earlier, begun := a.set.Status.Nodes[id]
		if a.runs[id] == nil && !earlier.Phase.Finished() && !a.draining {
			work, cancel := context.WithCancel(ctx)
			a.runs[id] = &run{set: a.set.UID, cancel: cancel}
			a.worker.begin(ctx, job{ctx: work, id: id, template: template, begun: begun})
		}
	}
}

// withdrawn lists the entries of the status whose task has left the spec, and does nothing any more.
func (a *agent) withdrawn() (ids []string) {
	for id := range a.set.Status.Nodes {
		if _, wanted := a.set.Spec.Tasks[id]; !wanted && a.runs[id] == nil {
			ids = append(ids, id)
		}
	}
	return ids
}
