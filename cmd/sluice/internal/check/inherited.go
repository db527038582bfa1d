package check

import (
	"fmt"
	"slices"
	"strings"

	"sluice.dev/sluice/internal/validate"
)

// A mistake in a shared template is found again through each object that uses the template. Each of those keeps
// the finding, marked as inherited, and the text report prints it once.

// inherit adds a finding that lies in another object.
func (o *object) inherit(severity Severity, owner *object, problem validate.Problem) {
	finding := Finding{Severity: severity, File: owner.File, Problem: problem, owner: owner}
	if owner.File != "" && problem.Field != "" {
		finding.Line = owner.Line(problem.Field)
	}
	if !slices.Contains(o.findings, finding) {
		o.findings = append(o.findings, finding)
	}
}

// markInherited leaves one of each finding unmarked: the owner's own, or else the first.
func (s *set) markInherited() {
	type key struct {
		owner        *object
		field, cause string
	}
	shown := map[key]bool{}
	for _, o := range s.objects {
		for _, finding := range o.findings {
			if finding.owner == nil {
				shown[key{o, finding.Field, finding.Cause}] = true
			}
		}
	}
	for _, o := range s.objects {
		for i := range o.findings {
			finding := &o.findings[i]
			if finding.owner != nil {
				k := key{finding.owner, finding.Field, finding.Cause}
				finding.Inherited, shown[k] = shown[k] || finding.owner.workflow == nil, true
				finding.owner = nil
			} else if base := o.base; base != nil && shown[key{base, strings.Replace(finding.Field, "spec.workflowSpec", "spec", 1), finding.Cause}] {
				// A workflowTemplateRef merges the template's spec into this one.
				finding.Inherited, finding.Object = true, base.Kind+"/"+base.Name
			}
		}
	}
}

// writeInherited writes one line for each template, with the objects that are refused because of it.
func (r *Report) writeInherited(out *strings.Builder) {
	var templates []string
	users := map[string][]string{}
	for _, result := range r.Results {
		counted := map[string]bool{}
		for _, finding := range result.Findings {
			if !finding.Inherited || finding.Severity != Error || counted[finding.Object] {
				continue
			}
			if users[finding.Object] == nil {
				templates = append(templates, finding.Object)
			}
			counted[finding.Object], users[finding.Object] = true, append(users[finding.Object], result.object())
		}
	}
	for _, template := range templates {
		const most = 10
		names := users[template]
		if len(names) > most {
			names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
		}
		writeLine(out, string(Error), "also refused for using "+template, strings.Join(names, ", "))
	}
}
