package engine

import (
	"fmt"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/template"
)

// pinnedParameters is the key in status.storedTemplates whose inputs are the values read from ConfigMaps.
const pinnedParameters = "sluice/pinned-parameters"

func findParameter(parameters []v1alpha1.Parameter, name string) *v1alpha1.Parameter {
	for i := range parameters {
		if parameters[i].Name == name {
			return &parameters[i]
		}
	}
	return nil
}

// withParameter returns a list that has the parameter, and leaves the given one as it is.
func withParameter(parameters []v1alpha1.Parameter, parameter v1alpha1.Parameter) []v1alpha1.Parameter {
	next := slices.Clone(parameters)
	if old := findParameter(next, parameter.Name); old != nil {
		*old = parameter
		return next
	}
	return append(next, parameter)
}

func anyString(text string) *v1alpha1.AnyString { return (*v1alpha1.AnyString)(&text) }

// resolveArguments gives the workflow's arguments their values. Those after a failure are left out.
func (p *pass) resolveArguments() error {
	p.parameters = make([]v1alpha1.Parameter, 0, len(p.spec.Arguments.Parameters))
	for _, argument := range p.spec.Arguments.Parameters {
		if argument.Value == nil || !p.isSubmitted(argument.Name) {
			value, err := p.valueOf(&argument, scope{p: p})
			if err != nil {
				return fmt.Errorf("arguments.parameters.%s: %w", argument.Name, err)
			}
			argument.Value = value
		}
		p.parameters = append(p.parameters, argument)
	}
	return nil
}

// isSubmitted reports whether an argument is a submitter's data, which stays text. One that is written in a
// WorkflowTemplate or a CronWorkflow is part of a definition, and may have tags.
func (p *pass) isSubmitted(name string) bool {
	if p.wf.Labels[v1alpha1.LabelCronWorkflow] != "" {
		return false
	}
	own := findParameter(p.wf.Spec.Arguments.Parameters, name)
	return own != nil && own.Value != nil
}

// warnOfTagsInArguments tells those who expect Argo's second round of substitution that there is none.
func (p *pass) warnOfTagsInArguments() {
	for _, argument := range p.wf.Spec.Arguments.Parameters {
		if p.isSubmitted(argument.Name) && slices.ContainsFunc(template.Tags(argument.Value.String()), func(tag template.Tag) bool {
			return tag.Expression || strings.HasPrefix(tag.Text, "workflow.")
		}) {
			p.setCondition(v1alpha1.ConditionSpecWarning, true, "spec.arguments.parameters."+argument.Name+
				": a submitted value is passed on as text, so its tags are not replaced; write the tag in the template instead")
			return
		}
	}
}

// bindInputs gives each input its argument, or else its ConfigMap value, its own value or its default.
func (p *pass) bindInputs(c *call, node *v1alpha1.NodeStatus) error {
	declared := c.def.Inputs.Parameters
	if len(declared) == 0 {
		return nil
	}
	// A step keeps the values it began with. Steps and DAGs resolve theirs again, for `argo retry --parameter`.
	if node != nil && node.Inputs != nil && !node.StartedAt.IsZero() && c.def.steps == nil {
		c.inputs = node.Inputs.Parameters
		return nil
	}
	inputs := slices.Clone(declared)
	var unsupplied []int
	for i := range inputs {
		value, err := p.argumentFor(c, &inputs[i])
		if err != nil {
			return fmt.Errorf("inputs.parameters.%s: %w", inputs[i].Name, err)
		}
		if inputs[i].Value = value; value == nil {
			unsupplied = append(unsupplied, i)
		} else {
			inputs[i].ValueFrom = nil
		}
	}
	// Defaults may refer to the other inputs.
	c.inputs = inputs
	for _, i := range unsupplied {
		value, err := p.inputFallback(c, declared[i])
		if err != nil {
			return err
		}
		inputs[i].Value = value
	}
	return nil
}

func (p *pass) inputFallback(c *call, input v1alpha1.Parameter) (*v1alpha1.AnyString, error) {
	if !canStandAlone(&input) {
		return nil, fmt.Errorf("inputs.parameters.%s was not supplied", input.Name)
	}
	if readsConfigMap(&input) {
		if input.ValueFrom.Default == nil && input.Default != nil {
			from := *input.ValueFrom
			from.Default = input.Default
			input.ValueFrom = &from
		}
		input.Value = nil
	}
	value, err := p.valueOf(&input, p.scopeIn(c))
	if err != nil {
		return nil, fmt.Errorf("inputs.parameters.%s: %w", input.Name, err)
	}
	return value, nil
}

// argumentFor returns what the caller passes for an input, or nil.
func (p *pass) argumentFor(c *call, input *v1alpha1.Parameter) (*v1alpha1.AnyString, error) {
	if c.takesWorkflowArguments() {
		if argument := findParameter(p.parameters, input.Name); argument != nil {
			return argument.Value, nil
		}
		return nil, nil
	}
	argument := findParameter(c.step.Arguments.Parameters, input.Name)
	if argument == nil {
		return nil, nil
	}
	caller := p.scopeAround(c)
	if name, whole := wholeTag(argument.Value.String()); whole && canStandAlone(input) {
		if value, found := caller.Lookup(name); found && value == nil {
			return nil, nil
		}
	}
	return p.valueOf(argument, caller)
}

