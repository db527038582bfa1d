package body

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/internal/limits"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/step"
)

const (
	// cancelTime is how long an agent may take to cancel a task, before its pod is stopped instead.
	cancelTime = 30 * time.Second
	// unwatchedRetry is how often a step looks whether the controller has been allowed to watch task sets.
	unwatchedRetry = 2 * time.Second
)

// agentSteps runs http templates, and through [pluginSteps] plugin templates. Each is a task in the workflow's
// WorkflowTaskSet, from when its node is stored until its outcome is.
type agentSteps struct {
	*pass.State

	resolver *scope.Resolver
	pod      agentPod
	// tasks and results are the spec and the status of the set.
	tasks   map[string]v1alpha1.Opaque
	results map[string]v1alpha1.NodeResult
	// given and givenBytes measure the tasks that the agent will have after this pass. Full means that the next has
	// to wait for room.
	given, givenBytes int
	full              bool
}

func newAgentSteps(resolver *scope.Resolver) *agentSteps {
	a := &agentSteps{State: resolver.State, resolver: resolver, pod: newAgentPod(resolver)}
	if a.TaskSet != nil {
		a.tasks, a.results = a.TaskSet.Spec.Tasks, a.TaskSet.Status.Nodes
	}
	return a
}

// pluginSteps gives plugin templates a type of their own. What concerns all tasks is left to [agentSteps].
type pluginSteps struct{ *agentSteps }

func (pluginSteps) Runs(tmpl *v1alpha1.Template) bool { return tmpl.Plugin != nil }
func (pluginSteps) Type() v1alpha1.NodeType           { return v1alpha1.NodeTypePlugin }
func (pluginSteps) Observe() error                    { return nil }
func (pluginSteps) Unreleased() []string              { return nil }
func (pluginSteps) Conclude()                         {}

func (*agentSteps) Runs(tmpl *v1alpha1.Template) bool { return tmpl.HTTP != nil }
func (*agentSteps) Type() v1alpha1.NodeType           { return v1alpha1.NodeTypeHTTP }

func (a *agentSteps) Started(node *v1alpha1.NodeStatus) bool { return a.tasks[node.ID] != nil }

// awaited reports whether the node of a task has not finished.
func (a *agentSteps) awaited(id string) bool {
	node := a.Nodes.Get(id)
	return node != nil && node.Type.RunsInAgent() && !node.Phase.Finished()
}

func (a *agentSteps) Observe() error {
	// The order decides which of two writers of a global output wins.
	for _, id := range slices.Sorted(maps.Keys(a.tasks)) {
		if a.awaited(id) && !a.observe(id).Phase.Finished() {
			a.given, a.givenBytes = a.given+1, a.givenBytes+len(a.tasks[id])
		}
	}
	a.pod.idle = a.given == 0
	return nil
}

func (a *agentSteps) observe(id string) *v1alpha1.NodeStatus {
	result := a.results[id]
	if failure := a.pod.failure(); failure != "" && !result.Phase.Finished() {
		return a.Nodes.Finish(id, v1alpha1.NodeError, nodes.Saying(failure))
	}
	node := a.Nodes.Update(id, func(n *v1alpha1.NodeStatus) {
		if progress, valid := nodes.ParseProgress(result.Progress); valid {
			n.Progress = progress.Text()
		}
		switch {
		case result.Phase.Finished():
			a.Nodes.MarkFinished(n, result.Phase, nodes.Saying(result.Message))
			n.Outputs = result.Outputs
		case result.Phase == v1alpha1.NodeRunning:
			n.Phase = v1alpha1.NodeRunning
			fallthrough
		default:
			n.Message = cmp.Or(a.pod.trouble(), result.Message)
		}
	})
	a.Export(result.Outputs)
	return node
}

func (a *agentSteps) Run(task Task) *v1alpha1.NodeStatus {
	node := task.Node
	if a.Reached(task.Call.TimeoutAt(node)) {
		return a.Stop(node, Timeout)
	} else if a.Reached(task.Deadline) {
		return a.Stop(node, nodes.Cause{Reason: v1alpha1.NodeReasonDeadlineExceeded, Message: "Step exceeded its deadline"})
	}
	switch {
	case a.TaskSetProblem != "":
		a.WakeAt(a.Now.Add(unwatchedRetry))
		return a.Nodes.SetMessage(node, "Waiting for access to WorkflowTaskSets: "+a.TaskSetProblem)
	case a.Started(node):
	case !task.MayStart:
		return node
	case !a.Locks.Admitted:
		return a.Nodes.SetMessage(node, lock.MessagePostponed)
	}
	ready, err := a.pod.provide(task, a.Started(node))
	switch {
	case pass.IsNotYet(err):
		return a.Nodes.SetMessage(node, err.Error())
	case errors.Is(err, errPluginsOff):
		return a.Nodes.Finish(node.ID, v1alpha1.NodeFailed, nodes.Saying(err.Error()))
	case err != nil:
		return a.Nodes.Finish(node.ID, v1alpha1.NodeError, nodes.Saying(err.Error()))
	case !ready || a.Started(node):
		return node
	}
	return a.start(task)
}

