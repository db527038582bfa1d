package validate

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/suggest"
	"sluice.dev/sluice/internal/template"
)

// decodeOpaque reads an opaque field. It returns nil if that is not set, or has problems, which it reports.
func decodeOpaque[T artifact.View](f *findings, at *path, data v1alpha1.Opaque) *T {
	if data == nil {
		return nil
	}
	value := new(T)
	problems, _ := errors.AsType[Problems](Decode(data, value))
	for _, problem := range problems {
		f.add(at.below(problem.Field), problem.Cause, problem.Suggestion)
		value = nil
	}
	return value
}

func (f *findings) faults(at *path, faults []artifact.FieldError) {
	for _, fault := range faults {
		f.add(at.below(fault.Field), fault.Cause, "")
	}
}

// artifactSettings checks the fields of a spec that concern all its artifacts.
func (f *findings) artifactSettings(at *path, spec *v1alpha1.WorkflowSpec) {
	decodeOpaque[artifact.RepositoryRef](f, at.field("artifactRepositoryRef"), spec.ArtifactRepositoryRef)
	if gc := decodeOpaque[artifact.WorkflowGC](f, at.field("artifactGC"), spec.ArtifactGC); gc != nil {
		f.faults(at.field("artifactGC"), gc.Validate())
		f.podMetadata(at.below("artifactGC.podMetadata"), (*v1alpha1.Metadata)(gc.PodMetadata))
	}
}

func (f *findings) archiveLocation(at *path, data v1alpha1.Opaque) {
	location := decodeOpaque[artifact.Location](f, at, data)
	if location == nil {
		return
	}
	f.faults(at, artifact.Artifact{Location: *location}.ValidateOutput())
	if location.Kind() != "" && !location.IsComplete() {
		f.warn(at.field(string(location.Kind())), "is not a complete location, so the workflow's repository is used instead", "")
	}
}

// artifacts checks what holds for arguments, inputs and outputs alike, and then calls each.
func (f *findings) artifacts(owner *path, list []v1alpha1.Opaque, each func(*path, *artifact.Artifact)) {
	seen := map[string]bool{}
	for i, data := range list {
		at := owner.item("artifacts", i)
		if data == nil {
			f.add(at, "is empty", "")
		}
		a := decodeOpaque[artifact.Artifact](f, at, data)
		if a == nil {
			continue
		}
		f.name(at, a.Name, isParameterName, parameterNameRule)
		if seen[a.Name] && a.Name != "" {
			f.notUnique(at, a.Name)
		}
		seen[a.Name] = true
		f.faults(at, a.Validate())
		f.expression(at.field("fromExpression"), a.FromExpression)
		if a.SubPath != "" && !a.IsReference() {
			f.warn(at.field("subPath"), "is read only beside from or fromExpression", "append it to the key")
		}
		if s3 := a.S3; s3 != nil && s3.Bucket != "" && !a.IsComplete() {
			f.warn(at.below("s3.bucket"), "is not used without an endpoint and a key: the repository's bucket is", "")
		}
		each(at, a)
	}
}

func (c *checker) artifactArguments(owner *path, list []v1alpha1.Opaque, rule valueRule) {
	c.artifacts(owner, list, func(at *path, a *artifact.Artifact) {
		if !a.IsReference() && !a.IsSupplied() && rule != valuesOptional {
			c.add(at, "needs from, fromExpression, a location or a key", "")
		}
	})
}

