// Package tasksets does the controller's I/O on WorkflowTaskSets. It writes only their specs, and never shows a
// version older than its own last write.
package tasksets

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/fault"
	"sluice.dev/sluice/controller/internal/store"
)

// annotationRun has the workflow's status.startedAt. `argo retry` keeps the IDs of the nodes and changes that.
const annotationRun = "sluice.dev/run"

var errOutdated = errors.New("the workflow's WorkflowTaskSet was not as last seen")

// Options say what a Manager works with.
type Options struct {
	Client     *v1alpha1.Client
	Namespaces []string
	// Selector picks the objects of the instance InstanceID.
	Selector, InstanceID string
	Monitor              *informers.Monitor
	// Wake asks for a pass over a workflow. It must not block.
	Wake func(cache.ObjectName)
}

// Manager follows the sets of unfinished workflows. The caller runs its informer.
type Manager struct {
	*informers.Informer[*v1alpha1.WorkflowTaskSet]

	options Options

	mu   sync.Mutex
	sets map[cache.ObjectName]*v1alpha1.WorkflowTaskSet
	// unconfirmed are the sets that must be read, since a write returned an error and may have landed.
	unconfirmed map[cache.ObjectName]bool
}

// New returns a manager that knows no set yet.
func New(o Options) *Manager {
	m := &Manager{options: o, sets: map[cache.ObjectName]*v1alpha1.WorkflowTaskSet{}, unconfirmed: map[cache.ObjectName]bool{}}
	m.Informer = informers.New(informers.Options[*v1alpha1.WorkflowTaskSet]{
		Resource: v1alpha1.ResourceWorkflowTaskSets, API: informers.Typed[*v1alpha1.WorkflowTaskSetList](o.Client.WorkflowTaskSets),
		// Argo labels the sets of finished workflows, and leaves them. Only http and plugin steps need the resource.
		Namespaces: o.Namespaces, LabelSelector: v1alpha1.LabelCompleted + "!=true," + o.Selector, Optional: true, Monitor: o.Monitor,
		Transform: func(set *v1alpha1.WorkflowTaskSet) *v1alpha1.WorkflowTaskSet {
			set.ManagedFields = nil
			return set
		},
		OnChange: func(change informers.Change[*v1alpha1.WorkflowTaskSet]) {
			if change.Deleted {
				m.forget(change.Object)
			} else {
				m.observe(change.Object)
			}
			o.Wake(cache.MetaObjectToName(change.Object))
		},
	})
	return m
}

func (m *Manager) observe(set *v1alpha1.WorkflowTaskSet) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if key := cache.MetaObjectToName(set); m.sets[key] == nil || store.Newer(set.ResourceVersion, m.sets[key].ResourceVersion) {
		m.sets[key] = set
	}
}

func (m *Manager) forget(set *v1alpha1.WorkflowTaskSet) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if key := cache.MetaObjectToName(set); m.sets[key] != nil && m.sets[key].UID == set.UID {
		delete(m.sets, key)
	}
}

func (m *Manager) setUnconfirmed(key cache.ObjectName, unconfirmed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if delete(m.unconfirmed, key); unconfirmed {
		m.unconfirmed[key] = true
	}
}

