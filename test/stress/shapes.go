package main

import (
	_ "embed"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
)

//go:embed shapes.yaml
var shapesFile string

type shape struct{ name, json string }

func readShapes(wanted *regexp.Regexp) ([]shape, error) {
	var shapes []shape
	for document := range strings.SplitSeq(shapesFile, "\n---\n") {
		text, err := yaml.YAMLToJSON([]byte(document))
		if err != nil {
			return nil, err
		}
		if name := gjson.GetBytes(text, "metadata.name").Str; wanted.MatchString(name) {
			shapes = append(shapes, shape{name, string(text)})
		}
	}
	return shapes, nil
}

// named returns a copy as JSON.
func (s shape) named(name string) ([]byte, error) {
	wf := v1alpha1.Workflow{}
	if err := json.Unmarshal([]byte(strings.ReplaceAll(s.json, "NAME", name)), &wf); err != nil {
		return nil, err
	}
	wf.APIVersion, wf.Kind, wf.Name = v1alpha1.GroupVersion.String(), v1alpha1.KindWorkflow, name
	return json.Marshal(&wf)
}
