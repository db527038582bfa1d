package validate

import (
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/template"
	"sluice.dev/sluice/internal/yamlfile"
)

// Repository reads an artifact repository from YAML or JSON. The paths of problems start with field, and the error is
// [Problems]. What only Argo's lenient reading accepts gives a warning, since it must not stop a takeover.
func Repository(field string, text []byte) (repository *artifact.Repository, warnings Problems, err error) {
	document, err := yamlfile.ToJSON(text)
	if err != nil {
		return nil, nil, Problems{{Field: field, Cause: "not valid YAML: " + err.Error()}}
	}
	repository = &artifact.Repository{}
	warnings, _ = errors.AsType[Problems](DecodeAt(field, document, repository))
	if len(warnings) > 0 {
		repository = &artifact.Repository{}
		if yaml.Unmarshal(document, repository) != nil || repository.Location().Kind() == "" || len(repository.Validate()) > 0 {
			return nil, nil, warnings
		}
		for i := range warnings {
			warnings[i].Cause += "; read leniently, as Argo does"
		}
	}
	f, at := &findings{}, rootPath(field)
	f.faults(at, repository.Validate())
	location := repository.Location()
	at = at.field(string(location.Kind()))
	key, _ := location.Key()
	known := newGlobals(&v1alpha1.Workflow{}, true)
	for _, tag := range template.Tags(key) {
		ofWorkflowOrPod := strings.HasPrefix(tag.Text, "workflow.") || strings.HasPrefix(tag.Text, "pod.")
		if ofWorkflowOrPod && !tag.Expression && !tag.Nested && tag.Text != "pod.name" && !known.has(tag.Text) && !known.mayHave(tag.Text) {
			(&checker{findings: f}).unresolved(at, tag.Text, append(known.names(), "pod.name"))
		}
	}
	if len(f.problems) > 0 {
		return nil, nil, f.problems
	}
	if key != "" && !strings.Contains(key, "pod.name") && !strings.Contains(key, "node.name") {
		warnings = append(warnings, at.problem(
			fmt.Sprintf("the key format %q lacks {{pod.name}}, so steps overwrite each other's outputs of the same name", clip(key)), ""))
	}
	return repository, warnings, nil
}
