package validate

import (
	"errors"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/merge"
	"sluice.dev/sluice/internal/step"
	"sluice.dev/sluice/internal/template"
	"sluice.dev/sluice/internal/yamlfile"
)

// decodeBody reads an opaque field of a template, and reports whether it could.
func decodeBody[T any](f *findings, owner *path, field string, text v1alpha1.Opaque, into *T) bool {
	problems, _ := errors.AsType[Problems](DecodeAt(field, text, into))
	for _, problem := range problems {
		f.add(owner.below(problem.Field), problem.Cause, problem.Suggestion)
	}
	return len(problems) == 0
}

// addFieldError reports an error, if any, whose text is "FIELD: CAUSE".
func (f *findings) addFieldError(owner *path, err error) {
	if err != nil {
		field, cause, _ := strings.Cut(err.Error(), ": ")
		f.cannotRun(owner.below(field), clipCause(cause), "")
	}
}

// clipCause keeps a cause that quotes the user's text from growing with it.
func clipCause(cause string) string {
	const longest = 400
	if len(cause) <= longest {
		return cause
	}
	return strings.ToValidUTF8(cause[:longest], "") + "…"
}

func (c leafChecker) resource(t *callee) {
	var resource step.Resource
	if !decodeBody(c.findings, t.at, "resource", c.withDefaults(t).Resource, &resource) {
		return
	}
	at := t.at.field("resource")
	c.addFieldError(at, resource.Check(t.Template))
	// A tag may stand for any part of the YAML.
	if !template.HasTags(resource.Manifest) {
		if _, err := yamlfile.Parse("", []byte(resource.Manifest)); err != nil {
			c.add(at.field("manifest"), "is not valid YAML: "+err.Error(), "")
		}
	}
}

// withDefaults is for the bodies whose required fields may stand in templateDefaults.
func (c leafChecker) withDefaults(t *callee) *v1alpha1.Template {
	return merge.Template(merge.Template(t.Template, t.from.spec.TemplateDefaults), c.templateDefaults)
}
