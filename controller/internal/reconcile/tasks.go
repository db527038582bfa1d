package reconcile

import (
	"context"
	"errors"
	"maps"
	"slices"

	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/fault"
)

// TaskSets is what a pass needs of the manager of WorkflowTaskSets.
type TaskSets interface {
	// Readable says why a namespace's sets are not known, if they are not.
	Readable(namespace string) error
	Of(context.Context, *v1alpha1.Workflow) (*v1alpha1.WorkflowTaskSet, error)
	Change(context.Context, *v1alpha1.Workflow, map[string]v1alpha1.Opaque) error
	Delete(context.Context, cache.ObjectName) error
}

// readTasks completes a snapshot.
func readTasks(ctx context.Context, sets TaskSets, snapshot *pass.Snapshot) (err error) {
	if cause := sets.Readable(snapshot.Workflow.Namespace); cause != nil {
		snapshot.TaskSetProblem = cause.Error()
	} else {
		snapshot.TaskSet, err = sets.Of(ctx, snapshot.Workflow)
	}
	return err
}

// changeTasks gives tasks to the agent and withdraws others. A refusal is shown on the nodes of those that it gives.
func changeTasks(ctx context.Context, sets TaskSets, s *subject, wf *v1alpha1.Workflow, tasks map[string]v1alpha1.Opaque) error {
	if len(tasks) == 0 {
		return nil
	}
	failure := sets.Change(ctx, wf, tasks)
	if failure != nil && fault.Of(failure) == fault.Final && len(tasks) > 1 {
		// One invalid task must not fail the others.
		var errs []error
		for _, id := range slices.Sorted(maps.Keys(tasks)) {
			errs = append(errs, changeTasks(ctx, sets, s, wf, map[string]v1alpha1.Opaque{id: tasks[id]}))
		}
		return errors.Join(errs...)
	}
	var err error
	for id, task := range tasks {
		if task == nil || s.attempts.Record(id, failure, s.settings.Engine.TransientErrors) != nil {
			err = failure
		}
	}
	return err
}
