package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	sigsyaml "sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/template"
)

// patchResolver turns a podSpecPatch into JSON. The patch is parsed before its tags are replaced, so a value
// stays within the field that its tag stands in.
type patchResolver struct {
	scope scope
	// tags are as written. In the text that is parsed, a marker with its index stands for each.
	tags []string
}

var tagMarker = regexp.MustCompile(`sluicetag(\d+)x`)

// resolvePatch returns nil for an empty patch.
func resolvePatch(text string, s scope) ([]byte, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	r := patchResolver{scope: s}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(r.mark(text)), &document); err != nil {
		return nil, errors.New(r.unmark(err.Error()))
	}
	if len(document.Content) == 0 {
		return nil, nil
	}
	value, err := r.resolve(document.Content[0], reflect.TypeFor[corev1.PodSpec]())
	if err != nil || value == nil {
		return nil, err
	}
	patch, err := json.Marshal(value)
	if string(patch) == "null" {
		return nil, nil
	}
	return patch, err
}

func (r *patchResolver) mark(text string) string {
	var marked strings.Builder
	end := 0
	for _, tag := range template.Tags(text) {
		tagStart, tagEnd := tag.Span()
		fmt.Fprintf(&marked, "%ssluicetag%dx", text[end:tagStart], len(r.tags))
		r.tags, end = append(r.tags, text[tagStart:tagEnd]), tagEnd
	}
	return marked.String() + text[end:]
}

func (r *patchResolver) unmark(text string) string {
	return tagMarker.ReplaceAllStringFunc(text, func(marker string) string {
		if index, err := strconv.Atoi(tagMarker.FindStringSubmatch(marker)[1]); err == nil && index < len(r.tags) {
			return r.tags[index]
		}
		return marker
	})
}

// resolve converts a node that patches a field of the given type. The type is nil where it is not known.
func (r *patchResolver) resolve(node *yaml.Node, field reflect.Type) (any, error) {
	for field != nil && field.Kind() == reflect.Pointer {
		field = field.Elem()
	}
	switch node.Kind {
	case yaml.MappingNode:
		entries := map[string]any{}
		for i := 0; i+1 < len(node.Content); i += 2 {
			key, err := template.String(r.unmark(node.Content[i].Value), r.scope)
			if err == nil {
				entries[key], err = r.resolve(node.Content[i+1], typeWithin(field, key))
			}
			if err != nil {
				return nil, err
			}
		}
		return entries, nil
	case yaml.SequenceNode:
		elements := make([]any, len(node.Content))
		for i, element := range node.Content {
			var err error
			if elements[i], err = r.resolve(element, typeWithin(field, "")); err != nil {
				return nil, err
			}
		}
		return elements, nil
	case yaml.ScalarNode:
		return r.resolveScalar(node, field)
	default:
		return nil, errors.New("YAML aliases are not supported")
	}
}

// resolveScalar gives text, unless an unquoted tag stands for a number, a boolean, a list or an object.
func (r *patchResolver) resolveScalar(node *yaml.Node, field reflect.Type) (any, error) {
	written := r.unmark(node.Value)
	text, err := template.String(written, r.scope)
	isText := field == nil || field.Kind() == reflect.String
	if err != nil || node.Style != 0 || isText && written != node.Value {
		return text, err
	}
	if isText && node.ShortTag() == "!!str" {
		return text, nil
	}
	value, err := sigsyaml.YAMLToJSON([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("the value of %s is neither YAML nor JSON", written)
	}
	return json.RawMessage(value), nil
}

// typeWithin returns the type of a list's elements, a map's values or a struct's field, or nil.
func typeWithin(outer reflect.Type, key string) reflect.Type {
	if outer == nil {
		return nil
	}
	switch outer.Kind() {
	case reflect.Slice, reflect.Map:
		return outer.Elem()
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(outer) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == key && name != "" {
				return field.Type
			}
		}
	}
	return nil
}
