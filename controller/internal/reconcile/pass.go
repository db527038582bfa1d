package reconcile

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/controller/internal/store"
)

// Reconciler makes passes. It is safe for concurrent use, with one pass over a name at a time.
type Reconciler struct {
	options Options
	states  *states
	decider decider
	writer  writer
	actor   actor
}

// New returns a reconciler that remembers nothing yet.
func New(o Options) *Reconciler {
	return &Reconciler{
		options: o,
		states:  newStates(o.ResidentBytes, o.Now),
		decider: decider{locks: o.Locks, taskSets: o.TaskSets, lookup: o.Lookup, reporter: o.Reporter, now: o.Now, log: o.Log},
		writer: writer{
			workflows: o.Workflows, locks: o.Locks, prerequisites: o.Prerequisites, reporter: o.Reporter,
			now: o.Now, flushDelay: o.FlushDelay, maxBytes: o.MaxWorkflowBytes, log: o.Log,
		},
		actor: actor{
			pods: o.Pods, taskSets: o.TaskSets, workflows: o.Workflows, locks: o.Locks, prerequisites: o.Prerequisites, reporter: o.Reporter,
			resolveEntrypoint: o.ResolveEntrypoint, now: o.Now,
		},
	}
}

// Reconcile makes one pass over the workflows of a name.
func (r *Reconciler) Reconcile(ctx context.Context, key cache.ObjectName, budget Budget) (Result, error) {
	s := &subject{state: r.states.take(key), ctx: ctx, key: key, settings: r.options.Settings(key.Namespace), budget: budget}
	err := r.guarded(s, func() error { return r.pass(s) })
	s.yielded = s.result.Yielded
	// The state is kept only while it is of use, so that a waiter costs no more than its record.
	if err != nil || s.record.Active() && (!s.record.Waits() || !s.flushAt.IsZero() || s.earlierSpec != nil || s.result.Yielded) {
		r.states.keep(key, s.state)
	} else {
		r.states.forget(key)
	}
	s.result.Ending = s.record.Active() && s.record.ShuttingDown
	return s.result, err
}

// IsLarge reports whether even a light pass over a workflow is long, and more such passes may follow without end.
func (r *Reconciler) IsLarge(key cache.ObjectName) bool {
	record := r.options.Workflows.Get(key)
	return record.Active() && !record.Terminating && (record.Size() > largeBytes/2 || r.states.yielded(key))
}

func (r *Reconciler) pass(s *subject) (err error) {
	if err := r.writer.confirm(s); err != nil {
		return err
	}
	s.record = r.options.Workflows.Get(s.key)
	if s.pods, err = r.options.Pods.Confirmed(s.ctx, s.key, &s.attempts); err != nil {
		return err
	}
	if err := r.complete(s); err != nil || !s.record.Active() {
		return err
	}
	if err := r.advance(s); err != nil || s.record.Active() {
		return err
	}
	return r.complete(s)
}

func (r *Reconciler) complete(s *subject) error {
	err := r.options.Complete(s.ctx, s.key, s.record, s.pods)
	if s.record != nil && !s.record.Active() {
		err = errors.Join(err, r.options.TaskSets.Delete(s.ctx, s.key))
	}
	return err
}

func (r *Reconciler) advance(s *subject) error {
	if start := s.record.CreationTimestamp.Add(s.settings.InitialDelay); s.settings.InitialDelay > 0 && s.record.Phase == "" && r.options.Now().Before(start) {
		s.result.requeueBy(start)
		return nil
	}
	if s.record.DecodeSize(s.document) > largeBytes {
		if s.budget.Light {
			s.result.Yielded = true
			return nil
		}
		if err := r.states.makeRoom(s.key, s.record.Size()); err != nil {
			return err
		}
	}
	wf := s.load(r.options.Workflows)
	if err := s.loadOffloaded(r.options.Workflows); err != nil {
		r.options.Reporter.HeldUp(s.record, err)
		return err
	}
	plan, lookupErr := r.decider.decide(s, wf)
	if plan == nil {
		return lookupErr
	}
	s.result.requeueBy(plan.WakeAt)
	if r.writer.postpone(s, wf, plan) {
		return lookupErr
	}
	if err := r.writer.persist(s, wf, plan); err != nil || !s.record.Active() {
		return err
	}
	s.sweep, s.earlierSpec, s.result.Yielded = plan.Sweep, nil, plan.Yielded
	return errors.Join(r.actor.act(s, wf, plan), lookupErr)
}

// guarded fails the one workflow whose pass panics.
func (r *Reconciler) guarded(s *subject, pass func() error) error {
	panicked, err := r.catch(s, pass)
	if !panicked || !s.record.Active() {
		return err
	}
	_, err = r.catch(s, func() error {
		s.document = nil // The panic may have left it half changed.
		if err := r.writer.abandon(s, err.Error()); err != nil {
			return err
		}
		return r.complete(s)
	})
	return err
}

func (r *Reconciler) catch(s *subject, do func() error) (panicked bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.logTo(r.options.Log).WithField("stack", string(debug.Stack())).Errorf("Recovered from a panic: %v", cause)
			r.options.Reporter.Panicked()
			panicked, err = true, fmt.Errorf("internal error in the controller: %v", cause)
		}
	}()
	return false, do()
}

// Enqueue gives the ledger what a new workflow asks for, and stores nothing. It lets those that came while nobody
// led take their places before the first grant.
func (r *Reconciler) Enqueue(ctx context.Context, record *store.Record, budget Budget) {
	s := &subject{state: &state{}, ctx: ctx, key: record.Key(), settings: r.options.Settings(record.Namespace), record: record, budget: budget}
	if s.settings.InitialDelay > 0 || record.Size() > largeBytes {
		return
	}
	// The workflow's own pass meets the same error or panic, and deals with it.
	_, _ = r.catch(s, func() error {
		_, err := r.decider.decide(s, s.load(r.options.Workflows))
		return err
	})
}
