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
	"sluice.dev/sluice/controller/internal/podstate"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockstatus"
)

// maxRounds bounds how often engine and ledger may answer each other in one pass. Each round can take one more
// level of nested locks, so the real need is far lower.
const maxRounds = 128

// freeRounds is how many rounds of a pass that yields may each give up requests. See keepListed.
const freeRounds = 4

// decider runs the engine against the ledger. It stores nothing.
type decider struct {
	locks    *locks.Keeper
	taskSets TaskSets
	lookup   func(context.Context, *store.Record) Lookup
	reporter Reporter
	now      func() time.Time
	// draftFrom is [Options.DraftFrom].
	draftFrom int
	log       *logrus.Entry
}

// decision is a plan that the ledger agrees with. The zero value is none.
type decision struct {
	*pass.Plan

	// pods are those that the plan was made from.
	pods map[string]podstate.Pod
	// footprint is nil for a workflow that is too small for drafts.
	footprint *footprint
}

// decide returns no plan if the outcome hangs on something that is still being read; the workflow is woken when it has
// been. It does too if the pass is too light for the work. An error is that of a read which should be tried again,
// and may come with a plan.
func (d decider) decide(s *subject, wf *v1alpha1.Workflow) (decision, error) {
	if cause := s.settings.DefaultsUnknown; cause != nil && wf.Status.Phase == "" {
		d.reporter.HeldUp(s.record, cause)
		return decision{}, nil
	}
	lookup, now := d.lookup(s.ctx, s.record), d.now()
	snapshot := pass.Snapshot{
		Workflow: wf, MalformedSpec: s.document.MalformedSpec, MalformedStatus: s.document.MalformedStatus, EarlierSpec: s.earlierSpec,
		Now: now, Settings: s.settings.Engine, WorkLimit: s.budget.Work, WorkCeiling: s.budget.ceiling(), Sweep: s.sweep,
		Pods: s.podsOf(wf), Refusals: s.attempts.Refusals(), Retries: s.attempts.Retries(now),
		Sources: lookup, Baseline: lookup.Baseline(),
	}
	if err := readTasks(s.ctx, d.taskSets, &snapshot); err != nil {
		return decision{}, err
	}
	next := d.agree(s, snapshot)
	return next, cmp.Or(lookup.Close(), s.ctx.Err())
}

// agree runs the engine until the ledger has nothing new to tell it.
func (d decider) agree(s *subject, snapshot pass.Snapshot) decision {
	var earlier []lock.Request
	yielded := false
	for round := range maxRounds {
		if s.ctx.Err() != nil {
			return decision{}
		}
		snapshot.Locks = d.locks.Standings(snapshot.Workflow.UID)
		plan := engine.Advance(snapshot, &s.memory)
		if plan.Overrun {
			s.result.Yielded, s.sweep = true, pass.Sweep{}
			return decision{}
		}
		if yielded = yielded || plan.Yielded; yielded && round >= freeRounds {
			keepListed(&plan, earlier, snapshot.Now)
		}
		earlier = plan.Demand.Requests
		answer := d.locks.Propose(lockstatus.Identity(plan.Workflow), plan.Demand)
		if answer.Changed && !plan.Workflow.Status.Phase.Completed() {
			if len(plan.Changes) > 0 {
				s.memory.Recycle(plan.Workflow)
			}
			continue
		}
		if answer.Undecided {
			return decision{}
		}
		if next, moved := lockstatus.Write(plan.Workflow, answer.Held, answer.Waiting); moved {
			plan.Workflow, plan.Deferrable = next, false
		}
		agreed := decision{Plan: &plan, pods: snapshot.Pods}
		if d.draftFrom > 0 && len(plan.Workflow.Status.Nodes) >= d.draftFrom {
			agreed.footprint = footprintOf(&plan, answer.Held, answer.Waiting)
		}
		return agreed
	}
	s.logTo(d.log).Warn("The workflow's locks did not come to rest; trying again")
	s.result.requeueBy(d.now().Add(time.Second))
	return decision{}
}

// keepListed adds the requests of an earlier round to a plan, and leaves giving them up to the next pass. A round that
// yields stops at another place once a slot has been passed on, and so may take back the release that allowed it.
func keepListed(plan *pass.Plan, earlier []lock.Request, now time.Time) {
	if dropped := plan.Dropped(earlier); len(dropped) > 0 {
		plan.Demand.Requests, plan.WakeAt, plan.Deferrable = append(plan.Demand.Requests, dropped...), now, false
	}
}
