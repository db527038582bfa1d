package engine

import (
	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/lockspec"
	"sluice.dev/sluice/internal/template"
)

// runWorkflow runs the entrypoint under the workflow's locks, then its hooks and its exit handler.
func (p *pass) runWorkflow() {
	if p.Memory.root == nil {
		p.Memory.root = &call{address: p.addressOf(p.wf.Name), step: p.rootStep()}
	}
	c := p.Memory.root
	if !p.enter(c) {
		return
	}
	root := p.at(&c.address)
	if root == nil && p.census.excess.message != "" {
		root = p.endUnrun(c, noEdges, v1alpha1.NodeFailed, p.census.excess.message)
	}
	if root != nil || p.shutdown() == "" {
		p.setPhase(v1alpha1.WorkflowRunning, p.wf.Status.Message)
		if !p.providePrerequisites() {
			return
		}
		root = p.run(c, noEdges)
	}
	if root == nil && p.halt(c) == "" {
		return
	}
	if root != nil && (!p.runHooks(c, root, lifecycleHooks) || !root.Phase.Finished()) {
		p.emitWorkflowMetrics()
		return
	}
	if exit, finished := p.runExitHandler(c, root); finished && !p.suspended() {
		p.abort(p.outcome(c, root, exit))
	}
}

func (p *pass) rootStep() *v1alpha1.WorkflowStep {
	return &v1alpha1.WorkflowStep{Template: p.spec.Entrypoint, OnExit: p.spec.OnExit, Hooks: p.spec.Hooks}
}

// enter asks for admission and the workflow's own locks, and reports whether the walk may go ahead.
func (p *pass) enter(c *call) bool {
	locks, err := p.workflowLocks()
	if err != nil {
		p.abort(v1alpha1.WorkflowFailed, "Failed to acquire the synchronization lock. "+err.Error())
		return false
	}
	request := semaphore.Request{Claims: locks.Claims, Since: p.wf.CreationTimestamp.Time}
	standing, locked := Standing{Granted: true}, len(locks.Claims) > 0
	if locked {
		standing = p.Locks.Standing("")
	}
	running, root := p.wf.Status.Phase == v1alpha1.WorkflowRunning, p.at(&c.address)
	over := p.halt(c) != "" || root != nil && root.Phase.Finished()
	switch {
	case !running && !over && p.suspended() && (locked || p.Workflow.Status.Phase == v1alpha1.WorkflowPending):
		// A slot would lie idle with it. Its place in the queue comes from its priority and age, so it keeps that.
		p.setPhase(v1alpha1.WorkflowPending, "Suspended while waiting to start; it keeps its place in the queue")
		return false
	case standing.Granted && (running || !over && p.Locks.Admitted()):
		if locked {
			p.demand.ask(request)
		}
		p.wf.Status.Message = ""
		return true
	case over:
		p.wf.Status.Message = ""
		return true
	case running:
		// It runs without a grant, as when a lock is added to its spec. What runs goes on, but nothing new starts.
		p.demand.ask(request)
		p.demand.note(standing)
		p.frozen++
		p.setWaiting(waitingMessage(standing))
		return true
	}
	return p.queue(c, locks, request, standing)
}

// queue keeps a workflow Pending. It reports whether a lock policy ends the wait instead.
func (p *pass) queue(c *call, locks lockspec.Spec, request semaphore.Request, standing Standing) bool {
	stored := p.Workflow.Status
	if stored.Phase == v1alpha1.WorkflowPending && len(locks.Claims) > 0 && p.waitedTooLong(locks.Policy, standing, request.Since) {
		lock := locks.Claims[0].Lock
		if standing.BlockedBy != "" {
			lock = standing.BlockedBy
		}
		p.endUnrun(c, noEdges, v1alpha1.NodeFailed, waitTimeoutMessage(locks.Policy, string(lock)))
		return true
	}
	if phase, message := policyEnding(locks.Policy, standing); phase != "" {
		p.endUnrun(c, noEdges, phase, message)
		p.linger(request)
		return true
	}
	// One that waits for its locks asks for no place under parallelism: it gets that with the grant.
	p.demand.busy = len(locks.Claims) == 0
	if len(locks.Claims) > 0 {
		p.demand.requests = append(p.demand.requests, request)
		p.demand.note(standing)
		p.askToReplace("", locks.Policy, standing)
	}
	if locks.Timeout > 0 {
		p.wakeAt(request.Since.Add(locks.Timeout))
	}
	p.setPhase(v1alpha1.WorkflowPending, stored.Message)
	switch {
	case standing.BlockedBy != "":
		p.setWaiting(waitingMessage(standing))
	case len(locks.Claims) == 0 || standing != Standing{} && (stored.Message == "" || stored.Synchronization == nil):
		p.wf.Status.Message = messagePostponed
	}
	return false
}

