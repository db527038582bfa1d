package cron

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/fault"
	"sluice.dev/sluice/controller/internal/gc"
	"sluice.dev/sluice/controller/internal/metrics"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/internal/validate"
)

// longestSleep bounds the harm of a wall clock that is set while a timer runs.
const longestSleep = 10 * time.Minute

// pass is one look at one CronWorkflow.
type pass struct {
	*Scheduler

	key    cache.ObjectName
	object *unstructured.Unstructured
	memory memory
	log    *logrus.Entry

	// cron is the next version, and stored the status that the API server has.
	cron   *v1alpha1.CronWorkflow
	stored v1alpha1.CronWorkflowStatus
}

func (p *pass) run(ctx context.Context) error {
	var malformed error
	p.cron, malformed = read(p.object)
	p.stored = *p.cron.Status.DeepCopy()
	// An earlier CronWorkflow of this name may have left workflows behind.
	children := slices.DeleteFunc(p.options.Children(p.key), func(child *store.Record) bool {
		return child.CreationTimestamp.Before(&p.cron.CreationTimestamp)
	})
	if err := p.settleRuns(ctx, children); err != nil {
		return err
	}
	s, unscheduled := parseSchedule(p.cron)
	invalid := cmp.Or(malformed, p.validate(ctx), unscheduled)
	if invalid == nil {
		invalid = applyStopStrategy(p.cron)
	}
	setCondition(p.cron, v1alpha1.ConditionSpecError, invalid)

	now := time.Now()
	if next := s.next(now); !next.IsZero() {
		// This comes first, and also while invalid: a missing template may appear.
		p.queue.AddAfter(p.key, min(next.Sub(now), longestSleep))
	}
	if invalid != nil {
		p.memory.cursor = cursor{schedule: s.text, seen: now}
		return p.save(ctx)
	}
	if err := p.act(ctx, s, decide(p.cron, s, p.memory.cursor, now)); err != nil {
		return err
	}
	submitted := p.submit(ctx)
	return errors.Join(submitted, p.trimHistory(ctx, children))
}

// validate passes a CronWorkflow whose template cannot be read just now. Each run is validated again when it starts.
func (p *pass) validate(ctx context.Context) error {
	if problems, ok := errors.AsType[validate.Problems](p.options.Validate(ctx, p.cron)); ok {
		return problems
	}
	return nil
}

// settleRuns asks the API server wherever the cache and the status disagree, since either may be behind.
func (p *pass) settleRuns(ctx context.Context, children []*store.Record) error {
	workflows := map[string]*store.Record{}
	var unconfirmed []string
	for _, child := range children {
		workflows[child.Name] = child
		if child.Active() && activeIndex(p.cron, child.Name) < 0 {
			unconfirmed = append(unconfirmed, child.Name)
		}
	}
	for _, run := range p.cron.Status.Active {
		// A retried workflow's finished version lingers in the cache for a moment, and was counted before.
		if w := workflows[run.Name]; (w == nil || w.Completed) && len(validation.IsDNS1123Subdomain(run.Name)) == 0 {
			unconfirmed = append(unconfirmed, run.Name)
		}
	}
	for _, name := range unconfirmed {
		w, err := store.ReadRecord(ctx, p.options.Client, v1alpha1.ResourceWorkflows, cache.NewObjectName(p.key.Namespace, name))
		if err != nil {
			return fmt.Errorf("reading workflow %s: %w", name, err)
		}
		if cached := workflows[name]; w != nil || cached == nil || !cached.Completed {
			workflows[name] = w
		}
	}
	for _, name := range settle(p.cron, workflows, childName(p.cron, p.memory.pendingTick)) {
		setCondition(p.cron, v1alpha1.ConditionSubmissionError, fmt.Errorf(
			"the controller stopped while it was starting workflow %s, which does not exist; it is not started again, in case it ran", name))
	}
	return nil
}

// act stores a decision. Only then does the cursor move, so a write that fails is decided anew.
func (p *pass) act(ctx context.Context, s schedule, d decision) error {
	if d.err != nil {
		setCondition(p.cron, v1alpha1.ConditionSubmissionError, d.err)
	}
	if p.pendingIndex() >= 0 && (d.verdict == start || d.verdict == forbidden) {
		// The last tick's workflow could not be created in all this time, and gives way.
		p.abandon()
		if err := p.save(ctx); err != nil {
			return err
		}
		return p.act(ctx, s, decide(p.cron, s, p.memory.cursor, time.Now()))
	}
	if d.verdict == start {
		claim(p.cron, s, d.tick)
		p.memory.pendingTick = d.tick
	}
	if err := p.save(ctx); err != nil {
		return err
	}
	p.memory.cursor = d.cursor
	switch d.verdict {
	case forbidden:
		p.options.Metrics.CronPolicyApplied(p.cron)
	case missed:
		p.options.Metrics.CronMissed(p.cron)
		p.log.WithField("tick", d.tick).Warn("A tick is too late to run; startingDeadlineSeconds says how late one may be")
	case idle, start:
	}
	return nil
}

