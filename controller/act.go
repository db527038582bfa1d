package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/prerequisites"
	"sluice.dev/sluice/controller/internal/throttle"
)

// act does what the stored version calls for.
func (p *pass) act(before *v1alpha1.Workflow, plan engine.Plan) error {
	return errors.Join(p.tendPods(before, plan), p.startPods(plan), p.replaceRivals(plan))
}

// tendPods stops the pods that must end, and lets go of those whose outcome is stored.
func (p *pass) tendPods(before *v1alpha1.Workflow, plan engine.Plan) error {
	wf := plan.Workflow
	stop, restart := sets.New(plan.Stop...), sets.New(plan.Restart...)
	collection := p.collection(wf.Status.Phase, wf.ExecSpec().PodGC)
	var ending []pods.Tracked
	for _, pod := range p.pods {
		if pod.Owner != wf.UID || (pod.Stored && pod.DeletionTimestamp == nil) {
			continue
		}
		node := wf.Status.Nodes[pod.Node]
		over := pod.Stored || (node != nil && node.Phase.Finished()) || cleared(before, pod)
		switch {
		case restart.Has(pod.Node):
			p.podManager.Discard(pod)
			p.metrics.PodRestarted(pod.Pod.Pod)
			p.wakeBy(time.Now())
		case over && pod.Stopped():
			p.podManager.Release(pod, collection)
			p.state.attempts.RetryNow()
		case over || stop.Has(pod.Node):
			ending = append(ending, pod)
		}
	}
	again, err := p.podManager.Stop(throttle.WithRank(p.ctx, throttle.Urgent), ending)
	p.wakeBy(again)
	return err
}

func (p *pass) collection(phase v1alpha1.WorkflowPhase, podGC *v1alpha1.PodGC) pods.Collection {
	return pods.Collection{
		Phase: phase, PodGC: podGC,
		Delay: p.config.PodGCDeleteDelayDuration.Duration, GraceSeconds: p.config.PodGCGracePeriodSeconds,
		Keep: p.config.KeepsLogs(),
	}
}

func (p *pass) startPods(plan engine.Plan) (err error) {
	ctx, state := throttle.WithRank(p.ctx, throttle.Urgent), p.state
	defer p.followRefusals()
	if !state.prepared && (len(plan.Prerequisites.Claims) > 0 || plan.Prerequisites.DisruptionBudget != nil) {
		if !state.attempts.Due("") {
			return nil
		}
		failure := prerequisites.Create(ctx, p.kube, plan.Workflow, plan.Prerequisites)
		state.prepared = failure == nil
		if err = p.podManager.Record(&state.attempts, "", failure); failure != nil {
			return err
		}
	}
	nodes, starts := make([]string, len(plan.Start)), make(map[string]engine.PodStart, len(plan.Start))
	for i, start := range plan.Start {
		nodes[i], starts[start.NodeID] = start.NodeID, start
	}
	build := func(ctx context.Context, node string) (*corev1.Pod, error) { return p.buildPod(ctx, starts[node]) }
	left, err := p.podManager.Start(ctx, nodes, build, &state.attempts)
	if left.Bounded {
		p.wakeBy(time.Now())
	}
	if left.Throttled > 0 {
		p.wakeBy(time.Now().Add(left.Throttled))
		p.metrics.PodThrottled(left.Throttled)
	}
	return err
}

// followRefusals brings a new refusal to the engine at once, and a standing one to another try later.
func (p *pass) followRefusals() {
	changed, retryAt := p.state.attempts.Schedule()
	p.wakeBy(retryAt)
	if !changed {
		return
	}
	p.wakeBy(time.Now())
	for _, refusal := range p.state.attempts.Refusals() {
		if !refusal.Final {
			p.warn(p.record, "FailedCreate", refusal.Message)
			return
		}
	}
}

// replaceRivals applies the policies by which a waiter displaces others. A holder is stopped as `argo stop` would.
func (p *pass) replaceRivals(plan engine.Plan) error {
	var errs []error
	for _, replacement := range plan.Replace {
		for _, holder := range p.locks.Replace(plan.Workflow.UID, replacement.Node, replacement.Holders) {
			errs = append(errs, p.stopHolder(cache.NewObjectName(holder.Namespace, holder.Name), types.UID(holder.UID)))
		}
	}
	return errors.Join(errs...)
}

func (p *pass) stopHolder(key cache.ObjectName, uid types.UID) error {
	holder := p.workflows.Get(key)
	if !holder.Active() || holder.UID != uid || holder.ShuttingDown {
		return nil
	}
	var patch struct {
		Metadata metav1.ObjectMeta     `json:"metadata"`
		Spec     v1alpha1.WorkflowSpec `json:"spec"`
	}
	patch.Metadata.UID, patch.Spec.Shutdown = uid, v1alpha1.ShutdownStop
	body, err := json.Marshal(&patch)
	if err != nil {
		return err
	}
	err = p.argo.RESTClient().Patch(types.MergePatchType).Namespace(key.Namespace).
		Resource(v1alpha1.ResourceWorkflows).Name(key.Name).Body(body).Do(p.ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("stopping workflow %s, which this one replaces: %w", key.Name, err)
	}
	p.warn(holder, "WorkflowReplaced", fmt.Sprintf("Stopped, so that workflow %s can have its lock", p.key.Name))
	return nil
}
