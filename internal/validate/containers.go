package validate

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/step"
	"sluice.dev/sluice/internal/template"
)

// leafChecker checks the kinds of template that call no other.
type leafChecker struct{ *checker }

func (c leafChecker) containerSet(t *callee) {
	tmpl := c.withDefaults(t)
	var set step.ContainerSet
	if !decodeBody(c.findings, t.at, "containerSet", tmpl.ContainerSet, &set) {
		return
	}
	if _, err := step.ContainerSetOf(tmpl); err != nil {
		c.addFieldError(t.at, err)
		return
	}
	if retry := set.RetryStrategy; retry != nil && !template.HasTags(retry.Duration+retry.Retries.String()) {
		_, _, err := set.Attempts()
		c.addFieldError(t.at, err)
	}
	for i := range set.Containers {
		c.requireImage(t.at.field("containerSet").item("containers", i), &set.Containers[i].Container)
	}
}

func (f *findings) requireImage(at *path, container *corev1.Container) {
	if container.Image == "" {
		f.cannotRun(at.field("image"), "is required", "")
	}
}

// sidecarFields checks a template's own sidecars, which may be partial, and reports whether they can be read.
func (f *findings) sidecarFields(at *path, t *v1alpha1.Template) bool {
	readable := true
	for i := 0; i < len(t.Sidecars) && !f.full(); i++ {
		var sidecar v1alpha1.UserContainer
		if !decodeBody(f, at, fmt.Sprintf("sidecars[%d]", i), t.Sidecars[i], &sidecar) {
			readable = false
		} else if sidecar.Name == "" {
			f.add(at.item("sidecars", i).field("name"), "is required", "")
			readable = false
		}
	}
	return readable
}

// besideMain checks the fields that keep containers running beside a step, or beyond it.
func (c leafChecker) besideMain(t *callee) {
	readable := c.sidecarFields(t.at, t.Template)
	if !step.HasPod(t.Template) {
		if len(t.Sidecars) > 0 {
			c.warn(t.at.field("sidecars"), "has no effect in a template without a pod", "")
		}
		if step.IsDaemon(t.Template) {
			c.warn(t.at.field("daemon"), "has no effect in a template without a pod", "set it on the template that runs the container")
		}
		return
	}
	if step.IsDaemon(t.Template) && t.Memoize != nil {
		c.warn(t.at.field("memoize"), "saves nothing for a daemon, since its dependants need it to run", "")
	}
	if !readable || len(t.Sidecars) == 0 {
		return
	}
	if _, err := step.ContainerSetOf(t.Template); err != nil {
		return // That is reported for the set.
	}
	own, err := step.Sidecars(t.Template)
	c.addFieldError(t.at, err)
	merged, _ := step.Sidecars(c.withDefaults(t)) // The defaults are checked by themselves.
	byName := make(map[string]*corev1.Container, len(merged))
	for i := range merged {
		byName[merged[i].Name] = &merged[i].Container
	}
	for i := range own {
		c.requireImage(t.at.item("sidecars", i), cmp.Or(byName[own[i].Name], &own[i].Container))
	}
}