// pendingIndex finds the claim that this process has yet to make a workflow for.
func (p *pass) pendingIndex() int {
	i := activeIndex(p.cron, childName(p.cron, p.memory.pendingTick))
	if i < 0 || p.cron.Status.Active[i].UID != "" {
		return -1
	}
	return i
}

// abandon counts the pending tick as a failed run.
func (p *pass) abandon() {
	i := p.pendingIndex()
	p.cron.Status.Active = slices.Delete(p.cron.Status.Active, i, i+1)
	count(p.cron, false)
}

// submit creates the workflow of the claimed tick, if there is one.
func (p *pass) submit(ctx context.Context) error {
	i := p.pendingIndex()
	if i < 0 {
		p.memory.pendingTick = time.Time{}
		return nil
	}
	created, err := p.create(ctx)
	switch {
	case apierrors.IsAlreadyExists(err):
		return err // The next pass finds it.
	case err == nil:
		p.memory.pendingTick, p.cron.Status.Active[i].UID = time.Time{}, created.GetUID()
		setCondition(p.cron, v1alpha1.ConditionSubmissionError, nil)
		p.options.Metrics.CronTriggered(p.cron)
		p.log.WithField("workflow", created.GetName()).Info("Started a scheduled workflow")
		return p.save(ctx)
	case fault.Of(err) == fault.Passing:
		return err
	}
	setCondition(p.cron, v1alpha1.ConditionSubmissionError, fmt.Errorf("cannot submit the workflow: %w", err))
	if fault.Of(err) == fault.Final {
		p.abandon()
		err = nil
	}
	return cmp.Or(p.save(ctx), err)
}

func (p *pass) create(ctx context.Context) (*unstructured.Unstructured, error) {
	workflows := p.resource(v1alpha1.ResourceWorkflows).Namespace(p.key.Namespace)
	replacing := p.cron.Spec.ConcurrencyPolicy == v1alpha1.ConcurrencyReplace && len(p.cron.Status.Active) > 1
	for _, run := range p.cron.Status.Active {
		if !replacing || run.UID == "" {
			continue
		}
		patch := encode(map[string]any{"metadata": map[string]any{"uid": run.UID}, "spec": map[string]any{"shutdown": "Terminate"}})
		if _, err := workflows.Patch(ctx, run.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("terminating workflow %s: %w", run.Name, err)
		}
	}
	created, err := workflows.Create(ctx, newRun(p.object, p.cron, p.memory.pendingTick), metav1.CreateOptions{})
	if err == nil && replacing {
		p.options.Metrics.CronPolicyApplied(p.cron)
	}
	return created, err
}

// save writes the status if it changed, and then reports the conditions that are new.
func (p *pass) save(ctx context.Context) error {
	if equality.Semantic.DeepEqual(p.cron.Status, p.stored) {
		return nil
	}
	written, err := p.resource(v1alpha1.ResourceCronWorkflows).Namespace(p.key.Namespace).
		Patch(ctx, p.key.Name, types.MergePatchType, statusPatch(p.cron), metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	p.cron.ResourceVersion, p.memory.written = written.GetResourceVersion(), written.GetResourceVersion()
	p.remember(p.key, p.memory)
	for _, condition := range p.cron.Status.Conditions {
		if !slices.Contains(p.stored.Conditions, condition) {
			p.report(condition)
		}
	}
	p.stored = *p.cron.Status.DeepCopy()
	return nil
}

// report keeps the message out of the log, since it may quote the spec.
func (p *pass) report(condition v1alpha1.Condition) {
	cause, reason := metrics.CauseCronSubmission, string(condition.Type)
	if condition.Type == v1alpha1.ConditionSpecError {
		cause, reason = metrics.CauseCronSpec, "Malformed"
	}
	p.options.Metrics.Error(cause)
	p.options.Warn(reference(v1alpha1.KindCronWorkflow, p.cron), reason, condition.Message)
	p.log.WithField("condition", condition.Type).Warn("A CronWorkflow cannot run; its status says why")
}

func (p *pass) trimHistory(ctx context.Context, children []*store.Record) error {
	// A run leaves the history only once the write that counts it has landed.
	if !equality.Semantic.DeepEqual(p.cron.Status, p.stored) {
		return nil
	}
	for _, run := range beyondHistory(p.cron, children) {
		if gc.MustKeep(run, p.options.Config()) {
			continue
		}
		deleted, err := gc.Delete(ctx, p.options.Client, run)
		if err != nil {
			return fmt.Errorf("deleting workflow %s: %w", run.Name, err)
		}
		if deleted {
			p.options.Metrics.WorkflowCollected("history")
		}
	}
	return nil
}
