package config

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/validate"
	"sluice.dev/sluice/internal/yamlfile"
)

// wholeKey is the data key of the layout that has everything in one document.
const wholeKey = "config"

// Parse reads a ConfigMap's data: either one key `config` with a whole YAML document, or one key for each
// setting. The error is [Problems].
func Parse(data map[string]string) (*Config, error) {
	r := newFindings(data)
	c := decode(r, data, Default)
	if r.refused() {
		return nil, r.problems
	}
	c.normalize()
	c.readRemoved(r)
	c.check(r)
	c.warnUnsupported(r)
	c.readDatabases(r)
	c.warnOfRetention(r, data)
	c.readArtifacts(r)
	if c.WorkflowDefaults != nil {
		checkDefaults(r, c.WorkflowDefaults)
	}
	if r.refused() {
		return nil, r.problems
	}
	c.Warnings = r.warnings
	return c, nil
}

// findings gathers what is wrong with one ConfigMap.
type findings struct {
	// root is the path of the settings within the ConfigMap.
	root     string
	problems Problems
	warnings []Problem
}

func newFindings(data map[string]string) *findings {
	if _, whole := data[wholeKey]; whole {
		return &findings{root: "data." + wholeKey}
	}
	return &findings{root: "data"}
}

func (r *findings) refused() bool { return len(r.problems) > 0 }

func (r *findings) refuse(field, cause, suggestion string) {
	r.problems = append(r.problems, Problem{Field: r.root + "." + field, Cause: cause, Suggestion: suggestion})
}

func (r *findings) warn(field, cause string) {
	r.warnings = append(r.warnings, Problem{Field: r.root + "." + field, Cause: cause})
}

func (r *findings) lacks(field, effect string) {
	r.warnings = append(r.warnings, Problem{Field: r.root + "." + field, Cause: "not supported: " + effect, Unsupported: true})
}

// decode reads either layout over the value that fresh gives.
func decode[T any](r *findings, data map[string]string, fresh func() *T) *T {
	document := r.document(data)
	if r.refused() {
		return nil
	}
	return decodeAt(r, r.root, document, fresh)
}

// decodeAt reads the JSON of the field with that path. It returns nil if that is refused.
func decodeAt[T any](r *findings, path string, document []byte, fresh func() *T) *T {
	value := fresh()
	err := validate.DecodeAt(path, document, value)
	if err == nil {
		return value
	}
	problems := problemsOf(path, err)
	// Argo ignores the case of names, and takes a number or boolean for a string. What it runs with must not
	// stop a takeover.
	if value = fresh(); yaml.UnmarshalStrict(document, value) != nil {
		r.problems = append(r.problems, problems...)
		return nil
	}
	for _, problem := range problems {
		problem.Cause += "; read leniently, as Argo does"
		r.warnings = append(r.warnings, problem)
	}
	return value
}

// document turns either layout into one JSON object.
func (r *findings) document(data map[string]string) []byte {
	_, whole := data[wholeKey]
	values := map[string]json.RawMessage{}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if whole && key != wholeKey {
			r.problems = append(r.problems, Problem{
				Field: "data." + key, Cause: `no key may stand beside "config"`, Suggestion: "move it into config",
			})
			continue
		}
		value, err := yamlfile.ToJSON([]byte(data[key]))
		if err != nil {
			r.problems = append(r.problems, Problem{Field: "data." + key, Cause: "not valid YAML: " + err.Error()})
		}
		values[key] = value
	}
	if r.refused() {
		return nil
	}
	document := []byte(values[wholeKey])
	if !whole {
		document, _ = json.Marshal(values) // Each value is valid JSON.
	}
	return withoutNulls(document)
}

// withoutNulls drops the top-level keys that have no value, so that they keep their defaults. Unknown ones stay.
func withoutNulls(document []byte) []byte {
	var values map[string]json.RawMessage
	if json.Unmarshal(document, &values) != nil {
		return document
	}
	maps.DeleteFunc(values, func(key string, value json.RawMessage) bool {
		_, known := keyFields[key]
		return known && string(value) == "null"
	})
	document, _ = json.Marshal(values)
	return document
}

func problemsOf(field string, err error) Problems {
	if problems, ok := errors.AsType[Problems](err); ok {
		return problems
	}
	return Problems{{Field: field, Cause: err.Error()}}
}

// keyFields locates each top-level key in a [Config].
var keyFields = func() map[string][]int {
	fields := map[string][]int{}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Config]()) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
			fields[key] = field.Index
		}
	}
	return fields
}()

func changedKeys(before, after *Config) []string {
	var changed []string
	a, b := reflect.ValueOf(before).Elem(), reflect.ValueOf(after).Elem()
	for key, index := range keyFields {
		if !reflect.DeepEqual(a.FieldByIndex(index).Interface(), b.FieldByIndex(index).Interface()) {
			changed = append(changed, key)
		}
	}
	slices.Sort(changed)
	return changed
}
