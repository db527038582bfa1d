package pass

import (
	"time"

	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
)

// Aborted is the cause for a node that ends because its whole workflow does.
func Aborted(why string) nodes.Cause {
	return nodes.Cause{Reason: v1alpha1.NodeReasonAborted, Message: "stopped with the workflow: " + why}
}

// Shutdown returns the cause that `argo stop` or `argo terminate` gives, or none. A misspelt strategy gives none.
func (s *State) Shutdown() nodes.Cause {
	strategy := s.Spec.Shutdown
	if strategy != v1alpha1.ShutdownStop && strategy != v1alpha1.ShutdownTerminate {
		return nodes.Cause{}
	}
	return nodes.Cause{Reason: v1alpha1.NodeReasonShutdown, Message: "Stopped with strategy '" + string(strategy) + "'"}
}

// Terminating reports whether the workflow must end without running its exit handlers.
func (s *State) Terminating() bool { return s.Spec.Shutdown == v1alpha1.ShutdownTerminate }

// Deadline is when activeDeadlineSeconds ends the workflow, or zero.
func (s *State) Deadline() time.Time {
	seconds, started := s.Spec.ActiveDeadlineSeconds, s.Next.Status.StartedAt
	if seconds == nil || started.IsZero() {
		return time.Time{}
	}
	const century = 100 * 365 * 24 * 3600
	return started.Add(time.Duration(min(*seconds, century)) * time.Second)
}

// Halt says why work must end and start nothing more. Most causes spare what lies within an exit handler.
func (s *State) Halt(inExitHandler bool) nodes.Cause {
	excess := s.Nodes.Excess
	switch shutdown := s.Shutdown(); {
	case inExitHandler && !excess.InExitHandler && !s.Terminating():
	case !shutdown.None():
		return shutdown
	case excess.Message != "":
		return nodes.Cause{Reason: v1alpha1.NodeReasonLimitExceeded, Message: Aborted(excess.Message).Message, Limit: excess.Message}
	case s.Reached(s.Deadline()):
		return nodes.Cause{Reason: v1alpha1.NodeReasonDeadlineExceeded, Message: "Step exceeded its deadline"}
	}
	return nodes.Cause{}
}

// Suspended reports whether spec.suspend holds the workflow. One that must end is not held.
func (s *State) Suspended() bool {
	return ptr.Deref(s.Spec.Suspend, false) && s.Shutdown().None() && !s.Reached(s.Deadline())
}

// PhaseSoFar is workflow.status: the phase that the entrypoint gives the workflow.
func (s *State) PhaseSoFar() v1alpha1.WorkflowPhase {
	root := s.Nodes.Get(s.Next.Name)
	switch {
	case s.Next.Status.Phase.Completed():
		return s.Next.Status.Phase
	case root == nil && !s.Halt(false).None():
		return v1alpha1.WorkflowFailed
	case root == nil || !root.Phase.Finished():
		return v1alpha1.WorkflowRunning
	case root.Phase.Unsuccessful():
		return v1alpha1.WorkflowPhase(root.Phase)
	}
	return v1alpha1.WorkflowSucceeded
}
