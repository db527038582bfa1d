package engine_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/internal/step"
)

// taskSets implements [reconcile.TaskSets]. A set's status changes only when a scenario says so.
type taskSets struct{ *world }

func (s taskSets) Readable(string) error {
	if _, forbidden := s.configMaps["forbid-task-sets"]; forbidden {
		return errors.New("forbidden")
	}
	return nil
}

func (s taskSets) Of(_ context.Context, wf *v1alpha1.Workflow) (*v1alpha1.WorkflowTaskSet, error) {
	return s.find(wf.Name).taskSet.DeepCopy(), nil
}

func (s taskSets) Change(_ context.Context, wf *v1alpha1.Workflow, tasks map[string]v1alpha1.Opaque) error {
	r := s.find(wf.Name)
	for _, task := range tasks {
		if strings.Contains(string(task), "refuse-me") {
			return apierrors.NewBadRequest("a policy refuses this task")
		}
	}
	if r.taskSet == nil {
		r.taskSet = &v1alpha1.WorkflowTaskSet{}
		r.taskSet.Spec.Tasks, r.taskSet.Status.Nodes = map[string]v1alpha1.Opaque{}, map[string]v1alpha1.NodeResult{}
	}
	for id, task := range tasks {
		if _, given := r.taskSet.Spec.Tasks[id]; given == (task != nil) {
			s.t.Fatalf("task %s is given or withdrawn twice", id)
		}
		if r.taskSet.Spec.Tasks[id] = task; task == nil {
			delete(r.taskSet.Spec.Tasks, id)
		}
	}
	s.moved = true
	return nil
}

func (s taskSets) Delete(_ context.Context, key cache.ObjectName) error {
	s.find(key.Name).taskSet = nil
	return nil
}

// answer sets a task's entry in the status. Without a result it removes that, as the agent does for a withdrawn task.
func (r *run) answer(id, text string) {
	var result v1alpha1.NodeResult
	r.decode(text, &result)
	if r.taskSet.Status.Nodes[id] = result; result.Phase == "" {
		delete(r.taskSet.Status.Nodes, id)
	}
}

func (w *world) installedPlugins() func() []step.ExecutorPlugin {
	if w.plugins == nil {
		return nil
	}
	return func() []step.ExecutorPlugin {
		plugins := make([]step.ExecutorPlugin, len(w.plugins))
		for i, name := range w.plugins {
			plugins[i].Spec.Sidecar.Container = corev1.Container{Name: name, Image: "x", Ports: []corev1.ContainerPort{{ContainerPort: int32(i + 1)}}}
		}
		return plugins
	}
}

func (r *run) showAgent(out *strings.Builder) {
	if pod := r.pods[podspec.AgentID]; pod.Pod.Pod != nil {
		words := []string{fmt.Sprintf("agent×%d", r.started[podspec.AgentID].times)}
		for _, container := range pod.Spec.Containers {
			words = append(words, container.Name)
		}
		if r.stopping[podspec.AgentID] {
			words = append(words, "stopping")
		}
		line(out, "  ", words...)
	}
	if r.taskSet != nil {
		for _, id := range slices.Sorted(maps.Keys(r.taskSet.Spec.Tasks)) {
			line(out, "  ", r.names("task", []string{id}), fmt.Sprintf("%.200s", r.taskSet.Spec.Tasks[id]))
		}
	}
}
