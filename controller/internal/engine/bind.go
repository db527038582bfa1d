package engine

import (
	"fmt"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lockspec"
	"sluice.dev/sluice/internal/template"
)

// binding is a call with its tags resolved.
type binding struct {
	*settings

	def    *definition
	target target
	inputs []v1alpha1.Parameter
	// lasting means that all that the binding rests on is in the stored status.
	lasting bool
}

// settings are the resolved fields of a template that the engine itself acts on.
type settings struct {
	locks          lockspec.Spec
	memoize        *v1alpha1.Memoize
	retry          *v1alpha1.RetryStrategy
	timeout        time.Duration
	pendingTimeout time.Duration
	displayName    string
}

// bind resolves a call's template, inputs and settings.
func (p *pass) bind(c *call, node *v1alpha1.NodeStatus) error {
	if c.attempt > 0 {
		c.binding = c.owner.binding
		return nil
	}
	c.binding = binding{}
	pins, caller := p.pins, p.scopeAround(c)
	var err error
	if c.target.template, err = template.String(c.step.Template, caller); err != nil {
		return err
	}
	if c.target.ref, err = template.Apply(c.step.TemplateRef, caller); err != nil {
		return err
	}
	if c.def, err = p.define(c); err != nil {
		return err
	}
	if err = p.bindInputs(c, node); err != nil {
		return err
	}
	if c.settings, err = p.resolveSettings(c); err != nil {
		return err
	}
	c.lasting = p.pins == pins
	return nil
}

// resolveSettings returns one value for all calls of a template where it can, as a loop's items then share it.
func (p *pass) resolveSettings(c *call) (*settings, error) {
	def := c.def
	if def.shared != nil {
		return def.shared, nil
	}
	fields := &v1alpha1.Template{
		Annotations: def.Annotations, Synchronization: def.Synchronization, Memoize: def.Memoize,
		Timeout: def.Timeout, PendingTimeout: def.PendingTimeout,
		Metadata: v1alpha1.Metadata{Annotations: lockAnnotations(def.Metadata.Annotations)},
	}
	resolved, err := template.Apply(fields, p.scopeIn(c))
	if err != nil {
		return nil, err
	}
	s := &settings{
		memoize:     resolved.Memoize,
		retry:       def.RetryStrategy,
		displayName: resolved.Annotations[v1alpha1.AnnotationDisplayName],
	}
	if s.retry == nil {
		s.retry = p.spec.RetryStrategy
	}
	if s.locks, err = lockspec.ResolveTemplate(p.wf.Namespace, resolved); err != nil {
		return nil, err
	}
	if s.timeout, err = optionalDuration("timeout", resolved.Timeout); err != nil {
		return nil, err
	}
	if s.pendingTimeout, err = optionalDuration("pendingTimeout", resolved.PendingTimeout); err != nil {
		return nil, err
	}
	if !hasTags(fields) {
		def.shared = s
	}
	return s, nil
}

func hasTags[T any](value T) bool {
	found := false
	template.Walk(value, func(string, string) { found = true })
	return found
}

func optionalDuration(field, text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	duration, err := template.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", field, err)
	}
	return duration, nil
}