func (a *agentSteps) start(task Task) *v1alpha1.NodeStatus {
	refusal, refused := a.Refusals[task.Node.ID]
	if refusal.Final {
		return a.Nodes.Finish(task.Node.ID, v1alpha1.NodeError, nodes.Saying(refusal.Message))
	}
	node := a.Nodes.SetMessage(task.Node, cmp.Or(refusal.Message, a.pod.trouble()))
	if refused && !a.Retries[node.ID] || a.full || a.given >= limits.Tasks || !a.Work.Allows(*task.Turn) {
		return node
	}
	*task.Turn = a.Work.Turn()
	text, err := taskOf(task.Call, a.resolver.In(task.Call))
	if err != nil {
		return a.Nodes.Finish(node.ID, v1alpha1.NodeError, nodes.Saying(err.Error()))
	}
	if a.full = a.givenBytes+len(text) > limits.TaskBytes; !a.full {
		a.given, a.givenBytes = a.given+1, a.givenBytes+len(text)
		a.change(node.ID, text)
	}
	return node
}

func (a *agentSteps) change(id string, task v1alpha1.Opaque) {
	if a.Plan.Agent.Tasks == nil {
		a.Plan.Agent.Tasks = map[string]v1alpha1.Opaque{}
	}
	a.Plan.Agent.Tasks[id] = task
}

// taskOf returns the resolved template that the agent is given. A plugin may read any of it.
func taskOf(c *scope.Call, s scope.Scope) (v1alpha1.Opaque, error) {
	tmpl := v1alpha1.Template{Name: c.Def.Name, HTTP: c.Def.HTTP}
	if c.Def.Plugin != nil {
		tmpl = *c.Def.Template
		tmpl.Inputs, tmpl.PodSpecPatch = v1alpha1.Inputs{}, ""
		tmpl.Metrics, tmpl.Memoize, tmpl.RetryStrategy, tmpl.Synchronization = nil, nil, nil, nil
	}
	tmpl, err := scope.Apply(s, tmpl)
	if err == nil {
		_, err = step.HTTPOf(&tmpl)
	}
	if err != nil {
		return nil, err
	}
	if tmpl.Plugin != nil {
		tmpl.Inputs = v1alpha1.Inputs{Parameters: c.Inputs, Artifacts: c.Artifacts}
	}
	text, err := json.Marshal(tmpl)
	if len(text) > limits.TaskBytes {
		err = fmt.Errorf("the step takes %d KiB as JSON, which is over the limit of %d KiB", (len(text)+1023)>>10, limits.TaskBytes>>10)
	}
	return text, err
}

// Stop fails a node at once. Its slots stay taken until the agent has cancelled its task.
func (a *agentSteps) Stop(node *v1alpha1.NodeStatus, cause nodes.Cause) *v1alpha1.NodeStatus {
	return a.Nodes.Finish(node.ID, v1alpha1.NodeFailed, cause)
}

// Finished completes the outputs that the template declares, with their values, defaults and global names.
func (a *agentSteps) Finished(c *scope.Call, node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	if !a.results[c.ID].Phase.Finished() || len(c.Def.Outputs.Parameters) == 0 {
		return node
	}
	declared, err := scope.Apply(a.resolver.In(c), c.Def.Outputs.Parameters)
	if err != nil {
		return a.Nodes.Finish(c.ID, v1alpha1.NodeError, nodes.Saying("outputs.parameters: "+err.Error()))
	}
	outputs := *cmp.Or(node.Outputs, &v1alpha1.Outputs{})
	for _, output := range declared {
		if given := pass.FindParameter(outputs.Parameters, output.Name); given != nil {
			name := cmp.Or(output.GlobalName, given.GlobalName)
			output = *given
			output.GlobalName = name
		} else if output.Value == nil && output.ValueFrom != nil {
			output.Value = output.ValueFrom.Default
		}
		if output.Value != nil {
			outputs.Parameters = pass.WithParameter(outputs.Parameters, output)
		}
	}
	if len(outputs.Parameters) == 0 {
		return node
	}
	a.Export(&outputs)
	return a.Nodes.Update(c.ID, func(n *v1alpha1.NodeStatus) { n.Outputs = &outputs })
}

// Unreleased lists the tasks that a living agent may take up, or has not said to be over.
func (a *agentSteps) Unreleased() (ids []string) {
	if !a.pod.alive() {
		return nil
	}
	for id := range a.tasks {
		if _, taken := a.results[id]; !taken && a.Nodes.Get(id) != nil {
			ids = append(ids, id)
		}
	}
	for id, result := range a.results {
		node := a.Nodes.Get(id)
		if node == nil || result.Phase.Finished() {
			continue
		}
		// An earlier agent may have left the entry.
		if a.tasks[id] != nil || !a.pod.seen.CreationTimestamp.After(node.FinishedAt.Time) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (a *agentSteps) Conclude() {
	for id := range a.tasks {
		if !a.awaited(id) {
			a.change(id, nil)
		}
	}
	for _, id := range a.Unreleased() {
		if node := a.Nodes.Get(id); node.Phase.Finished() && a.tasks[id] == nil && a.Reached(node.FinishedAt.Add(cancelTime)) {
			a.pod.stop()
		}
	}
}
