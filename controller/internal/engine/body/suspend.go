package body

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/scope"
)

// untilResumed is the duration of a suspend template that has none.
const untilResumed time.Duration = -1 << 63

// suspends runs suspend templates. They use nothing outside the status, where a client resumes one by marking its
// node Succeeded.
type suspends struct {
	*pass.State

	resolver *scope.Resolver
	cache    *Cache
}

func (*suspends) Runs(tmpl *v1alpha1.Template) bool { return tmpl.Suspend != nil }
func (*suspends) Type() v1alpha1.NodeType           { return v1alpha1.NodeTypeSuspend }
func (*suspends) Observe() error                    { return nil }
func (*suspends) Started(*v1alpha1.NodeStatus) bool { return false }
func (*suspends) Unreleased() []string              { return nil }
func (*suspends) Conclude()                         {}

func (s *suspends) Stop(node *v1alpha1.NodeStatus, cause nodes.Cause) *v1alpha1.NodeStatus {
	return s.Nodes.Finish(node.ID, v1alpha1.NodeFailed, cause)
}

func (s *suspends) Finished(c *scope.Call, node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	delete(s.cache.resumeAfter, c.ID)
	return node
}

func (s *suspends) Run(task Task) *v1alpha1.NodeStatus {
	c, node := task.Call, task.Node
	duration, known := s.cache.resumeAfter[c.ID]
	if (!known || node.Phase == v1alpha1.NodePending) && s.Work.Exhausted() {
		return node
	}
	if node.Phase == v1alpha1.NodePending {
		node = s.Nodes.Update(c.ID, func(n *v1alpha1.NodeStatus) { s.begin(c, n) })
	}
	if !known {
		var err error
		if duration, err = s.duration(c); err != nil {
			return s.Nodes.Finish(c.ID, v1alpha1.NodeError, nodes.Saying(err.Error()))
		}
		if s.cache.resumeAfter == nil {
			s.cache.resumeAfter = map[string]time.Duration{}
		}
		s.cache.resumeAfter[c.ID] = duration
	}
	if duration == untilResumed || !s.Reached(node.StartedAt.Add(duration)) {
		return node
	}
	return s.resume(node)
}

func (s *suspends) duration(c *scope.Call) (time.Duration, error) {
	text, err := s.resolver.In(c).String(c.Def.Suspend.Duration)
	if err != nil {
		return 0, fmt.Errorf("suspend.duration: %w", err)
	} else if text == "" {
		return untilResumed, nil
	}
	return scope.OptionalDuration("suspend.duration", text)
}

// begin gives a node the outputs that clients fill in, and the choices that the UI offers.
func (s *suspends) begin(c *scope.Call, node *v1alpha1.NodeStatus) {
	// The duration does not count a wait for a lock.
	node.Phase, node.Message, node.StartedAt = v1alpha1.NodeRunning, "", metav1.NewTime(s.Now)
	var supplied []v1alpha1.Parameter
	in := s.resolver.In(c)
	for _, output := range c.Def.Outputs.Parameters {
		if resolved, err := scope.Apply(in, output); err == nil {
			output = resolved
		}
		if input := pass.FindParameter(c.Inputs, output.Name); input != nil && output.ValueFrom != nil && output.ValueFrom.Default == nil {
			output.ValueFrom = new(*output.ValueFrom)
			output.ValueFrom.Default = input.Default
		}
		supplied = append(supplied, output)
	}
	if supplied != nil {
		node.Outputs = &v1alpha1.Outputs{Parameters: supplied}
	}
	if len(c.Inputs) > 0 {
		node.Inputs = &v1alpha1.Inputs{Parameters: withChoices(c.Inputs)}
	}
}

// withChoices turns a value such as {"enum": ["a", "b"]} into the choices of its input.
func withChoices(inputs []v1alpha1.Parameter) []v1alpha1.Parameter {
	inputs = slices.Clone(inputs)
	for i := range inputs {
		var choices struct {
			Enum []v1alpha1.AnyString `json:"enum"`
		}
		if json.Unmarshal([]byte(inputs[i].Value.String()), &choices) == nil && len(choices.Enum) > 0 {
			if inputs[i].Enum = choices.Enum; inputs[i].Default == nil {
				inputs[i].Default = &choices.Enum[0]
			}
		}
	}
	return inputs
}

// resume ends a node whose time is up. The outputs that nobody supplied take their defaults.
func (s *suspends) resume(node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	if node.Outputs != nil {
		outputs := *node.Outputs
		outputs.Parameters = slices.Clone(outputs.Parameters)
		for i := range outputs.Parameters {
			output := &outputs.Parameters[i]
			if output.Value == nil && output.ValueFrom != nil {
				output.Value, output.ValueFrom = output.ValueFrom.Default, nil
			}
			if output.Value == nil {
				return s.Nodes.Finish(node.ID, v1alpha1.NodeError, nodes.Saying("outputs.parameters."+output.Name+" was not supplied and has no default"))
			}
		}
		s.Nodes.Update(node.ID, func(n *v1alpha1.NodeStatus) { n.Outputs = &outputs })
		s.Export(&outputs)
	}
	return s.Nodes.Finish(node.ID, v1alpha1.NodeSucceeded, nodes.Cause{})
}
