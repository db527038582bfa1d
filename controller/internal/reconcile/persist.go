package reconcile

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/fault"
	"sluice.dev/sluice/controller/internal/journal"
	"sluice.dev/sluice/controller/internal/locks"
	"sluice.dev/sluice/controller/internal/podstate"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/controller/internal/throttle"
)

const (
	// runningCompressAbove is the size from which a running workflow's nodes are compressed. The API server
	// parses plain nodes on every write, which costs it far more than one string does.
	runningCompressAbove = 256 << 10
	// lastWriteSlack lets a workflow that has reached its limit store its end. It stays under etcd's own limit.
	lastWriteSlack = 256 << 10
)

// ErrConflict means that somebody else wrote the workflow first.
var ErrConflict = errors.New("the workflow changed while it was being decided on")

// writer stores versions, and tells the ledger which have landed.
type writer struct {
	workflows     Workflows
	locks         *locks.Keeper
	prerequisites Prerequisites
	reporter      Reporter
	now           func() time.Time
	pace          pace
	maxBytes      int
	log           *logrus.Entry
}

// postpone reports whether a plan is left for a later pass, which will store it together with what follows.
func (w writer) postpone(s *subject, wf *v1alpha1.Workflow, plan *pass.Plan) bool {
	return s.draft == nil && plan.Workflow != wf && plan.Deferrable && w.pace.mayWait(s, wf)
}

// persist stores the plan's version, if it is a new one.
func (w writer) persist(s *subject, plan *pass.Plan) error {
	wf := s.document.Workflow
	if s.flushAt = (time.Time{}); s.draft != nil {
		s.draft.due = true
		*plan = s.draft.whole(wf, *plan)
	}
	if plan.Workflow == wf {
		w.locks.Settle(wf.UID, true)
		return nil
	}
	maxBytes := w.maxBytes
	if plan.Workflow.Status.Phase.Completed() {
		maxBytes += lastWriteSlack
		if err := w.removePrerequisites(s, plan); err != nil {
			return err
		}
	}
	err := w.write(s, plan, maxBytes)
	switch refusal, refused := fault.RefusalOf(err, nil); {
	case err == nil:
		w.landed(wf, plan, s.podsOf(plan.Workflow))
	case neverFits(err):
		s.unconfirmed = nil
		w.locks.Settle(wf.UID, false)
		return w.abandon(s, err.Error())
	case refused:
		w.reporter.HeldUp(s.record, refusal)
	}
	return err
}

// landed passes a stored version on. The next holder of a slot starts at once, and must find the results in the cache.
func (w writer) landed(before *v1alpha1.Workflow, plan *pass.Plan, pods map[string]podstate.Pod) {
	w.reporter.Memoize(plan.Workflow, plan.Save)
	w.locks.Settle(before.UID, true)
	w.reporter.Stored(before, *plan, pods)
}

// neverFits reports whether a version can never be stored. One that is denied can, once a policy is mended.
func neverFits(err error) bool {
	return errors.Is(err, store.ErrTooLarge) || fault.Of(err) == fault.Final && !fault.IsDenial(err)
}

func (w writer) write(s *subject, plan *pass.Plan, maxBytes int) error {
	version := store.Version{Workflow: plan.Workflow, SpecChanged: plan.SpecChanged, MaxBytes: maxBytes, CompressAbove: w.maxBytes, OffloadAbove: w.maxBytes}
	if !plan.Workflow.Status.Phase.Completed() {
		version.CompressAbove = min(version.CompressAbove, runningCompressAbove)
	} else if archives := s.settings.Archives; archives != nil && archives(labels.Set(plan.Workflow.Labels)) {
		version.Workflow = store.WithArchiving(plan.Workflow, store.ArchivePending)
	}
	ctx := s.ctx
	if len(plan.Start) > 0 || s.document.Workflow.Status.Phase == v1alpha1.WorkflowRunning {
		ctx = throttle.WithRank(ctx, throttle.Urgent)
	}
	written, err := w.workflows.Write(ctx, s.document, version)
	if err != nil {
		// Even a conflict may be with our own write, which client-go repeats after some errors.
		s.unconfirmed = plan
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			return ErrConflict
		}
		return fmt.Errorf("storing the workflow: %w", err)
	}
	s.record, s.draft = written, nil
	return nil
}

