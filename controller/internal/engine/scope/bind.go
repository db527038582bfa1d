package scope

import (
	"fmt"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/templates"
	"sluice.dev/sluice/internal/lockspec"
	"sluice.dev/sluice/internal/template"
)

// TemplateScope is where a call's template name is looked up.
func (r *Resolver) TemplateScope(c *Call) string {
	if c.Boundary == nil {
		return r.Library.RootScope()
	}
	return c.Boundary.Def.Home
}

// Define finds a call's template. It begins a new binding.
func (r *Resolver) Define(c *Call) (err error) {
	if c.Binding = (Binding{}); c.Attempt > 0 {
		c.Def, c.Target = c.Owner.Def, c.Owner.Target
		return nil
	}
	if c.Step.Inline != nil {
		c.Def, err = r.Library.DefineInline(c.Boundary.Def, c.Step.Inline)
		return err
	}
	target := templates.Target{Template: c.Step.Template, Ref: c.Step.TemplateRef}
	if ComputesTarget(c.Step) {
		if target, err = Apply(r.Around(c), target); err != nil {
			return err
		}
	}
	c.Target = target
	c.Def, err = r.Library.Define(r.TemplateScope(c), target)
	return err
}

// ComputesTarget reports whether a step names its template with a tag.
func ComputesTarget(step *v1alpha1.WorkflowStep) bool {
	ref := step.TemplateRef
	return template.HasTags(step.Template) || ref != nil && (template.HasTags(ref.Name) || template.HasTags(ref.Template))
}

// Bind resolves the inputs and settings of a call that is defined. Its node may be nil.
func (r *Resolver) Bind(c *Call, node *v1alpha1.NodeStatus) (err error) {
	s := r.In(c)
	// A step keeps the values it began with. Steps and DAGs resolve theirs again, for `argo retry --parameter`.
	if node != nil && node.Inputs != nil && !node.StartedAt.IsZero() && c.Def.Members == nil {
		c.Inputs, c.Artifacts = node.Inputs.Parameters, node.Inputs.Artifacts
	} else if err = bindInputs(s, c); err != nil {
		return err
	}
	c.Settings, err = resolveSettings(s, c)
	return err
}

// bindInputs gives each input its argument, or else its ConfigMap value, its own value or its default.
func bindInputs(s Scope, c *Call) error {
	declared := c.Def.Inputs.Parameters
	c.Inputs = slices.Clone(declared)
	for i := range c.Inputs {
		c.Inputs[i].Value = nil
	}
	// Arguments come first, since a default may refer to the other inputs.
	for i := range declared {
		if err := bindInput(s, i, argumentFor); err != nil {
			return err
		}
		if c.Inputs[i].Value != nil {
			c.Inputs[i].ValueFrom = nil
		}
	}
	for i := range declared {
		if c.Inputs[i].Value == nil {
			if err := bindInput(s, i, fallbackFor); err != nil {
				return err
			}
		}
	}
	return bindArtifacts(s, c)
}

func bindInput(s Scope, index int, source func(Scope, *v1alpha1.Parameter) (*v1alpha1.AnyString, error)) (err error) {
	c, input := s.call, &s.call.Inputs[index]
	s.perUser = false
	s.Spend(pass.VisitWork + len(c.Inputs))
	switch input.Value, err = source(s, &c.Def.Inputs.Parameters[index]); {
	case input.Value == nil:
	case s.perUser:
		if c.perUser == nil {
			c.perUser = map[string]bool{}
		}
		c.perUser[input.Name] = true
	case c.Attempt > 0:
		// What does not depend on the attempt is the same for all, even if it is random.
		if first := pass.FindParameter(c.Owner.Inputs, input.Name); first != nil && first.Value != nil {
			input.Value = first.Value
		}
	}
	return err
}

// inputForUser resolves an input of the scope's call again, for a call further down.
func inputForUser(s Scope, name string) (string, error) {
	input := pass.FindParameter(s.call.Def.Inputs.Parameters, name)
	s.item, s.hook, s.extra = nil, nil, nil
	value, err := argumentFor(s, input)
	if value == nil && err == nil {
		value, err = fallbackFor(s, input)
	}
	return value.String(), err
}

// argumentFor returns what the caller passes for an input of the scope's call, or nil.
func argumentFor(s Scope, input *v1alpha1.Parameter) (value *v1alpha1.AnyString, err error) {
	c := s.call.Whole()
	argument, caller := pass.FindParameter(c.Step.Arguments.Parameters, input.Name), s.around(c)
	switch {
	case takesWorkflowArguments(c):
		value, err = workflowArgument(s, input.Name)
	case argument == nil || canStandAlone(input) && isAbsent(caller, argument):
		return nil, nil
	default:
		value, err = valueOf(caller, argument)
	}
	if err != nil {
		return nil, fmt.Errorf("inputs.parameters.%s: %w", input.Name, err)
	}
	return value, nil
}

