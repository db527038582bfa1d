package controller

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine"
	"sluice.dev/sluice/controller/internal/fault"
	"sluice.dev/sluice/controller/internal/prerequisites"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/controller/internal/throttle"
)

const (
	// flushDelay is how long a change that nothing waits on, such as a pod that began to run, may go unstored.
	// It grows by flushDelayPerNode, since the write does.
	flushDelay        = 250 * time.Millisecond
	flushDelayPerNode = 500 * time.Microsecond
	// runningCompressAbove is the size from which a running workflow's nodes are compressed. The API server
	// parses plain nodes on every write, which costs it far more than one string does.
	runningCompressAbove = 256 << 10
	// lastWriteSlack lets a workflow that has outgrown its limit say so. It stays under etcd's own limit.
	lastWriteSlack = 256 << 10
)

// errOvertaken means that somebody else wrote the workflow first.
var errOvertaken = errors.New("the workflow changed while it was being decided on")

// postpone reports whether a plan is left for a later pass, which will store it together with what follows.
func (p *pass) postpone(wf *v1alpha1.Workflow, plan engine.Plan) bool {
	if plan.Workflow == wf || !plan.Deferrable || len(plan.Start)+len(plan.Stop)+len(plan.Restart)+len(plan.Replace) > 0 {
		return false
	}
	now := time.Now()
	if p.state.flushAt.IsZero() {
		p.state.flushAt = now.Add(flushDelay + time.Duration(len(wf.Status.Nodes))*flushDelayPerNode)
	}
	if !now.Before(p.state.flushAt) {
		return false
	}
	p.wakeBy(p.state.flushAt)
	return true
}

// persist stores the plan's version, if it is a new one, and tells the ledger.
func (p *pass) persist(wf *v1alpha1.Workflow, plan engine.Plan) error {
	p.state.flushAt = time.Time{}
	if plan.Workflow == wf {
		p.locks.Settle(wf.UID, true)
		return nil
	}
	if plan.Workflow.Status.Phase.Completed() {
		if err := p.removePrerequisites(&plan); err != nil {
			return err
		}
	}
	err := p.write(plan, p.options.MaxWorkflowBytes)
	switch {
	case err == nil:
		p.locks.Settle(wf.UID, true)
		p.announce(wf, plan)
		return nil
	case errors.Is(err, store.ErrTooLarge) || fault.Of(err) == fault.Final && !apierrors.IsForbidden(err):
		p.state.unsettled = nil
		p.locks.Settle(wf.UID, false)
		return p.abandon(err.Error())
	}
	return err
}

func (p *pass) write(plan engine.Plan, maxBytes int) error {
	version := store.Version{Workflow: plan.Workflow, SpecChanged: plan.SpecChanged, MaxBytes: maxBytes}
	version.CompressAbove = p.options.MaxWorkflowBytes
	if !plan.Workflow.Status.Phase.Completed() {
		version.CompressAbove = min(version.CompressAbove, runningCompressAbove)
	}
	ctx := p.ctx
	if len(plan.Start) > 0 || p.state.document.Workflow.Status.Phase == v1alpha1.WorkflowRunning {
		ctx = throttle.WithRank(ctx, throttle.Urgent)
	}
	written, err := p.workflows.Write(ctx, p.state.document, version)
	if err != nil {
		// Even a conflict may be with our own write, which client-go repeats after some errors.
		p.state.unsettled = &plan
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			return errOvertaken
		}
		return fmt.Errorf("storing the workflow: %w", err)
	}
	p.record = written
	return nil
}

// settleWrite finds out whether a write that returned an error has landed. Until then the ledger keeps both what
// the workflow had and what it was about to get.
func (p *pass) settleWrite() error {
	plan := p.state.unsettled
	if plan == nil {
		return nil
	}
	live, err := p.workflows.Read(throttle.WithRank(p.ctx, throttle.Urgent), p.key)
	if err != nil {
		return fmt.Errorf("reading the workflow after a failed write: %w", err)
	}
	before := p.state.document.Workflow
	landed := live != nil && live.UID == before.UID && live.ResourceVersion != before.ResourceVersion && shows(live, plan.Workflow)
	p.state.unsettled = nil
	p.locks.Settle(before.UID, landed)
	if landed {
		p.announce(before, *plan)
	}
	return nil
}

// shows reports whether a stored version carries the status that we tried to write.
func shows(live *store.Record, wanted *v1alpha1.Workflow) bool {
	if live.Completed || live.Phase != wanted.Status.Phase {
		return live.Phase == wanted.Status.Phase
	}
	status := live.Decode().Workflow.Status
	if !reflect.DeepEqual(status.Synchronization, wanted.Status.Synchronization) {
		return false
	}
	for id, node := range wanted.Status.Nodes {
		if stored := status.Nodes[id]; stored == nil || stored.Phase != node.Phase {
			return false
		}
	}
	return true
}

// removePrerequisites runs before the last write, since no pass follows that one. All pods have stopped by then.
func (p *pass) removePrerequisites(plan *engine.Plan) error {
	kept, err := prerequisites.Remove(p.ctx, p.kube, plan.Workflow)
	if err != nil {
		if fault.Of(err) == fault.Passing {
			return fmt.Errorf("removing claims and disruption budget: %w", err)
		}
		p.warn(p.record, "CleanupFailed", err.Error())
	}
	if len(kept) != len(plan.Workflow.Status.PersistentVolumeClaims) {
		next := *plan.Workflow
		next.Status.PersistentVolumeClaims = kept
		plan.Workflow = &next
	}
	return nil
}
