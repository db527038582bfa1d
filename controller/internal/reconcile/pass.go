package reconcile

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/store"
)

// Reconciler makes passes. It is safe for concurrent use, with one pass over a name at a time.
type Reconciler struct {
	options Options
	states  *states
	decider decider
	drafter drafter
	writer  writer
	actor   actor
}

// New returns a reconciler that remembers nothing yet.
func New(o Options) *Reconciler {
	pace := pace{now: o.Now, flushDelay: o.FlushDelay}
	return &Reconciler{
		options: o,
		states:  newStates(o.ResidentBytes, o.Now),
		decider: decider{locks: o.Locks, taskSets: o.TaskSets, lookup: o.Lookup, reporter: o.Reporter, now: o.Now, draftFrom: o.DraftFrom, log: o.Log},
		drafter: drafter{pods: o.Pods, locks: o.Locks, pace: pace},
		writer: writer{
			workflows: o.Workflows, locks: o.Locks, prerequisites: o.Prerequisites, reporter: o.Reporter,
			now: o.Now, pace: pace, maxBytes: o.MaxWorkflowBytes, log: o.Log,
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
	// Passes that follow one another without a write would fill all cores, as those that yield would.
	s.yielded = s.result.Yielded || s.draft != nil && !s.result.RequeueAt.After(r.options.Now())
	// The state is kept only while it is of use, so that a waiter costs no more than its record.
	if err != nil || s.record.Active() && (!s.record.Waits() || !s.flushAt.IsZero() || s.earlierSpec != nil || s.result.Yielded) {
		r.states.keep(key, s.state)
	} else {
		r.states.forget(key)
	}
	if s.record.Active() {
		s.result.Ending, s.result.Gather = s.record.ShuttingDown, s.gather
	}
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
	if s.record = r.options.Workflows.Get(s.key); s.draft == nil || !s.record.Active() || s.record.UID != s.draft.workflow.UID {
		r.options.Pods.Unshelve(s.key)
	}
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
	stored := s.load(r.options.Workflows)
	if err := s.loadOffloaded(r.options.Workflows); err != nil {
		r.options.Reporter.HeldUp(s.record, err)
		return err
	}
	r.drafter.replay(s, stored)
	wf := s.latest()
	next, lookupErr := r.decider.decide(s, wf)
	if next.Plan == nil {
		return lookupErr
	}
	s.result.requeueBy(next.WakeAt)
	s.gather = gatherTime(s, next.Plan)
	return errors.Join(r.carryOut(s, wf, next), lookupErr)
}

// carryOut makes a decision durable, in the new pods or in the status, and then acts on it.
func (r *Reconciler) carryOut(s *subject, before *v1alpha1.Workflow, next decision) error {
	plan := next.Plan
	if pages, taken := r.drafter.take(s, before, next); taken {
		s.sweep, s.result.Yielded = plan.Sweep, plan.Yielded
		defer r.drafter.recycle(s, before)
		return r.actor.actOnDraft(s, plan, pages)
	}
	if r.writer.postpone(s, before, plan) {
		return nil
	}
	s.pods = append(s.pods, r.options.Pods.Unshelve(s.key)...)
	if err := r.writer.persist(s, plan); err != nil || !s.record.Active() {
		return err
	}
	s.sweep, s.footprint, s.earlierSpec, s.result.Yielded = plan.Sweep, next.footprint, nil, plan.Yielded
	return r.actor.act(s, before, plan)
}

// Flush stores every draft, for a successor that may not know of journals. No other pass may be under way.
func (r *Reconciler) Flush(ctx context.Context, budget Budget) error {
	var errs []error
	for _, key := range r.states.drafts() {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		kept := r.states.take(key)
		kept.footprint = nil
		r.states.keep(key, kept)
		_, err := r.Reconcile(ctx, key, budget)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// guarded fails the one workflow whose pass panics.
func (r *Reconciler) guarded(s *subject, pass func() error) error {
	panicked, err := r.catch(s, pass)
	if !panicked || !s.record.Active() {
		return err
	}
	_, err = r.catch(s, func() error {
		s.decoded = decoded{} // The panic may have left it half changed.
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
