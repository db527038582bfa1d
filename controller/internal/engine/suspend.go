package engine

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/template"
)

// openSuspend gives a suspend node the outputs that clients fill in, and the choices that the UI offers.
func (p *pass) openSuspend(c *call, node *v1alpha1.NodeStatus) {
	// The duration does not count a wait for a lock.
	node.StartedAt = metav1.NewTime(p.Now)
	var supplied []v1alpha1.Parameter
	for _, output := range c.def.Outputs.Parameters {
		if resolved, err := template.Apply(output, p.scopeIn(c)); err == nil {
			output = resolved
		}
		if input := findParameter(c.inputs, output.Name); input != nil && output.ValueFrom != nil && output.ValueFrom.Default == nil {
			from := *output.ValueFrom
			from.Default = input.Default
			output.ValueFrom = &from
		}
		supplied = append(supplied, output)
	}
	if supplied != nil {
		node.Outputs = &v1alpha1.Outputs{Parameters: supplied}
	}
	if len(c.inputs) > 0 {
		node.Inputs = &v1alpha1.Inputs{Parameters: withChoices(c.inputs)}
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

// runSuspend waits for the duration, if there is one. A client resumes the node by marking it Succeeded.
func (p *pass) runSuspend(c *call, node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	if reason := p.halt(c); reason != "" {
		return p.finish(c.id, v1alpha1.NodeFailed, reason)
	}
	p.demand.busy = true
	if c.def.Suspend.Duration == "" {
		return node
	}
	text, err := template.String(c.def.Suspend.Duration, p.scopeIn(c))
	if err != nil {
		return p.finish(c.id, v1alpha1.NodeError, "suspend.duration: "+err.Error())
	}
	duration, err := optionalDuration("suspend.duration", text)
	switch {
	case err != nil:
		return p.finish(c.id, v1alpha1.NodeError, err.Error())
	case text == "" || !p.reached(node.StartedAt.Add(duration)):
		return node
	}
	return p.resume(node)
}

// resume ends a suspend node whose time is up. The outputs that nobody supplied take their defaults.
func (p *pass) resume(node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	if node.Outputs != nil {
		outputs := *node.Outputs
		outputs.Parameters = slices.Clone(outputs.Parameters)
		for i := range outputs.Parameters {
			output := &outputs.Parameters[i]
			if output.Value == nil && output.ValueFrom != nil {
				output.Value, output.ValueFrom = output.ValueFrom.Default, nil
			}
			if output.Value == nil {
				return p.finish(node.ID, v1alpha1.NodeError, "outputs.parameters."+output.Name+" was not supplied and has no default")
			}
		}
		p.update(node.ID, func(n *v1alpha1.NodeStatus) { n.Outputs = &outputs })
		p.exportOutputs(&outputs)
	}
	return p.finish(node.ID, v1alpha1.NodeSucceeded, "")
}