// confirm finds out whether a write that returned an error has landed. Until then the ledger keeps both what the
// workflow had and what it was about to get.
func (w writer) confirm(s *subject) error {
	plan := s.unconfirmed
	if plan == nil {
		return nil
	}
	live, err := w.workflows.Read(throttle.WithRank(s.ctx, throttle.Urgent), s.key)
	if err != nil {
		return fmt.Errorf("reading the workflow after a failed write: %w", err)
	}
	before := s.document.Workflow
	landed := live != nil && live.UID == before.UID && live.ResourceVersion != before.ResourceVersion && shows(live, s.document, plan.Workflow)
	s.unconfirmed = nil
	if landed {
		w.landed(before, plan, nil)
	} else {
		w.locks.Settle(before.UID, false)
	}
	return nil
}

// shows reports whether a stored version carries the status that we tried to write.
func shows(live *store.Record, before *store.Document, wanted *v1alpha1.Workflow) bool {
	if live.Completed || live.Phase != wanted.Status.Phase {
		return live.Phase == wanted.Status.Phase
	}
	status := live.DecodeAfter(before).Workflow.Status
	if !reflect.DeepEqual(status.Synchronization, wanted.Status.Synchronization) {
		return false
	}
	if live.Offloaded != "" {
		return before.Attempted(live)
	}
	for id, node := range wanted.Status.Nodes {
		if stored := status.Nodes[id]; stored == nil || stored.Phase != node.Phase {
			return false
		}
	}
	return true
}

// abandon ends a workflow that cannot go on. Its pods are then deleted, and its slots follow them.
func (w writer) abandon(s *subject, message string) error {
	s.logTo(w.log).Error("Ending a workflow that cannot go on; its status says why")
	wf := s.load(w.workflows)
	if err := s.loadOffloaded(w.workflows); err != nil {
		return err
	}
	plan := &pass.Plan{Workflow: engine.Fail(s.latest(), w.now(), message)}
	if s.draft != nil {
		plan.Workflow = journal.Close(plan.Workflow, s.draft.journal.Number)
	}
	err := w.write(s, plan, w.maxBytes+lastWriteSlack)
	if neverFits(err) && s.draft != nil {
		plan = &pass.Plan{Workflow: journal.Close(engine.Fail(wf, w.now(), message), s.draft.journal.Number)}
		err = w.write(s, plan, w.maxBytes+lastWriteSlack)
	}
	if neverFits(err) {
		// Even its end is too large. The nodes must go, or it would keep its locks for ever.
		bare := *plan.Workflow
		bare.Status.Nodes, bare.Status.StoredTemplates, bare.Status.Outputs = nil, nil, nil
		bare.Status.Message += "; its nodes were dropped to make room for this message"
		plan = &pass.Plan{Workflow: &bare}
		err = w.write(s, plan, w.maxBytes+2*lastWriteSlack)
	}
	if err == nil {
		s.unconfirmed = nil
		w.reporter.Stored(wf, *plan, nil)
	}
	return err
}

// removePrerequisites runs before the last write, which lists the claims that stay. All pods have stopped by then.
func (w writer) removePrerequisites(s *subject, plan *pass.Plan) error {
	kept, err := w.prerequisites.Remove(s.ctx, plan.Workflow)
	if err != nil {
		if fault.Of(err) == fault.Passing {
			return fmt.Errorf("removing claims and disruption budget: %w", err)
		}
		w.reporter.Warn(s.record, "CleanupFailed", err.Error())
	}
	if len(kept) != len(plan.Workflow.Status.PersistentVolumeClaims) {
		plan.Workflow = new(*plan.Workflow)
		plan.Workflow.Status.PersistentVolumeClaims = kept
	}
	return nil
}
