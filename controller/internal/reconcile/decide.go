package reconcile

import (
	"cmp"
	"context"
	"time"

	"github.com/sirupsen/logrus"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/locks"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/internal/lockstatus"
)

// maxRounds bounds how often engine and ledger may answer each other in one pass. Each round can take one more
// level of nested locks, so the real need is far lower.
const maxRounds = 128

// decider runs the engine against the ledger. It stores nothing.
type decider struct {
	locks    *locks.Keeper
	taskSets TaskSets
	lookup   func(context.Context, *store.Record) Lookup
	reporter Reporter
	now      func() time.Time
	log      *logrus.Entry
}

// decide returns nil if the outcome hangs on something that is still being read; the workflow is woken when it has
// been. It does too if the pass is too light for the work. An error is that of a read which should be tried again,
// and may come with a plan.
func (d decider) decide(s *subject, wf *v1alpha1.Workflow) (*pass.Plan, error) {
	if cause := s.settings.DefaultsUnknown; cause != nil && wf.Status.Phase == "" {
		d.reporter.HeldUp(s.record, cause)
		return nil, nil
	}
	lookup, now := d.lookup(s.ctx, s.record), d.now()
	snapshot := pass.Snapshot{
		Workflow: wf, MalformedSpec: s.document.MalformedSpec, MalformedStatus: s.document.MalformedStatus, EarlierSpec: s.earlierSpec,
		Now: now, Settings: s.settings.Engine, WorkLimit: s.budget.Work, WorkCeiling: s.budget.ceiling(), Sweep: s.sweep,
		Pods: s.podsOf(wf), Results: lookup.Results(), Refusals: s.attempts.Refusals(), Retries: s.attempts.Retries(now),
		Sources: lookup, Baseline: lookup.Baseline(),
	}
	if err := readTasks(s.ctx, d.taskSets, &snapshot); err != nil {
		return nil, err
	}
	plan := d.agree(s, snapshot)
	return plan, cmp.Or(lookup.Close(), s.ctx.Err())
}

// agree runs the engine until the ledger has nothing new to tell it.
func (d decider) agree(s *subject, snapshot pass.Snapshot) *pass.Plan {
	for range maxRounds {
		if s.ctx.Err() != nil {
			return nil
		}
		snapshot.Locks = d.locks.Standings(snapshot.Workflow.UID)
		plan := engine.Advance(snapshot, &s.memory)
		if plan.Overrun {
			s.result.Yielded, s.sweep = true, pass.Sweep{}
			return nil
		}
		answer := d.locks.Propose(lockstatus.Identity(plan.Workflow), plan.Demand)
		if answer.Changed && !plan.Workflow.Status.Phase.Completed() {
			continue
		}
		if answer.Undecided {
			return nil
		}
		if next, moved := lockstatus.Write(plan.Workflow, answer.Held, answer.Waiting); moved {
			plan.Workflow, plan.Deferrable = next, false
		}
		return &plan
	}
	s.logTo(d.log).Warn("The workflow's locks did not come to rest; trying again")
	s.result.requeueBy(d.now().Add(time.Second))
	return nil
}