// isAbsent reports whether an argument is only the output of a step that did not produce it, and has no stand-in
// that Argo would pass.
func isAbsent(caller Scope, argument *v1alpha1.Parameter) bool {
	name, whole := WholeTag(argument.Value.String())
	if !whole {
		return false
	}
	node, field := lacks(caller, name)
	_, path, _ := strings.Cut(name, ".")
	if node == nil || isOutputOfOwnPod(caller, path) || (members{caller}).isAggregate(path) {
		return false
	}
	if !isSkippedOutput(node, field) {
		caller.noteMissing(name, "as the input's default")
	}
	return true
}

// fallbackFor returns the value of an input that the caller does not pass.
func fallbackFor(s Scope, declared *v1alpha1.Parameter) (*v1alpha1.AnyString, error) {
	if !canStandAlone(declared) {
		return nil, fmt.Errorf("inputs.parameters.%s was not supplied", declared.Name)
	}
	input := *declared
	if readsConfigMap(&input) {
		if input.ValueFrom.Default == nil && input.Default != nil {
			input.ValueFrom = new(*input.ValueFrom)
			input.ValueFrom.Default = input.Default
		}
		input.Value = nil
	}
	value, err := valueOf(s, &input)
	if err != nil {
		return nil, fmt.Errorf("inputs.parameters.%s: %w", input.Name, err)
	}
	return value, nil
}

// takesWorkflowArguments is true of the entrypoint, and of an exit handler that is given no arguments.
func takesWorkflowArguments(c *Call) bool {
	return c.Boundary == nil && !c.Hook ||
		c.Hook && strings.HasSuffix(c.Name, nodes.ExitSuffix) && len(c.Step.Arguments.Parameters) == 0
}

func canStandAlone(input *v1alpha1.Parameter) bool {
	return input.Value != nil || input.Default != nil || readsConfigMap(input)
}

// resolveSettings returns one value for all calls of a template where it can, as a loop's items then share it.
func resolveSettings(s Scope, c *Call) (*Settings, error) {
	def := c.Def
	if shared := s.Cache.settings[def]; shared != nil {
		return shared, nil
	}
	fields := &v1alpha1.Template{
		Annotations: def.Annotations, Synchronization: def.Synchronization, Memoize: def.Memoize,
		Timeout: def.Timeout, PendingTimeout: def.PendingTimeout,
		Metadata: v1alpha1.Metadata{Annotations: lockAnnotations(def.Metadata.Annotations)},
	}
	resolved, err := Apply(s, fields)
	if err != nil {
		return nil, err
	}
	settings := &Settings{Memoize: resolved.Memoize, Retry: def.RetryStrategy, DisplayName: resolved.Annotations[v1alpha1.AnnotationDisplayName]}
	if settings.Retry == nil {
		settings.Retry = s.State.Spec.RetryStrategy
	}
	if settings.Locks, err = lockspec.ResolveTemplate(s.State.Next.Namespace, resolved); err != nil {
		return nil, err
	}
	if settings.Timeout, err = OptionalDuration("timeout", resolved.Timeout); err != nil {
		return nil, err
	}
	if settings.PendingTimeout, err = OptionalDuration("pendingTimeout", resolved.PendingTimeout); err != nil {
		return nil, err
	}
	if claims := settings.Locks.Claims; len(claims) > 0 {
		settings.LocksKey = fmt.Sprint(claims)
		settings.FixedLocks = !hasTags(&v1alpha1.Template{
			Synchronization: fields.Synchronization, Annotations: lockAnnotations(def.Annotations), Metadata: fields.Metadata,
		})
	}
	if !hasTags(fields) {
		if s.Cache.settings == nil {
			s.Cache.settings = map[*templates.Definition]*Settings{}
		}
		s.Cache.settings[def] = settings
	}
	return settings, nil
}

func hasTags(fields *v1alpha1.Template) (tagged bool) {
	template.Walk(fields, func(string, string) { tagged = true })
	return tagged
}

// lockAnnotations picks Sluice's own annotations, since the others may have tags that only a pod can resolve.
func lockAnnotations(annotations map[string]string) map[string]string {
	own := map[string]string{}
	for key, value := range annotations {
		if strings.HasPrefix(key, lockspec.Prefix) {
			own[key] = value
		}
	}
	return own
}
