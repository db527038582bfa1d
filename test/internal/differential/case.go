// Package differential generates workflows, runs them under a controller, and compares and shrinks what came of them.
package differential

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"

	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
)

// libraryName is what a case calls its own WorkflowTemplate. A run gives that the workflow's name.
const libraryName = "library"

// Case is one workflow. It is kept as JSON so that shrinking needs no knowledge of the fields.
type Case struct {
	Spec json.RawMessage `json:"spec"`
	// Library is the spec of the WorkflowTemplate that the workflow refers to, if it does.
	Library json.RawMessage `json:"library,omitempty"`
}

// Hash identifies the case by its content.
func (c Case) Hash() string {
	sum := sha256.Sum256([]byte(c.String()))
	return hex.EncodeToString(sum[:12])
}

// String returns the case as YAML with sorted keys.
func (c Case) String() string {
	text, err := yaml.Marshal(c)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// Size orders cases from the simplest.
func (c Case) Size() int { return len(c.Spec) + len(c.Library) }

// renameLibrary points the references in a compact spec at the WorkflowTemplate of one run.
func renameLibrary(spec json.RawMessage, name string) json.RawMessage {
	return bytes.ReplaceAll(spec, []byte(`"name":"`+libraryName+`"`), []byte(`"name":"`+name+`"`))
}

// encode is for values that come from JSON or from the API's types, which always encode.
func encode(value any) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSpace(text.Bytes())
}

// templates returns those of the workflow and of its library.
func (c Case) templates() (templates []v1alpha1.Template) {
	for _, text := range []json.RawMessage{c.Spec, c.Library} {
		var spec v1alpha1.WorkflowSpec
		if json.Unmarshal(text, &spec) == nil {
			templates = append(templates, spec.Templates...)
		}
	}
	return templates
}

// lastStep finds the name of the step at the end of a node's, before any item and attempt.
var lastStep = regexp.MustCompile(`\.([\w-]+)(\([^()]*\))*$`)

// hasStep reports whether a node's step or task passes a test. It relies on each having a name of its own.
func (c Case) hasStep(node string, test func(*v1alpha1.WorkflowStep) bool) bool {
	name := lastStep.FindStringSubmatch(node)
	if name == nil {
		return false
	}
	return slices.ContainsFunc(c.templates(), func(template v1alpha1.Template) bool {
		var steps []v1alpha1.WorkflowStep
		for _, group := range template.Steps {
			steps = append(steps, group...)
		}
		if template.DAG != nil {
			for _, task := range template.DAG.Tasks {
				steps = append(steps, task.WorkflowStep)
			}
		}
		return slices.ContainsFunc(steps, func(step v1alpha1.WorkflowStep) bool { return step.Name == name[1] && test(&step) })
	})
}

func (c Case) globalsOfDAGs() (names []string) {
	for _, template := range c.templates() {
		for _, output := range template.Outputs.Parameters {
			if template.DAG != nil && output.GlobalName != "" {
				names = append(names, output.GlobalName)
			}
		}
	}
	return names
}