// takesWorkflowArguments is true of the entrypoint, and of an exit handler that is given no arguments.
func (c *call) takesWorkflowArguments() bool {
	return c.boundary == nil && !c.hook ||
		c.hook && strings.HasSuffix(c.name, exitSuffix) && len(c.step.Arguments.Parameters) == 0
}

func canStandAlone(input *v1alpha1.Parameter) bool {
	return input.Value != nil || input.Default != nil || readsConfigMap(input)
}

func readsConfigMap(parameter *v1alpha1.Parameter) bool {
	return parameter.ValueFrom != nil && parameter.ValueFrom.ConfigMapKeyRef != nil
}

// wholeTag returns the variable of a text that is one tag and nothing else.
func wholeTag(text string) (string, bool) {
	inner, opens := strings.CutPrefix(strings.TrimSpace(text), "{{")
	inner, closes := strings.CutSuffix(inner, "}}")
	return strings.TrimSpace(inner), opens && closes && !strings.ContainsAny(inner, "{}=")
}

// valueOf resolves a parameter as it was written. It is nil if the parameter gives no value.
func (p *pass) valueOf(parameter *v1alpha1.Parameter, s scope) (*v1alpha1.AnyString, error) {
	switch {
	case parameter.Value != nil:
		return template.Apply(parameter.Value, s)
	case readsConfigMap(parameter):
		return p.readConfigMap(parameter.ValueFrom, s)
	case parameter.ValueFrom != nil && (parameter.ValueFrom.Parameter != "" || parameter.ValueFrom.Expression != ""):
		return computedValue(parameter.ValueFrom, s)
	}
	return template.Apply(parameter.Default, s)
}

// readConfigMap returns the value that a key had when the workflow first used it. Its absence is pinned too.
func (p *pass) readConfigMap(from *v1alpha1.ValueFrom, s scope) (*v1alpha1.AnyString, error) {
	from, err := template.Apply(from, s)
	if err != nil {
		return nil, err
	}
	ref, fallback := from.ConfigMapKeyRef, from.Default
	if fallback == nil && isSet(ref.Optional) {
		fallback = anyString("")
	}
	key := ref.Name + "/" + ref.Key
	store := p.wf.Status.StoredTemplates[pinnedParameters]
	if pinned := findParameter(store.Inputs.Parameters, key); pinned != nil {
		if pinned.Value != nil {
			return pinned.Value, nil
		}
		if fallback != nil {
			return fallback, nil
		}
	}
	source, err := p.Sources.Parameter(ref.Name, ref.Key)
	pinned := v1alpha1.Parameter{Name: key}
	switch {
	case err != nil:
		return nil, errNotYet{fmt.Sprintf("waiting to read key %q of ConfigMap %q: %v", ref.Key, ref.Name, err)}
	case source.Found:
		pinned.Value = anyString(source.Value)
		fallback = pinned.Value
	case fallback == nil:
		return nil, errNotYet{"waiting for a value: " + source.Problem}
	}
	store.Inputs.Parameters = withParameter(store.Inputs.Parameters, pinned)
	p.pin(pinnedParameters, store)
	return fallback, nil
}

// computedValue evaluates valueFrom.parameter or valueFrom.expression, and falls back on valueFrom.default.
func computedValue(from *v1alpha1.ValueFrom, s scope) (*v1alpha1.AnyString, error) {
	var text string
	var err error
	if from.Expression != "" {
		text, err = evalString(from.Expression, s)
	} else {
		text, err = template.String(from.Parameter, s)
	}
	if err != nil && from.Default != nil {
		return template.Apply(from.Default, s)
	}
	return anyString(text), err
}

// evalString and evalBool evaluate an expression without braces, which may itself have tags.
func evalString(expression string, s scope) (string, error) {
	expression, err := template.String(expression, s)
	if err != nil {
		return "", err
	}
	return template.EvalString(expression, s)
}

func evalBool(expression string, s scope) (bool, error) {
	expression, err := template.String(expression, s)
	if err != nil {
		return false, err
	}
	return template.EvalBool(expression, s)
}

// collectOutputs computes the outputs of a steps or DAG call.
func (p *pass) collectOutputs(c *call) (*v1alpha1.Outputs, error) {
	if len(c.def.Outputs.Parameters) == 0 {
		return nil, nil
	}
	s, outputs := p.scopeIn(c), slices.Clone(c.def.Outputs.Parameters)
	for i := range outputs {
		output := &outputs[i]
		value, err := p.valueOf(output, s)
		if err == nil {
			output.GlobalName, err = template.String(output.GlobalName, s)
		}
		if err != nil {
			return nil, fmt.Errorf("outputs.parameters.%s: %w", output.Name, err)
		}
		output.Value, output.ValueFrom = value, nil
	}
	return &v1alpha1.Outputs{Parameters: outputs}, nil
}
