package engine

import (
	"cmp"
	"errors"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/admission"
	"sluice.dev/sluice/controller/internal/engine/body"
	"sluice.dev/sluice/controller/internal/engine/flow"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/controller/internal/engine/spec"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockspec"
)

// workflow is the life of a workflow as a whole: it is admitted, runs its entrypoint and its exit handler, and ends.
type workflow struct {
	*pass.State

	resolver  *scope.Resolver
	admission *admission.Admission
	bodies    body.Set
	// flow is nil if the workflow cannot be walked.
	flow *flow.Flow
}

// cannotRun ends a workflow whose spec or arguments cannot be used, or keeps it waiting for them.
func (w *workflow) cannotRun(err error) {
	switch halt := w.Halt(false); {
	case errors.As(err, new(spec.InvalidError)):
		w.end(v1alpha1.WorkflowFailed, err.Error())
	case !pass.IsNotYet(err):
		w.end(v1alpha1.WorkflowError, err.Error())
	case !halt.None():
		w.end(v1alpha1.WorkflowFailed, halt.Message)
	case w.Next.Status.Phase == v1alpha1.WorkflowRunning:
		w.Next.Status.Message = err.Error()
		w.admission.Incomplete()
	default:
		w.SetPhase(v1alpha1.WorkflowPending, err.Error())
	}
}

func (w *workflow) run() {
	if !w.admit() {
		return
	}
	halt := w.Halt(false)
	if w.flow.Root() == nil && halt.Limit != "" {
		w.flow.EndUnrun(v1alpha1.NodeFailed, nodes.Cause{Reason: halt.Reason, Message: halt.Limit, Limit: halt.Limit})
	}
	if w.flow.Root() != nil || w.Shutdown().None() {
		if !w.begin() {
			return
		}
		if done := w.flow.RunEntrypoint(); !done && (w.flow.Root() != nil || w.Halt(false).None()) {
			if !w.endIfTerminated() {
				w.flow.EmitMetrics()
			}
			return
		}
	}
	var exit *v1alpha1.NodeStatus
	root := w.flow.Root()
	if skipped := root != nil && root.Phase == v1alpha1.NodeSkipped && root.Outputs == nil; !skipped && w.flow.HasExitHandler() {
		finished := w.begin()
		if finished {
			exit, finished = w.flow.RunExitHandler()
		}
		if !finished {
			w.endIfTerminated()
			return
		}
	}
	if !w.Suspended() {
		w.end(w.outcome(root, exit))
	}
}

// endIfTerminated ends a terminated workflow in which nothing runs, although the walk has not reached its end. So
// no state of its nodes can keep it alive.
func (w *workflow) endIfTerminated() bool {
	over := w.Terminating() && !w.Nodes.AnyPodRunning() && len(w.bodies.Unreleased()) == 0
	if over {
		w.end(v1alpha1.WorkflowFailed, w.Shutdown().Message)
	}
	return over
}

// admit asks for a place under parallelism and for the workflow's own locks, and reports whether it may be walked.
func (w *workflow) admit() bool {
	locks, err := w.ownLocks()
	if err != nil {
		w.end(v1alpha1.WorkflowFailed, "Failed to acquire the synchronization lock. "+err.Error())
		return false
	}
	request := lock.Request{Claims: locks.Claims, Since: w.Next.CreationTimestamp.Time}
	standing, locked := lock.Standing{Granted: true}, len(locks.Claims) > 0
	if locked {
		standing = w.Locks.Of("")
	}
	status, root := &w.Next.Status, w.flow.Root()
	running, over := status.Phase == v1alpha1.WorkflowRunning, !w.Halt(false).None() || root != nil && root.Phase.Finished()
	switch {
	case !running && !over && w.Suspended() && (locked || w.Workflow.Status.Phase == v1alpha1.WorkflowPending):
		// A slot would lie idle with it. Its place in the queue comes from its priority and age, so it keeps that.
		w.SetPhase(v1alpha1.WorkflowPending, "Suspended while waiting to start; it keeps its place in the queue")
		return false
	case standing.Granted && (running || !over && w.Locks.Admitted):
		if status.Message = ""; locked {
			w.admission.Hold(request)
		}
		return true
	case over:
		status.Message = ""
		return true
	case running:
		// It runs without a grant, as when a lock is added to its spec.
		w.admission.Hold(request)
		w.admission.Freeze(standing)
		status.Message = cmp.Or(flow.WaitingMessage(standing), status.Message)
		return true
	}
	return w.wait(locks, request, standing)
}

