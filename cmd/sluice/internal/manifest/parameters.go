package manifest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sluice.dev/sluice/internal/suggest"
	"sluice.dev/sluice/internal/yamlfile"
)

var parameterUse = regexp.MustCompile(`workflow\.parameters(?:\.|\[\\?['"])([-\w]+)`)

// setParameters changes the Workflows, and their documents to match, so that the check sees what will run.
func (s *Set) setParameters(docs []yamlfile.Document, assignments []string) (err error) {
	known, isRun := s.parameterNames(docs), s.toRun()
	for _, assignment := range assignments {
		name, value, found := strings.Cut(assignment, "=")
		if !found || name == "" {
			return fmt.Errorf("--parameter %q must have the form NAME=VALUE", name)
		}
		if !slices.Contains(known, name) {
			return fmt.Errorf("the files have no parameter %q: %s", name, cmp.Or(suggest.DidYouMean(name, known), "declare it under spec.arguments"))
		}
		for i, o := range s.objects {
			if !isRun(o) {
				continue
			}
			o.setParameter(name, value)
			if docs[i].JSON, err = o.MarshalJSON(); err != nil {
				return err
			}
		}
	}
	return nil
}

// parameterNames returns the names that the files declare or use.
func (s *Set) parameterNames(docs []yamlfile.Document) (names []string) {
	for i, o := range s.objects {
		visitFields(o.Object, "parameters", func(value any) {
			list, _ := value.([]any)
			for _, item := range list {
				parameter, _ := item.(map[string]any)
				if name, ok := parameter["name"].(string); ok {
					names = append(names, name)
				}
			}
		})
		for _, use := range parameterUse.FindAllSubmatch(docs[i].JSON, -1) {
			names = append(names, string(use[1]))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// setParameter leaves a malformed workflow as it is, for the check to report.
func (o object) setParameter(name, value string) {
	path := []string{"spec", "arguments", "parameters"}
	if o.isCron() {
		path = slices.Insert(path, 1, "workflowSpec")
	}
	list, _, err := unstructured.NestedSlice(o.Object, path...)
	if err != nil {
		return
	}
	i := slices.IndexFunc(list, func(item any) bool {
		parameter, _ := item.(map[string]any)
		return parameter["name"] == name
	})
	if i < 0 {
		i, list = len(list), append(list, map[string]any{"name": name})
	}
	parameter := list[i].(map[string]any)
	parameter["value"] = value
	delete(parameter, "valueFrom")
	_ = unstructured.SetNestedSlice(o.Object, list, path...)
}
