package validate

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lockspec"
	"sluice.dev/sluice/internal/merge"
)

// longestObjectName is the longest label value, which each of these names must serve as.
const longestObjectName = 63

// Resolver finds referenced templates.
type Resolver interface {
	// Template returns the spec of a ClusterWorkflowTemplate, or of a WorkflowTemplate in the namespace of the
	// object under validation. If that cannot be used, spec is nil and problem says why. An error means that
	// the answer is not known yet.
	Template(name string, cluster bool) (spec *v1alpha1.WorkflowSpec, problem string, err error)
}

// Offloader is a [Resolver] that knows whether the controller keeps nodes in a database, which raises the limit on loops.
type Offloader interface{ Offloads() bool }

// ResolverFunc makes a [Resolver] of a function.
type ResolverFunc func(name string, cluster bool) (spec *v1alpha1.WorkflowSpec, problem string, err error)

// Template implements [Resolver].
func (f ResolverFunc) Template(name string, cluster bool) (*v1alpha1.WorkflowSpec, string, error) {
	return f(name, cluster)
}

// Workflow checks a workflow that [merge.Workflow] has been applied to, and every template that it uses.
//
// The error is [Problems] if the workflow cannot run. Any other is the resolver's: nothing is wrong so far,
// but a reference could not be followed yet.
func Workflow(wf *v1alpha1.Workflow, resolver Resolver) error { return Unmerged(wf, nil, resolver) }

// Unmerged is [Workflow] for a workflow as it is submitted. The defaults may be nil.
func Unmerged(wf, defaults *v1alpha1.Workflow, resolver Resolver) error {
	c := newChecker(resolver, wf.Namespace)
	c.metadata(&wf.ObjectMeta, longestObjectName)
	c.workflow(rootPath("spec"), wf, defaults)
	return c.result()
}

// WorkflowTemplate checks a WorkflowTemplate or a ClusterWorkflowTemplate, which may leave its entrypoint and
// its parameters to the workflows that use it. The defaults may be nil. The error is as for [Workflow].
func WorkflowTemplate(meta *metav1.ObjectMeta, spec *v1alpha1.WorkflowSpec, defaults *v1alpha1.Workflow, resolver Resolver) error {
	c := newChecker(resolver, meta.Namespace)
	c.library = true
	c.metadata(meta, longestObjectName)
	c.workflow(rootPath("spec"), &v1alpha1.Workflow{ObjectMeta: *meta, Spec: *spec}, defaults)
	return c.result()
}

// Defaults checks workflow defaults for what would fail every workflow that they are merged into.
// The error is [Problems].
func Defaults(defaults *v1alpha1.Workflow) error {
	c := newChecker(nil, "")
	c.metadata(&defaults.ObjectMeta, longestObjectName)
	at := rootPath("spec")
	c.settings(at, &defaults.Spec)
	c.arguments(at.field("arguments"), &defaults.Spec.Arguments, valuesOptional)
	for i := range defaults.Spec.Templates {
		c.templateSettings(at.item("templates", i), &defaults.Spec.Templates[i])
	}
	return c.result()
}

