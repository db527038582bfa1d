package cron

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/gc"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/internal/template"
)

// labelCompleted marks a CronWorkflow that its stopStrategy has stopped.
const labelCompleted = "cronworkflows.argoproj.io/completed"

func childName(c *v1alpha1.CronWorkflow, tick time.Time) string {
	return c.Name + "-" + strconv.FormatInt(tick.Unix(), 10)
}

func reference(kind string, object metav1.Object) corev1.ObjectReference {
	return corev1.ObjectReference{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: kind,
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
	}
}

// claim records a tick ahead of its workflow, as an active run that has no UID yet.
func claim(c *v1alpha1.CronWorkflow, s schedule, tick time.Time) {
	run := reference(v1alpha1.KindWorkflow, &metav1.ObjectMeta{Namespace: c.Namespace, Name: childName(c, tick)})
	if activeIndex(c, run.Name) < 0 {
		c.Status.Active = append(c.Status.Active, run)
	}
	c.Status.LastScheduledTime = &metav1.Time{Time: tick}
	c.Status.Phase = v1alpha1.CronActive
	metav1.SetMetaDataAnnotation(&c.ObjectMeta, v1alpha1.AnnotationLastUsedSchedule, s.text)
}

func activeIndex(c *v1alpha1.CronWorkflow, name string) int {
	return slices.IndexFunc(c.Status.Active, func(run corev1.ObjectReference) bool { return run.Name == name })
}

// settle brings the active runs up to date with the workflows, by name. A run is counted in the same write that
// takes it off the list, and so exactly once. It returns the claims whose workflow does not exist, other than pending.
func settle(c *v1alpha1.CronWorkflow, workflows map[string]*store.Record, pending string) (lost []string) {
	var active []corev1.ObjectReference
	for _, run := range c.Status.Active {
		switch w := workflows[run.Name]; {
		case w == nil && run.UID == "" && run.Name == pending:
			active = append(active, run)
		case w == nil && run.UID == "":
			lost = append(lost, run.Name)
		case w == nil || (run.UID != "" && run.UID != w.UID):
		case w.Completed:
			count(c, w.Phase == v1alpha1.WorkflowSucceeded)
		case w.Active():
			run.UID = w.UID
			active = append(active, run)
		}
	}
	c.Status.Active = active
	// These were submitted by hand, or retried.
	var adopted []*store.Record
	for name, w := range workflows {
		if w.Active() && activeIndex(c, name) < 0 {
			adopted = append(adopted, w)
		}
	}
	slices.SortFunc(adopted, gc.OldestFirst)
	for _, w := range adopted {
		c.Status.Active = append(c.Status.Active, reference(v1alpha1.KindWorkflow, w))
	}
	return lost
}

// count looks at the stop strategy after each run, so that `succeeded == 1` cannot be jumped over.
func count(c *v1alpha1.CronWorkflow, succeeded bool) {
	if succeeded {
		c.Status.Succeeded++
	} else {
		c.Status.Failed++
	}
	_ = applyStopStrategy(c) // Every pass applies it once more, and reports the error.
}

func applyStopStrategy(c *v1alpha1.CronWorkflow) error {
	if c.Spec.StopStrategy == nil || c.Status.Phase == v1alpha1.CronStopped {
		return nil
	}
	stop, err := template.EvalBool(c.Spec.StopStrategy.Expression, variables(c))
	if err != nil {
		return fmt.Errorf("spec.stopStrategy.expression: %w", err)
	}
	if stop {
		c.Status.Phase = v1alpha1.CronStopped
		metav1.SetMetaDataLabel(&c.ObjectMeta, labelCompleted, "true")
	}
	return nil
}

// setCondition removes the condition if there is no problem.
func setCondition(c *v1alpha1.CronWorkflow, kind v1alpha1.ConditionType, problem error) {
	conditions := c.Status.Conditions
	i := slices.IndexFunc(conditions, func(condition v1alpha1.Condition) bool { return condition.Type == kind })
	switch {
	case problem == nil && i >= 0:
		c.Status.Conditions = slices.Delete(conditions, i, i+1)
	case problem != nil && i >= 0:
		conditions[i].Status, conditions[i].Message = metav1.ConditionTrue, problem.Error()
	case problem != nil:
		c.Status.Conditions = append(conditions, v1alpha1.Condition{Type: kind, Status: metav1.ConditionTrue, Message: problem.Error()})
	}
}

// beyondHistory returns the finished runs that the history limits have no room for. None is yet to be counted.
func beyondHistory(c *v1alpha1.CronWorkflow, children []*store.Record) []*store.Record {
	var succeeded, failed []*store.Record
	for _, child := range children {
		switch {
		case !child.Completed || child.DeletionTimestamp != nil || activeIndex(c, child.Name) >= 0:
		case child.Phase == v1alpha1.WorkflowSucceeded:
			succeeded = append(succeeded, child)
		default:
			failed = append(failed, child)
		}
	}
	return append(oldest(succeeded, c.Spec.SuccessfulJobsHistoryLimit, 3), oldest(failed, c.Spec.FailedJobsHistoryLimit, 1)...)
}

func oldest(runs []*store.Record, limit *int32, keep int) []*store.Record {
	if limit != nil && *limit >= 0 {
		keep = int(*limit)
	}
	slices.SortFunc(runs, gc.OldestFirst)
	return runs[:max(0, len(runs)-keep)]
}
