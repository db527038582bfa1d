package validate

import (
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/template"
)

// checker gathers the problems of one object. It visits each template once, however often it is called.
type checker struct {
	*findings

	resolver Resolver
	// library is set for a WorkflowTemplate or a ClusterWorkflowTemplate.
	library bool

	globals          *globals
	templateDefaults *v1alpha1.Template
	sources          map[v1alpha1.WorkflowTemplateRef]*source
	queue            []*callee

	// unknown is the first error of the resolver.
	unknown error
}

func newChecker(resolver Resolver, namespace string) *checker {
	reviewer, _ := resolver.(Reviewer)
	return &checker{findings: &findings{namespace: namespace, reviewer: reviewer}, resolver: resolver}
}

func (c *checker) result() error {
	if len(c.problems) > 0 {
		return c.problems
	}
	return c.unknown
}

// source is a spec whose templates can be called.
type source struct {
	at      *path
	spec    *v1alpha1.WorkflowSpec
	index   map[string]int
	callees []*callee
}

func newSource(at *path, spec *v1alpha1.WorkflowSpec) *source {
	s := &source{at: at, spec: spec, index: make(map[string]int, len(spec.Templates)), callees: make([]*callee, len(spec.Templates))}
	for i := len(spec.Templates) - 1; i >= 0; i-- {
		s.index[spec.Templates[i].Name] = i
	}
	return s
}

// callee is a template, with what its callers need to know. Nil stands for one that is not known.
type callee struct {
	*v1alpha1.Template

	at   *path
	from *source
	// required are the inputs that have no value of their own.
	required        []string
	inputs, outputs map[string]bool

	inputArtifacts, outputArtifacts declaredArtifacts
}

func newCallee(at *path, from *source, tmpl *v1alpha1.Template) *callee {
	t := &callee{Template: tmpl, at: at, from: from}
	t.inputs, t.outputs = parameterNames(tmpl.Inputs.Parameters), parameterNames(tmpl.Outputs.Parameters)
	t.inputArtifacts, t.outputArtifacts = declaredIn(tmpl.Inputs.Artifacts), declaredIn(tmpl.Outputs.Artifacts)
	for _, p := range tmpl.Inputs.Parameters {
		if p.Value == nil && p.Default == nil && p.ValueFrom == nil {
			t.required = append(t.required, p.Name)
		}
	}
	return t
}

func parameterNames(parameters []v1alpha1.Parameter) map[string]bool {
	if len(parameters) == 0 {
		return nil
	}
	names := make(map[string]bool, len(parameters))
	for i := range parameters {
		names[parameters[i].Name] = true
	}
	return names
}

// use returns a template of a source, and queues it for checking the first time.
func (c *checker) use(from *source, index int) *callee {
	if from.callees[index] == nil {
		from.callees[index] = newCallee(from.at.item("templates", index), from, &from.spec.Templates[index])
		c.queue = append(c.queue, from.callees[index])
	}
	return from.callees[index]
}

func (c *checker) checkQueued() {
	for len(c.queue) > 0 && !c.full() {
		next := c.queue[0]
		c.queue = c.queue[1:]
		c.template(next, nil)
	}
}

// callee finds the template that a step or a hook calls by name or by reference.
func (c *checker) callee(at *path, from *source, name string, ref *v1alpha1.TemplateRef) *callee {
	switch {
	case ref == nil && name == "":
		c.add(at, "calls no template", "set template or templateRef")
	case ref == nil:
		return c.named(at.field("template"), from, name)
	case name != "":
		c.add(at.field("templateRef"), "may not be set beside template", "")
	case ref.Template == "":
		c.add(at.field("templateRef").field("template"), "is required", "")
	default:
		at = at.field("templateRef")
		if object, known := c.globals.constant(ref.Name); known {
			if source := c.resolve(at, object, ref.ClusterScope); source != nil {
				return c.named(at.field("template"), source, ref.Template)
			}
		}
		c.globals.anyOutput = true
	}
	return nil
}

func (c *checker) named(at *path, from *source, name string) *callee {
	name, known := c.globals.constant(name)
	if !known {
		c.globals.anyOutput = true
		return nil
	}
	if index, found := from.index[name]; found {
		return c.use(from, index)
	}
	undefined(c.findings, at, strings.TrimSpace(from.at.object+" template"), name, from.index)
	return nil
}

// resolve returns a referenced object, or nil if it is unusable or not known yet.
func (c *checker) resolve(at *path, name string, cluster bool) *source {
	if name == "" {
		c.add(at.field("name"), "is required", "")
		return nil
	}
	key := v1alpha1.WorkflowTemplateRef{Name: name, ClusterScope: cluster}
	if found, asked := c.sources[key]; asked {
		return found
	}
	var found *source
	root := referencedRoot(name, cluster)
	switch spec, problem, err := c.resolver.Template(name, cluster); {
	case err != nil && c.unknown == nil:
		c.unknown = err
	case err != nil:
	case spec != nil:
		found = newSource(root, spec)
	case problem != "":
		c.add(at.field("name"), problem, "")
	default:
		c.add(at.field("name"), root.object+" not found", "")
	}
	if c.sources == nil {
		c.sources = map[v1alpha1.WorkflowTemplateRef]*source{}
	}
	c.sources[key] = found
	return found
}

func referencedRoot(name string, cluster bool) *path {
	root := rootPath("spec")
	root.object = "WorkflowTemplate/" + clip(name)
	if cluster {
		root.object = "Cluster" + root.object
	}
	return root
}

// literal reports whether text is set and final, so that it can be judged before the workflow runs.
func literal(text string) bool { return text != "" && !template.HasTags(text) }