func (p *pass) setWaiting(message string) {
	if !sameCause(p.wf.Status.Message, message) {
		p.wf.Status.Message = message
	}
}

func (p *pass) workflowLocks() (lockspec.Spec, error) {
	if p.spec.Synchronization == nil {
		return lockspec.Spec{}, nil
	}
	synchronization, err := template.Apply(p.spec.Synchronization, scope{p: p})
	if err != nil {
		return lockspec.Spec{}, err
	}
	return lockspec.Resolve(p.wf.Namespace, synchronization, p.wf.Annotations)
}

// runExitHandler returns the handler's node, if it runs, and whether nothing is left to do.
func (p *pass) runExitHandler(c *call, root *v1alpha1.NodeStatus) (*v1alpha1.NodeStatus, bool) {
	handler := p.hooksOf(c).exit
	if handler == nil || root != nil && root.Phase == v1alpha1.NodeSkipped && root.Outputs == nil || p.halt(handler) != "" && p.at(&handler.address) == nil {
		return nil, true
	}
	p.setPhase(v1alpha1.WorkflowRunning, p.wf.Status.Message)
	if !p.providePrerequisites() {
		return nil, false
	}
	return p.runHook(handler, noEdges)
}

// outcome judges a workflow by its entrypoint and its exit handler. Either may have no node.
func (p *pass) outcome(c *call, root, exit *v1alpha1.NodeStatus) (v1alpha1.WorkflowPhase, string) {
	phase := p.statusSoFar()
	switch {
	case root == nil:
		return phase, p.halt(c)
	case root.Phase.Unsuccessful() && p.shutdown() != "":
		return phase, p.shutdownMessage()
	case p.census.excess.message != "":
		return v1alpha1.WorkflowFailed, p.census.excess.message
	case root.Phase == v1alpha1.NodeError && root.Type == v1alpha1.NodeTypeSkipped:
		return phase, "error in entry template execution: " + root.Message
	case root.Phase.Unsuccessful() || exit == nil || !exit.Phase.Unsuccessful():
		return phase, root.Message
	case exit.Type == v1alpha1.NodeTypeSkipped:
		return v1alpha1.WorkflowError, "error in exit template execution : " + exit.Message
	}
	return v1alpha1.WorkflowPhase(exit.Phase), exit.Message
}

// statusSoFar is workflow.status: the phase that the entrypoint gives the workflow.
func (p *pass) statusSoFar() v1alpha1.WorkflowPhase {
	root := p.node(p.wf.Name)
	switch {
	case p.wf.Status.Phase.Completed():
		return p.wf.Status.Phase
	case root == nil && (p.shutdown() != "" || !p.deadline().IsZero() && !p.Now.Before(p.deadline())):
		return v1alpha1.WorkflowFailed
	case root == nil:
		return v1alpha1.WorkflowRunning
	case root.Phase.Finished() && !root.Phase.Unsuccessful():
		return v1alpha1.WorkflowSucceeded
	}
	return v1alpha1.WorkflowPhase(root.Phase)
}

// abort completes the workflow as soon as all its pods have stopped. Until then it keeps its locks.
func (p *pass) abort(phase v1alpha1.WorkflowPhase, message string) {
	if !p.stopAllPods(message) {
		p.demand.busy, p.demand.incomplete = true, true
		p.plan.Start = nil
		return
	}
	p.complete(phase, message)
	if p.Memory.validated {
		p.emitWorkflowMetrics()
	}
}
