package validate

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/limits"
	"sluice.dev/sluice/internal/step"
)

const templateTypes = "container, script, containerSet, resource, data, http, plugin, steps, dag and suspend"

func hasChildren(t *v1alpha1.Template) bool { return t.Steps != nil || t.DAG != nil }

// template checks a template. For an inline one, outer is the scope of its step.
func (c *checker) template(t *callee, outer *scope) {
	s := &scope{template: t, outer: outer}
	if outer != nil {
		s.depth = outer.depth + 1
	}
	if s.depth >= limits.Depth {
		c.add(t.at, fmt.Sprintf("is nested %d templates deep, over the limit of %d", s.depth+1, limits.Depth), "")
		return
	}
	c.sharedSettings(t.at, t.Template)
	c.parameters(t.at.field("inputs"), t.Inputs.Parameters, func(at *path, p *v1alpha1.Parameter) {
		if from := p.ValueFrom; from != nil && from.Path != "" {
			c.warn(at.below("valueFrom.path"), "is not read for an input", "pass an earlier step's output as an argument")
		}
	})
	c.outputs(t)
	c.templateArtifacts(t)
	leafChecker{c}.besideMain(t)
	c.memoize(t.at.field("memoize"), t.Memoize)

	switch bodies := countSet(t.Container != nil, t.Script != nil, t.Steps != nil, t.DAG != nil, t.Suspend != nil, t.ContainerSet != nil, t.Resource != nil,
		t.Data != nil, t.HTTP != nil, t.Plugin != nil); {
	case bodies == 0:
		c.add(t.at, "has no type", "set one of "+templateTypes)
	case bodies > 1:
		c.add(t.at, "has several types", "keep one of "+templateTypes)
	case hasChildren(t.Template):
		c.fieldsFitType(t)
		c.children(t, s)
		tags(c, t.at.field("outputs"), &t.Outputs, s)
		artifactSources(c, t.at.field("outputs"), t.Outputs.Artifacts, s)
		for i, output := range t.Outputs.Parameters {
			if output.ValueFrom != nil {
				reviewOutput(c, t.at.field("outputs").item("parameters", i).field("valueFrom"), output.ValueFrom, s)
			}
		}
	default:
		c.fieldsFitType(t)
		c.leaf(t, s)
	}
	reviewTemplate(c, t, s)
}

func (c *checker) children(t *callee, s *scope) {
	if t.DAG != nil {
		dagChecker{c}.dag(t, s)
	} else {
		c.steps(t, s)
	}
}

func (c *checker) fieldsFitType(t *callee) {
	forbid := func(set bool, field, cause string) {
		if set {
			c.add(t.at.field(field), cause, "")
		}
	}
	noPod := !step.HasPod(t.Template)
	noWork := noPod && !step.RunsInAgent(t.Template)
	forbid(noWork && t.Timeout != "", "timeout", "is not valid in steps, dag and suspend templates")
	forbid(noWork && t.PendingTimeout != "", "pendingTimeout", "is not valid in steps, dag and suspend templates")
	forbid(step.RunsInAgent(t.Template) && t.PodResources != nil, "podResources", "is not valid in http and plugin templates, which share one pod")
	forbid(noPod && len(t.ResourceClaims) > 0, "resourceClaims", "is only valid in templates that have a pod")
	forbid(hasChildren(t.Template) && t.ActiveDeadlineSeconds != nil, "activeDeadlineSeconds", "is not valid in steps and dag templates")
	forbid(!hasChildren(t.Template) && t.Parallelism != nil, "parallelism", "is only valid in steps and dag templates")
}

func (c *checker) leaf(t *callee, s *scope) {
	switch {
	case t.Container != nil:
		c.container(t, "container", func(t *v1alpha1.Template) *corev1.Container { return t.Container })
	case t.Script != nil:
		c.container(t, "script", scriptContainer)
	case t.ContainerSet != nil:
		leafChecker{c}.containerSet(t)
	case t.Resource != nil:
		leafChecker{c}.resource(t)
	case t.Data != nil:
		leafChecker{c}.data(t)
	case t.HTTP != nil:
		leafChecker{c}.http(t)
	case t.Plugin != nil:
		c.addFieldError(t.at, step.CheckPlugin(t.Plugin))
	default:
		c.duration(t.at.field("suspend").field("duration"), t.Suspend.Duration)
	}
	// An input's own value gives way to an argument, so its tags may never be read.
	body := *t.Template
	body.Inputs = v1alpha1.Inputs{}
	templateTags(c, t.at, body, s)
}

func scriptContainer(t *v1alpha1.Template) *corev1.Container {
	if t.Script == nil {
		return nil
	}
	return &t.Script.Container
}

func (c *checker) container(t *callee, field string, of func(*v1alpha1.Template) *corev1.Container) {
	at := t.at.field(field)
	hasImage := func(t *v1alpha1.Template) bool { return t != nil && of(t) != nil && of(t).Image != "" }
	if !hasImage(t.Template) && !hasImage(c.templateDefaults) && !hasImage(t.from.spec.TemplateDefaults) {
		c.add(at.field("image"), "is required", "")
	}
	mounted := map[string]bool{}
	for i, mount := range of(t.Template).VolumeMounts {
		if mounted[mount.MountPath] {
			c.add(at.item("volumeMounts", i).field("mountPath"), fmt.Sprintf("%q is already mounted", clip(mount.MountPath)), "")
		}
		mounted[mount.MountPath] = true
	}
}

func (c *checker) memoize(at *path, memoize *v1alpha1.Memoize) {
	if memoize == nil {
		return
	}
	if memoize.Key == "" {
		c.cannotRun(at.field("key"), "is required", "")
	}
	c.duration(at.field("maxAge"), memoize.MaxAge)
	if cache := memoize.Cache; cache == nil || cache.ConfigMap == nil || cache.ConfigMap.Name == "" {
		c.cannotRun(at.below("cache.configMap.name"), "is required", "")
	}
}