// templateArtifacts checks a template's inputs and outputs.
func (c *checker) templateArtifacts(t *callee) {
	hasFiles := !hasChildren(t.Template) && t.Suspend == nil
	checkPath := func(at *path, a *artifact.Artifact) {
		if hasFiles {
			c.required(at.field("path"), a.Path)
		} else if a.Path != "" {
			c.add(at.field("path"), "is only valid in a template that runs a pod", "")
		}
	}
	paths := map[string]bool{}
	c.artifacts(t.at.field("inputs"), t.Inputs.Artifacts, func(at *path, a *artifact.Artifact) {
		if checkPath(at, a); a.From != "" {
			c.add(at.field("from"), "is not valid in an input", "pass it as an argument")
		} else if a.FromExpression != "" {
			c.warn(at.field("fromExpression"), "is not read in an input", "pass it as an argument")
		}
		if clean, err := a.CleanPath(); err == nil {
			if paths[clean] {
				c.cannotRun(at.field("path"), fmt.Sprintf("%q is already that of another input", clip(a.Path)), "")
			}
			paths[clean] = true
		}
	})
	c.artifacts(t.at.field("outputs"), t.Outputs.Artifacts, func(at *path, a *artifact.Artifact) {
		switch checkPath(at, a); {
		case t.Suspend != nil:
			c.warn(at, "is never produced by a suspend template", "")
		case !hasFiles && !a.IsReference():
			c.warn(at, "is never produced", "name a step's artifact with from or fromExpression")
		case hasFiles && (a.Git != nil || a.Raw != nil):
			c.cannotRun(at.field(string(a.Kind())), "can only be an input", "")
		}
		if literal(a.GlobalName) && !isParameterName(a.GlobalName) {
			c.add(at.field("globalName"), fmt.Sprintf("%q %s", clip(a.GlobalName), parameterNameRule), "")
		}
		c.globals.declareOutput("artifacts." + a.GlobalName)
	})
}

// declaredArtifacts is what a template's callers need to know of a list. What cannot be read is reported elsewhere.
type declaredArtifacts struct {
	names map[string]bool
	// required are those that are neither optional nor have a location.
	required []string
}

func declaredIn(list []v1alpha1.Opaque) (declared declaredArtifacts) {
	for _, data := range list {
		var a artifact.Artifact
		err := json.Unmarshal(data, &a)
		if declared.names == nil {
			declared.names = map[string]bool{}
		}
		if declared.names[a.Name] = true; template.HasTags(a.Name) {
			declared.names[computedName] = true
		} else if err == nil && !a.Optional && !a.IsSupplied() {
			declared.required = append(declared.required, a.Name)
		}
	}
	return declared
}

func (d declaredArtifacts) has(name string) bool { return d.names[name] || d.names[computedName] }

// artifactsSupplied checks that the arguments cover the input artifacts that a template requires.
func (c *checker) artifactsSupplied(at *path, t *callee, arguments *v1alpha1.Arguments) {
	if t == nil || len(t.inputArtifacts.required) == 0 || c.full() {
		return
	}
	given := declaredIn(arguments.Artifacts)
	for _, name := range t.inputArtifacts.required {
		if given.has(name) || c.full() {
			continue
		}
		suggestion := "pass it, or make the input optional"
		if near := suggest.Nearest(name, candidates(given.names)); near != "" && !t.inputArtifacts.has(near) {
			suggestion = fmt.Sprintf("the arguments have %q", near)
		}
		c.add(at, fmt.Sprintf("inputs.artifacts.%s was not supplied to template %q", clip(name), clip(t.Name)), suggestion)
	}
}

// artifactSources checks each from and fromExpression of a list, beyond what holds for any tag.
func artifactSources(c *checker, owner *path, list []v1alpha1.Opaque, s *scope) {
	for i, data := range list {
		var a artifact.Artifact
		if json.Unmarshal(data, &a) != nil {
			continue
		}
		at := owner.item("artifacts", i)
		if c.reviewing() {
			c.review(at.field("fromExpression"), s).expression(a.FromExpression)
		}
		name := a.Source()
		if !literal(name) || strings.HasPrefix(name, "=") {
			continue
		}
		parts := strings.Split(name, ".")
		switch at = at.field("from"); {
		case parts[0] == "item" || strings.HasPrefix(name, "inputs.parameters.") || strings.HasPrefix(name, "workflow.parameters."):
		case !template.IsVariable(name) || !slices.Contains(parts, "artifacts"):
			c.cannotRun(at, fmt.Sprintf("%q names no artifact", clip(a.From)), "write {{steps.STEP.outputs.artifacts.NAME}} or {{inputs.artifacts.NAME}}")
		case literal(a.From):
			c.variable(at, name, s)
		case s.siblings != nil && parts[0] == s.siblings.prefix && !s.inHook && !a.Optional:
			if source := s.siblings.byName[parts[1]]; source != nil && source.loops() {
				c.warn(at, "names a loop, whose items' artifacts are not gathered", "give them keys in one folder, and load that")
			}
		}
	}
}