// wait keeps a workflow Pending. It reports whether a lock policy ends the wait instead.
func (w *workflow) wait(locks lockspec.Spec, request lock.Request, standing lock.Standing) bool {
	stored, locked := w.Workflow.Status, len(locks.Claims) > 0
	if stored.Phase == v1alpha1.WorkflowPending && locked && w.admission.TimedOut(locks.Policy, standing, request.Since) {
		w.flow.EndUnrun(v1alpha1.NodeFailed, flow.WaitTimeout(locks.Policy, cmp.Or(standing.BlockedBy, locks.Claims[0].Lock)))
		return true
	}
	if phase, cause := flow.PolicyEnding(w.State, "", locks.Policy); phase != "" {
		w.flow.EndUnrun(phase, cause)
		w.admission.Repeat(request)
		return true
	}
	w.admission.WaitAsWorkflow(locks, standing, request.Since)
	message := stored.Message
	switch {
	case standing.BlockedBy != "":
		message = cmp.Or(flow.WaitingMessage(standing), message)
	case !locked || standing != lock.Standing{} && (message == "" || stored.Synchronization == nil):
		message = lock.MessagePostponed
	}
	w.SetPhase(v1alpha1.WorkflowPending, message)
	return false
}

func (w *workflow) ownLocks() (lockspec.Spec, error) {
	if w.Spec.Synchronization == nil {
		return lockspec.Spec{}, nil
	}
	synchronization, err := scope.Apply(w.resolver.Workflow(), w.Spec.Synchronization)
	if err != nil {
		return lockspec.Spec{}, err
	}
	return lockspec.Resolve(w.Next.Namespace, synchronization, w.Next.Annotations)
}

// begin makes the workflow Running and lists its claims and disruption budget. It reports whether it may go on.
func (w *workflow) begin() bool {
	status := &w.Next.Status
	w.SetPhase(v1alpha1.WorkflowRunning, status.Message)
	if len(w.Spec.VolumeClaimTemplates) == 0 && w.Spec.PodDisruptionBudget == nil {
		return true
	}
	resolved, err := scope.Apply(w.resolver.Workflow(), &v1alpha1.WorkflowSpec{
		VolumeClaimTemplates: w.Spec.VolumeClaimTemplates, PodDisruptionBudget: w.Spec.PodDisruptionBudget,
	})
	if err == nil && len(status.PersistentVolumeClaims) != len(resolved.VolumeClaimTemplates) {
		status.PersistentVolumeClaims = podspec.ClaimVolumes(w.Next, resolved)
	}
	if refusal := w.Refusals[""]; err == nil && refusal.Final {
		err = refusal
	} else if refusal.Message != "" {
		status.Message = "Waiting for a claim or a disruption budget to be created. " + refusal.Message
	}
	if err != nil {
		w.end(v1alpha1.WorkflowError, err.Error())
		return false
	}
	w.Plan.Prerequisites = podspec.PrerequisitesOf(w.Next, resolved)
	return true
}

// outcome judges a workflow by its entrypoint and its exit handler. Either may have no node.
func (w *workflow) outcome(root, exit *v1alpha1.NodeStatus) (v1alpha1.WorkflowPhase, string) {
	switch phase := w.PhaseSoFar(); {
	case root == nil:
		return phase, w.Halt(false).Message
	case root.Phase.Unsuccessful() && !w.Shutdown().None():
		return phase, w.Shutdown().Message
	case w.Nodes.Excess.Message != "":
		return v1alpha1.WorkflowFailed, w.Nodes.Excess.Message
	case root.Phase == v1alpha1.NodeError && root.Type == v1alpha1.NodeTypeSkipped:
		return phase, "error in entry template execution: " + root.Message
	case root.Phase.Unsuccessful() || exit == nil || !exit.Phase.Unsuccessful():
		return phase, root.Message
	case exit.Type == v1alpha1.NodeTypeSkipped:
		return v1alpha1.WorkflowError, "error in exit template execution : " + exit.Message
	}
	return v1alpha1.WorkflowPhase(exit.Phase), exit.Message
}

// end completes the workflow as soon as all its steps have released their resources. Until then it keeps its locks.
func (w *workflow) end(phase v1alpha1.WorkflowPhase, message string) {
	if !w.bodies.StopAll(w.Nodes, pass.Aborted(message)) {
		w.admission.Incomplete()
		w.Plan.Start, w.Plan.MoreToStart = nil, false
		return
	}
	complete(w.State, phase, message)
	if w.flow != nil {
		w.flow.EmitMetrics()
	}
}

// summarize says what an unfinished workflow demands, and updates what its status says of all its nodes.
func (w *workflow) summarize() {
	if w.Next.Status.Phase.Completed() {
		return
	}
	w.Plan.Demand = w.admission.Demand(w.bodies.Unreleased())
	w.Plan.ActivePods, w.Plan.Crowded = int(w.Nodes.ActivePods()), w.admission.Crowded()
	for _, b := range w.bodies {
		b.Conclude()
	}
	if w.Nodes.Len() > 0 {
		w.Next.Status.Progress = progressOf(w.Nodes, w.admission.WorkToCome())
		w.SetCondition(v1alpha1.ConditionPodRunning, w.Nodes.AnyPodRunning(), "")
	}
	if status := &w.Next.Status; status.Phase == v1alpha1.WorkflowRunning && status.Message == "" {
		status.Message = waitingStepsMessage(w.Nodes)
	}
	w.Warn(v1alpha1.ConditionDeadlock, flow.DeadlockMessage(w.admission.Deadlock()))
}
