// Package stall tells when the workflows of a local run can no longer move on their own, since each waits for
// something that only a person could supply: a ConfigMap, a Secret, a slot of a limit that is zero.
package stall

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lockspec"
	"sluice.dev/sluice/internal/template"
)

const (
	// settleTime is how long the workflows must stay as they are. The controller reacts in milliseconds.
	settleTime = 5 * time.Second
	// longestTimeout is the longest timeout that is waited out. A longer one guards against this very case.
	longestTimeout = time.Minute
)

// Error lists what each workflow waits for.
type Error struct{ Waits []string }

func (e *Error) Error() string {
	return "nothing can move: " + strings.Join(e.Waits, "; ")
}

// Source gives the state of a run. Its workflows have their nodes expanded.
type Source func(context.Context) ([]*v1alpha1.Workflow, []corev1.Pod, error)

// Wait returns an [*Error] once the run has stalled, or else the error of the context or the source.
// It polls, since it looks for the absence of events.
func Wait(ctx context.Context, source Source) error {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var last state
	var since time.Time
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		workflows, pods, err := source(ctx)
		if err != nil {
			return err
		}
		now := observe(workflows, pods)
		switch {
		case now.moving || len(now.waits) == 0 || last.moving || !slices.Equal(now.versions, last.versions):
			since = time.Now()
		case time.Since(since) >= settleTime+now.timeout:
			return &Error{Waits: now.waits}
		}
		last = now
	}
}

type state struct {
	moving   bool
	waits    []string
	versions []string
	// timeout is the longest of those that could soon end a wait.
	timeout time.Duration
}

func observe(workflows []*v1alpha1.Workflow, pods []corev1.Pod) state {
	s := state{moving: slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return podMoves(pod) && !isIdleAgent(pod, workflows) && !isServingDaemon(pod, workflows)
	})}
	for _, workflow := range workflows {
		s.versions = append(s.versions, workflow.ResourceVersion)
		if !workflow.Status.Phase.Completed() {
			s.add(workflow)
		}
	}
	return s
}

// isIdleAgent reports whether a pod runs only in case its workflow has another http or plugin step.
func isIdleAgent(pod corev1.Pod, workflows []*v1alpha1.Workflow) bool {
	i := slices.IndexFunc(workflows, func(w *v1alpha1.Workflow) bool { return metav1.IsControlledBy(&pod, w) })
	if pod.Labels[v1alpha1.LabelComponent] != "agent" || i < 0 {
		return false
	}
	for _, node := range workflows[i].Status.Nodes {
		if node.Type.RunsInAgent() && !node.Phase.Finished() && node.SynchronizationStatus == nil {
			return false
		}
	}
	return true
}

// isServingDaemon reports whether a pod runs only for the steps that depend on it.
func isServingDaemon(pod corev1.Pod, workflows []*v1alpha1.Workflow) bool {
	return slices.ContainsFunc(workflows, func(w *v1alpha1.Workflow) bool {
		node := w.Status.Nodes[pod.Annotations[v1alpha1.AnnotationNodeID]]
		return node != nil && w.Namespace == pod.Namespace && ptr.Deref(node.Daemoned, false)
	})
}

// podMoves is false for a pod that has ended, or has a container that says why it cannot start.
func podMoves(pod corev1.Pod) bool {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return false
	}
	return !slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(c corev1.ContainerStatus) bool {
		return c.State.Waiting != nil && c.State.Waiting.Message != ""
	})
}

func (s *state) add(workflow *v1alpha1.Workflow) {
	before, nodes := len(s.waits), workflow.Status.Nodes
	for _, id := range slices.Sorted(maps.Keys(nodes)) {
		switch node := nodes[id]; {
		case node.Phase.Finished():
		case node.Type == v1alpha1.NodeTypeSuspend && node.Phase == v1alpha1.NodeRunning, backsOff(node, nodes):
			s.moving = true
		case node.Message != "" && len(s.waits) < before+10:
			s.waits = append(s.waits, fmt.Sprintf("%s: %s", node.Name, node.Message))
		}
	}
	if len(s.waits) == before && workflow.Status.Message != "" {
		s.waits = append(s.waits, fmt.Sprintf("%s: %s", workflow.Name, workflow.Status.Message))
	}
	// A suspended workflow waits for argo resume, as its author meant it to.
	s.moving = s.moving || len(s.waits) == before || ptr.Deref(workflow.Spec.Suspend, false)

	spec := workflow.ExecSpec()
	s.allowFor(workflow.Annotations[lockspec.AnnotationTimeout], fmt.Sprint(ptr.Deref(spec.ActiveDeadlineSeconds, 0)))
	templates := slices.Concat(spec.Templates, slices.Collect(maps.Values(workflow.Status.StoredTemplates)))
	if spec.TemplateDefaults != nil {
		templates = append(templates, *spec.TemplateDefaults)
	}
	for i := range templates {
		t := &templates[i]
		s.allowFor(t.Annotations[lockspec.AnnotationTimeout], t.Metadata.Annotations[lockspec.AnnotationTimeout],
			t.Timeout, t.PendingTimeout, t.ActiveDeadlineSeconds.String())
	}
}

// backsOff reports whether a retried step is between two attempts.
func backsOff(node *v1alpha1.NodeStatus, nodes v1alpha1.Nodes) bool {
	return node.Type == v1alpha1.NodeTypeRetry && len(node.Children) > 0 && node.SynchronizationStatus == nil &&
		!slices.ContainsFunc(node.Children, func(id string) bool { return nodes[id] != nil && !nodes[id].Phase.Finished() })
}

func (s *state) allowFor(timeouts ...string) {
	for _, text := range timeouts {
		if timeout, err := template.ParseDuration(text); err == nil && timeout <= longestTimeout {
			s.timeout = max(s.timeout, timeout)
		}
	}
}
