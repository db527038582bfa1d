package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/fault"
	"sluice.dev/sluice/controller/internal/holdings"
	"sluice.dev/sluice/controller/internal/journal"
	"sluice.dev/sluice/controller/internal/locks"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/controller/internal/throttle"
)

// actor does what a stored version calls for.
type actor struct {
	pods              Pods
	taskSets          TaskSets
	workflows         Workflows
	locks             *locks.Keeper
	prerequisites     Prerequisites
	reporter          Reporter
	resolveEntrypoint func(context.Context, *corev1.Pod) error
	now               func() time.Time
}

func (a actor) act(s *subject, before *v1alpha1.Workflow, plan *pass.Plan) error {
	ctx := throttle.WithRank(s.ctx, throttle.Urgent)
	err := errors.Join(a.stopPods(ctx, s, before, plan), changeTasks(ctx, a.taskSets, s, plan.Workflow, plan.Agent.Tasks),
		a.startPods(ctx, s, plan, nil), a.replaceRivals(s, plan))
	a.followRefusals(s, plan)
	return err
}

// actOnDraft starts the pods of a version that is not stored, each with its page of the journal.
func (a actor) actOnDraft(s *subject, plan *pass.Plan, pages map[string]string) error {
	err := a.startPods(throttle.WithRank(s.ctx, throttle.Urgent), s, plan, pages)
	// A page that has reached no pod leaves a gap in the journal.
	s.draft.due = err != nil || s.throttled || len(s.attempts.Refusals()) > 0
	a.followRefusals(s, plan)
	return err
}

// stopPods stops the pods that must end, and releases those whose outcome is stored.
func (a actor) stopPods(ctx context.Context, s *subject, before *v1alpha1.Workflow, plan *pass.Plan) error {
	wf, collection := plan.Workflow, s.settings.Collection
	collection.Phase, collection.PodGC = wf.Status.Phase, wf.ExecSpec().PodGC
	stop, restart := sets.New(plan.Stop...), sets.New(plan.Restart...)
	var ending []pods.Tracked
	for _, pod := range s.pods {
		if pod.Owner != wf.UID || (pod.Stored && pod.DeletionTimestamp == nil) {
			continue
		}
		node := wf.Status.Nodes[pod.Node]
		over := pod.Stored || (node != nil && node.Phase.Finished()) || cleared(before, pod)
		switch {
		case restart.Has(pod.Node):
			a.pods.Discard(pod)
			a.reporter.PodRestarted(pod.Pod.Pod)
			s.result.requeueBy(a.now())
		case over && pod.Stopped():
			a.pods.Release(pod, collection)
			s.attempts.RetryNow()
		case over || stop.Has(pod.Node):
			ending = append(ending, pod)
		}
	}
	again, err := a.pods.Stop(ctx, ending)
	s.result.requeueBy(again)
	return err
}

func (a actor) startPods(ctx context.Context, s *subject, plan *pass.Plan, pages map[string]string) error {
	if wanted := plan.Prerequisites; !s.prerequisitesExist && (len(wanted.Claims) > 0 || wanted.DisruptionBudget != nil) {
		if _, refused := s.attempts.Refusals()[""]; refused && !s.attempts.Retries(a.now())[""] {
			return nil
		}
		failure := a.prerequisites.Create(ctx, plan.Workflow, wanted)
		s.prerequisitesExist = failure == nil
		if err := s.attempts.Record("", failure, s.settings.Engine.TransientErrors); failure != nil {
			return err
		}
	}
	build := func(ctx context.Context, request podspec.Request) (*corev1.Pod, error) {
		return a.buildPod(ctx, request, s.settings.Pod, pages[request.Node.ID])
	}
	left, err := a.pods.Start(ctx, plan.Start, build, &s.attempts)
	switch {
	case left.Throttled > 0:
		s.throttled = true
		s.result.requeueBy(a.now().Add(left.Throttled))
		a.reporter.PodThrottled(left.Throttled)
	case plan.MoreToStart && err == nil:
		s.result.requeueBy(a.now())
	}
	return err
}

func (a actor) buildPod(ctx context.Context, request podspec.Request, settings podspec.Settings, page string) (*corev1.Pod, error) {
	settings.Now = a.now()
	pod, err := podspec.Build(request, settings)
	if err != nil {
		return nil, fault.Refusal{Message: err.Error(), Final: true}
	}
	if err := a.resolveEntrypoint(ctx, pod); err != nil {
		return nil, fault.Refusal{Message: err.Error(), Final: errors.Is(err, podspec.ErrUnresolvable)}
	}
	holdings.Annotate(a.locks, pod, request.Workflow, request.Node.ID)
	if delete(pod.Annotations, journal.Annotation); page != "" {
		pod.Annotations[journal.Annotation] = page
	}
	return pod, nil
}

// followRefusals brings a new refusal to the engine at once, and a standing one to another try later.
func (a actor) followRefusals(s *subject, plan *pass.Plan) {
	s.attempts.Prune(func(id string) bool {
		node := plan.Workflow.Status.Nodes[id]
		return id == "" || id == podspec.AgentID && plan.Agent.Wanted || node != nil && node.Phase == v1alpha1.NodePending
	})
	changed, retryAt := s.attempts.Schedule(a.now())
	s.result.requeueBy(retryAt)
	if !changed {
		return
	}
	s.result.requeueBy(a.now())
	for _, refusal := range s.attempts.Refusals() {
		if !refusal.Final {
			a.reporter.Warn(s.record, "FailedCreate", refusal.Message)
			return
		}
	}
}

// replaceRivals applies the policies by which a waiter displaces others. A holder is stopped as `argo stop` would.
func (a actor) replaceRivals(s *subject, plan *pass.Plan) error {
	var errs []error
	for _, replacement := range plan.Replace {
		for _, ref := range a.locks.Replace(plan.Workflow.UID, replacement.Node, replacement.Holders) {
			holder := a.workflows.Get(cache.NewObjectName(ref.Namespace, ref.Name))
			if !holder.Active() || holder.UID != types.UID(ref.UID) || holder.ShuttingDown {
				continue
			}
			if err := a.workflows.Stop(s.ctx, holder); err != nil {
				errs = append(errs, fmt.Errorf("stopping workflow %s, which this one replaces: %w", ref.Name, err))
				continue
			}
			a.reporter.Warn(holder, "WorkflowReplaced", fmt.Sprintf("Stopped, so that workflow %s can have its lock", s.key.Name))
		}
	}
	return errors.Join(errs...)
}
