package controller

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/internal/engine"
	"sluice.dev/sluice/controller/internal/metrics"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/store"
)

// pass is one look at one workflow: snapshot, decide, persist, act.
type pass struct {
	*term

	ctx    context.Context
	key    cache.ObjectName
	config *config.Config
	state  *workflowState

	// record is the latest version, or nil if there is no such workflow.
	record *store.Record
	// pods are those of the workflow and of its earlier namesakes.
	pods   []pods.Tracked
	wakeAt time.Time
}

func (t *term) newPass(ctx context.Context, key cache.ObjectName) *pass {
	return &pass{term: t, ctx: ctx, key: key, config: t.configs.Current(), state: t.states.take(key)}
}

// close keeps the state only while it is of use, so that a waiter costs no more than its record.
func (p *pass) close(err error) {
	if err != nil || (p.record.Active() && (!p.record.Parked() || !p.state.flushAt.IsZero())) {
		p.states.keep(p.key, p.state)
	}
}

func (p *pass) wakeBy(at time.Time) {
	if !at.IsZero() && (p.wakeAt.IsZero() || at.Before(p.wakeAt)) {
		p.wakeAt = at
	}
}

func (p *pass) run() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			p.log().WithField("stack", string(debug.Stack())).Errorf("Recovered from a panic: %v", cause)
			p.metrics.Error(metrics.CausePanic)
			err = p.abandonAfterPanic(cause)
		}
	}()
	if !p.lease.Valid() {
		return errLeaseStale
	}
	if !p.namespaceOpen(p.key) {
		return nil
	}
	if err := p.observe(); err != nil {
		return err
	}
	if err := p.retire(); err != nil || !p.record.Active() {
		return err
	}
	if err := p.advance(); err != nil || p.record.Active() {
		return err
	}
	return p.retire()
}

// observe settles the requests in doubt, and takes the snapshot.
func (p *pass) observe() (err error) {
	if err := p.settleWrite(); err != nil {
		return err
	}
	p.record = p.workflows.Get(p.key)
	p.pods, err = p.podManager.Confirmed(p.ctx, p.key, &p.state.attempts)
	return err
}

// load decodes the record, unless the state holds that very version.
func (p *pass) load() *v1alpha1.Workflow {
	switch known := p.state.document; {
	case known == nil:
	case known.Workflow.UID != p.record.UID:
		*p.state = workflowState{}
	case known.Workflow.ResourceVersion == p.record.ResourceVersion:
		return known.Workflow
	}
	// A client may have changed anything, so nothing derived from the old version stands.
	p.state.document, p.state.memory, p.state.prepared = p.record.Decode(), engine.Memory{}, false
	return p.state.document.Workflow
}

func (p *pass) advance() error {
	if start := p.record.CreationTimestamp.Add(p.config.InitialDelay.Duration); p.config.InitialDelay.Duration > 0 &&
		p.record.Phase == "" && time.Now().Before(start) {
		p.wakeBy(start)
		return nil
	}
	wf := p.load()
	lookup := p.sources.For(p.ctx, p.key, wf.UID)
	plan, decided := p.decide(wf, lookup)
	lookupErr := lookup.Close()
	if !decided {
		return lookupErr
	}
	p.wakeBy(plan.WakeAt)
	if p.postpone(wf, plan) {
		return lookupErr
	}
	if err := p.persist(wf, plan); err != nil || !p.record.Active() {
		return err
	}
	return errors.Join(p.act(wf, plan), lookupErr)
}

// abandon ends a workflow that cannot go on. Its pods are then deleted, and its slots follow them.
func (p *pass) abandon(message string) error {
	p.log().Error("Ending a workflow that cannot go on; its status says why")
	p.state.document = nil
	wf := p.load()
	plan := engine.Plan{Workflow: engine.Fail(wf, time.Now(), v1alpha1.WorkflowError, message)}
	if err := p.write(plan, p.options.MaxWorkflowBytes+lastWriteSlack); err != nil {
		return err
	}
	p.announce(wf, plan)
	return nil
}

func (p *pass) abandonAfterPanic(cause any) (err error) {
	defer func() {
		if again := recover(); again != nil {
			err = fmt.Errorf("panic while failing the workflow: %v", again)
		}
	}()
	if !p.record.Active() {
		return fmt.Errorf("panic: %v", cause)
	}
	if err := p.abandon(fmt.Sprintf("internal error in the controller: %v", cause)); err != nil {
		return err
	}
	return p.retire()
}