func (c *checker) workflow(at *path, wf, defaults *v1alpha1.Workflow) {
	templatesAt := at
	var referenced *v1alpha1.WorkflowSpec
	ref := wf.Spec.WorkflowTemplateRef
	if ref != nil {
		if len(wf.Spec.Templates) > 0 {
			c.add(at.field("templates"), "may not be set beside workflowTemplateRef", "call the referenced templates with templateRef")
			return
		}
		templatesAt = referencedRoot(ref.Name, ref.ClusterScope)
	}
	if ref != nil && wf.Status.StoredWorkflowTemplateSpec == nil {
		source := c.resolve(at.field("workflowTemplateRef"), ref.Name, ref.ClusterScope)
		if source == nil {
			c.settings(at, &wf.Spec)
			c.arguments(at.field("arguments"), &wf.Spec.Arguments, valuesOptional)
			return
		}
		referenced = source.spec
	}
	given := wf.Spec.Arguments.Parameters
	wf, _ = merge.Workflow(wf, referenced, defaults)
	spec := wf.ExecSpec()
	own := newSource(templatesAt, spec)
	c.globals = newGlobals(wf, c.library)
	c.templateDefaults = spec.TemplateDefaults

	c.settings(at, spec)
	c.lockPolicy(at, spec.Synchronization, wf.Annotations)
	c.arguments(at.field("arguments"), &spec.Arguments, c.workflowValues())
	c.templateNames(own)
	c.entryPoints(at, own)
	c.checkQueued()

	c.uncalled = !c.library
	for i := range spec.Templates {
		c.use(own, i)
	}
	c.checkQueued()
	reviewSpec(c, at, own)
	c.globalOutputs()
	reviewArguments(c, at.field("arguments"), given, referenced)
}

func (c *checker) workflowValues() valueRule {
	if c.library {
		return valuesOptional
	}
	return valuesSubmitted
}

func (c *checker) entryPoints(at *path, own *source) {
	spec := own.spec
	if spec.Entrypoint == "" && !c.library {
		c.add(at.field("entrypoint"), "is required", "name the template that runs first")
	}
	for _, entry := range [...]struct{ field, name string }{{"entrypoint", spec.Entrypoint}, {"onExit", spec.OnExit}} {
		if entry.name == "" {
			continue
		}
		if callee := c.named(at.field(entry.field), own, entry.name); callee != nil && !c.library {
			maps.Copy(c.globals.readParameters, callee.inputs)
			c.supplied(at.field("arguments"), callee, &spec.Arguments, valuesSubmitted)
		}
	}
	c.hooks(at, own, spec.Hooks)
}

func (c *checker) templateNames(own *source) {
	for i := range own.spec.Templates {
		name := own.spec.Templates[i].Name
		c.name(own.at.item("templates", i), name, isStepName, stepNameRule)
		if own.index[name] != i && name != "" {
			c.notUnique(own.at.item("templates", i), name)
		}
	}
}

func (c *checker) metadata(meta *metav1.ObjectMeta, longestName int) {
	at := rootPath("metadata")
	if len(meta.Name) > longestName {
		c.add(at.field("name"), fmt.Sprintf("has %d characters, and may have %d", len(meta.Name), longestName), "")
	}
	c.labels(at.field("labels"), meta.Labels)
	c.annotations(at.field("annotations"), meta.Annotations, lockspec.OnWorkflow)
}

func (c *checker) hooks(owner *path, from *source, hooks v1alpha1.LifecycleHooks) {
	for _, name := range sortedKeys(hooks) {
		hook, at := hooks[name], owner.field("hooks").field(name)
		if hook.Expression == "" && name != v1alpha1.ExitHook {
			c.add(at.field("expression"), "is required", `only the hook named "exit" needs none`)
		}
		c.expression(at.field("expression"), hook.Expression)
		c.arguments(at.field("arguments"), &hook.Arguments, valuesOptional)
		c.hookCall(at, from, name, &hook)
	}
}

func (c *checker) hookCall(at *path, from *source, name string, hook *v1alpha1.LifecycleHook) {
	callee := c.callee(at, from, hook.Template, hook.TemplateRef)
	if callee == nil {
		return
	}
	if name == v1alpha1.ExitHook && len(hook.Arguments.Parameters) == 0 { // It takes the workflow's arguments.
		if c.reviewing() {
			maps.Copy(c.globals.readParameters, callee.inputs)
		}
		return
	}
	reviewCall(c.findings, at.field("arguments"), callee, &hook.Arguments)
	c.asWarnings(func() { c.supplied(at.field("arguments"), callee, &hook.Arguments, valuesRequired) })
}

func sortedKeys[M ~map[K]V, K ~string, V any](m M) []K {
	if len(m) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(m))
}
