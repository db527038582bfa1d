// Package report passes on what has happened to workflows: to the log, as Events, to the metrics, and to the caches
// of results and durations.
package report

import (
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/events"
	"sluice.dev/sluice/controller/internal/memo"
	"sluice.dev/sluice/controller/internal/metrics"
	"sluice.dev/sluice/controller/internal/podstate"
	"sluice.dev/sluice/controller/internal/sources"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/internal/lock"
)

// Reporter never blocks its callers. All its fields are required.
type Reporter struct {
	Events    *events.Recorder
	Metrics   *metrics.Metrics
	Caches    *memo.Caches
	Baselines *sources.Baselines
	Config    func() *config.Config
	Log       *logrus.Entry
}

// Memoize makes results known to look-ups.
func (r *Reporter) Memoize(wf *v1alpha1.Workflow, results []pass.CacheSave) {
	r.Caches.Save(events.Reference(v1alpha1.KindWorkflow, wf), results)
}

// Stored passes on what a version says, once it has landed. Pods are by node ID, and may be nil.
func (r *Reporter) Stored(before *v1alpha1.Workflow, plan pass.Plan, pods map[string]podstate.Pod) {
	wf, object := plan.Workflow, events.Reference(v1alpha1.KindWorkflow, plan.Workflow)
	entered := wf.Status.Phase != before.Status.Phase
	if entered && !wf.Status.Phase.Completed() {
		r.phase(wf)
	}
	r.nodes(plan, pods)
	if warning := specWarning(wf); warning != "" && warning != specWarning(before) {
		r.WarnOf(object, string(v1alpha1.ConditionSpecWarning), warning)
	}
	if err := r.Metrics.Record(string(wf.UID), plan.Metrics); err != nil {
		r.WarnOf(object, string(v1alpha1.ConditionMetricsError), err.Error())
	}
	if entered && wf.Status.Phase.Completed() {
		r.phase(wf)
		r.Metrics.Forget(string(wf.UID))
		r.Baselines.Remember(wf)
	}
}

func specWarning(wf *v1alpha1.Workflow) string {
	for _, condition := range wf.Status.Conditions {
		if condition.Type == v1alpha1.ConditionSpecWarning {
			return condition.Message
		}
	}
	return ""
}

// phase logs no message, since that may quote a parameter.
func (r *Reporter) phase(wf *v1alpha1.Workflow) {
	r.Log.WithFields(logrus.Fields{"namespace": wf.Namespace, "workflow": wf.Name, "phase": wf.Status.Phase}).Info("Workflow changed phase")
	r.Events.WorkflowPhase(wf, r.Config().WorkflowEvents)
	r.Metrics.WorkflowEntered(wf)
}

func (r *Reporter) nodes(plan pass.Plan, pods map[string]podstate.Pod) {
	settings := r.Config().NodeEvents
	for _, change := range plan.Changes {
		if !change.EnteredPhase() {
			continue
		}
		node := change.After
		var earlier v1alpha1.NodePhase
		if change.Before != nil {
			earlier = change.Before.Phase
		}
		var podUID types.UID
		if pod, ok := pods[node.ID]; ok {
			podUID = pod.UID
			if pod.Gone && node.Phase == v1alpha1.NodeError {
				r.Metrics.PodMissing(node)
			}
		}
		r.Events.NodePhase(plan.Workflow, node, earlier, podUID, settings)
	}
}

// WarnOf records a Warning Event on any object.
func (r *Reporter) WarnOf(object corev1.ObjectReference, reason, message string) {
	r.Events.Record(events.Event{Object: object, Warning: true, Reason: reason, Message: message})
}

// Warn records a Warning Event on a workflow.
func (r *Reporter) Warn(workflow *store.Record, reason, message string) {
	r.WarnOf(events.Reference(v1alpha1.KindWorkflow, workflow), reason, message)
}

// HeldUp tells a workflow's owner, once, why nothing happens to it, for causes that an operator must mend.
func (r *Reporter) HeldUp(workflow *store.Record, cause error) {
	r.Events.Record(events.Event{
		Object: events.Reference(v1alpha1.KindWorkflow, workflow), Warning: true,
		Reason: "WorkflowHeldUp", Message: cause.Error(), Once: "held." + string(workflow.UID),
	})
}

// Granted counts a grant that is stored.
func (r *Reporter) Granted(request lock.Request) {
	for _, claim := range request.Claims {
		r.Metrics.LockGranted(claim.Lock, time.Since(request.Since))
	}
}

// PodRestarted counts a pod that is made again because its host turned it away.
func (r *Reporter) PodRestarted(pod *corev1.Pod) { r.Metrics.PodRestarted(pod) }

// PodThrottled counts a wait under resourceRateLimit.
func (r *Reporter) PodThrottled(wait time.Duration) { r.Metrics.PodThrottled(wait) }

// Panicked counts a panic that was recovered from.
func (r *Reporter) Panicked() { r.Metrics.Error(metrics.CausePanic) }