// latest returns the set of a name, whoever's it is, or nil.
func (m *Manager) latest(ctx context.Context, key cache.ObjectName) (*v1alpha1.WorkflowTaskSet, error) {
	m.mu.Lock()
	known, unconfirmed := m.sets[key], m.unconfirmed[key]
	m.mu.Unlock()
	if !unconfirmed {
		return known, nil
	}
	live, err := m.options.Client.WorkflowTaskSets(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	switch {
	case err == nil:
		m.observe(live)
	case !apierrors.IsNotFound(err):
		return nil, fmt.Errorf("reading the WorkflowTaskSet after a failed write: %w", err)
	case known != nil:
		m.forget(known)
	}
	m.setUnconfirmed(key, false)
	return m.latest(ctx, key)
}

// Of returns the set of a workflow's present run, or nil.
func (m *Manager) Of(ctx context.Context, wf *v1alpha1.Workflow) (*v1alpha1.WorkflowTaskSet, error) {
	set, err := m.latest(ctx, cache.MetaObjectToName(wf))
	if set == nil || !isCurrent(set, wf) {
		return nil, err
	}
	return set, nil
}

func isCurrent(set *v1alpha1.WorkflowTaskSet, wf *v1alpha1.Workflow) bool {
	run, marked := set.Annotations[annotationRun]
	return len(set.OwnerReferences) > 0 && set.OwnerReferences[0].UID == wf.UID &&
		set.Labels[v1alpha1.LabelCompleted] != "true" && (!marked || run == runOf(wf))
}

func runOf(wf *v1alpha1.Workflow) string { return strconv.FormatInt(wf.Status.StartedAt.Unix(), 10) }

// Change adds tasks to a workflow's set, in one write, and removes those that are nil. It replaces the set of an
// earlier run or a namesake.
func (m *Manager) Change(ctx context.Context, wf *v1alpha1.Workflow, tasks map[string]v1alpha1.Opaque) error {
	key := cache.MetaObjectToName(wf)
	set, err := m.latest(ctx, key)
	if err == nil && set != nil && !isCurrent(set, wf) {
		set, err = nil, m.delete(ctx, set)
	}
	if err != nil {
		return err
	}
	if set == nil {
		set, err = m.create(ctx, wf, tasks)
	} else {
		set, err = m.patch(ctx, set, tasks)
	}
	switch {
	case err == nil:
		m.observe(set)
	case apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err):
		err = fmt.Errorf("%w: %s", errOutdated, err.Error()) // It is no refusal.
		fallthrough
	case fault.Of(err) == fault.Passing:
		m.setUnconfirmed(key, true)
	}
	return err
}

func (m *Manager) create(ctx context.Context, wf *v1alpha1.Workflow, tasks map[string]v1alpha1.Opaque) (*v1alpha1.WorkflowTaskSet, error) {
	set := &v1alpha1.WorkflowTaskSet{ObjectMeta: metav1.ObjectMeta{
		Name: wf.Name, Namespace: wf.Namespace, Labels: map[string]string{v1alpha1.LabelWorkflow: wf.Name},
		Annotations:     map[string]string{annotationRun: runOf(wf)},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindWorkflow, Name: wf.Name, UID: wf.UID}},
	}}
	if m.options.InstanceID != "" {
		set.Labels[v1alpha1.LabelInstanceID] = m.options.InstanceID
	}
	set.Spec.Tasks = map[string]v1alpha1.Opaque{}
	for id, task := range tasks {
		if task != nil {
			set.Spec.Tasks[id] = task
		}
	}
	return m.options.Client.WorkflowTaskSets(wf.Namespace).Create(ctx, set, metav1.CreateOptions{})
}

func (m *Manager) patch(ctx context.Context, set *v1alpha1.WorkflowTaskSet, tasks map[string]v1alpha1.Opaque) (*v1alpha1.WorkflowTaskSet, error) {
	patch, err := json.Marshal(map[string]v1alpha1.WorkflowTaskSetSpec{"spec": {Tasks: tasks}})
	if err != nil {
		return nil, err
	}
	return m.options.Client.WorkflowTaskSets(set.Namespace).Patch(ctx, set.Name, types.MergePatchType, patch, metav1.PatchOptions{})
}

// Delete removes the set of a name, if there is one. Its agent then cancels what it does.
func (m *Manager) Delete(ctx context.Context, key cache.ObjectName) error {
	set, err := m.latest(ctx, key)
	if set == nil {
		return err
	}
	return m.delete(ctx, set)
}

func (m *Manager) delete(ctx context.Context, set *v1alpha1.WorkflowTaskSet) error {
	err := m.options.Client.WorkflowTaskSets(set.Namespace).Delete(ctx, set.Name, *metav1.NewPreconditionDeleteOptions(string(set.UID)))
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return err
	}
	m.forget(set)
	return nil
}
