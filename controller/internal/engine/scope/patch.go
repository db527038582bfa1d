package scope

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	sigsyaml "sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/limits"
	"sluice.dev/sluice/internal/template"
)

// patch is a podSpecPatch whose tags have each been replaced by a marker. It is parsed in that form, so a value
// stays within the field that its tag stands in. Only a tag that its author placed where structure goes supplies
// structure: on a line of its own, or as an unquoted entry within [...] or {...}.
type patch struct {
	// prefix begins every marker, and occurs in no value.
	prefix string
	tags   []patchTag
}

type patchTag struct{ written, value string }

// PodSpecPatch resolves a podSpecPatch to JSON. It returns nil for an empty one.
func (s Scope) PodSpecPatch(text string) ([]byte, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	p, marked, err := markTags(s, text)
	if err != nil {
		return nil, err
	}
	marked = p.spliceLines(marked)
	s.Spend(parseWork * len(marked))
	root, err := p.parse(marked)
	if root == nil {
		return nil, err
	}
	value, err := p.convert(root, reflect.TypeFor[corev1.PodSpec]())
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(value)
	if string(encoded) == "null" {
		return nil, nil
	}
	return encoded, err
}

// parseWork is the cost of reading one byte of YAML.
const parseWork = 100

func markTags(s Scope, text string) (*patch, string, error) {
	p, tags, size := &patch{prefix: "sluicetag"}, template.Tags(text), 0
	everything := []string{text}
	for _, tag := range tags {
		start, end := tag.Span()
		value, err := s.String(text[start:end])
		if err != nil {
			return nil, "", err
		}
		if size += len(value); size > limits.ParameterBytes {
			return nil, "", fmt.Errorf("its tags give at least %d bytes, which is over the limit of %d", size, limits.ParameterBytes)
		}
		p.tags, everything = append(p.tags, patchTag{text[start:end], value}), append(everything, value)
	}
	if all := strings.Join(everything, ""); strings.Contains(all, p.prefix) {
		p.prefix += fmt.Sprintf("%x", sha256.Sum256([]byte(all)))
	}
	var marked strings.Builder
	copied := 0
	for i, tag := range tags {
		start, end := tag.Span()
		fmt.Fprintf(&marked, "%s%sx%dx", text[copied:start], p.prefix, i)
		copied = end
	}
	return p, marked.String() + text[copied:], nil
}

// replace turns each marker of a text into what pick says of its tag.
func (p *patch) replace(text string, pick func(patchTag) string) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, p.prefix+"x")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		number, after, _ := strings.Cut(rest, "x")
		if index, err := strconv.Atoi(number); err == nil && index >= 0 && index < len(p.tags) {
			out.WriteString(pick(p.tags[index]))
		}
		text = after
	}
}

func (p *patch) filled(text string) string {
	return p.replace(text, func(tag patchTag) string { return tag.value })
}

func (p *patch) written(text string) string {
	return p.replace(text, func(tag patchTag) string { return tag.written })
}

// onlyTags reports whether a text has a tag, and nothing else but commas and spaces.
func (p *patch) onlyTags(text string) bool {
	return strings.Contains(text, p.prefix) && strings.Trim(p.replace(text, func(patchTag) string { return "" }), " \t\r,") == ""
}

// spliceLines fills in the tags that have a line to themselves, unless that line lies within a string. To tell, the
// lines are turned into comments: those that the parser hands back as part of a value were in a string.
func (p *patch) spliceLines(marked string) string {
	lines := strings.Split(marked, "\n")
	trial, found := make([]string, len(lines)), false
	for i, line := range lines {
		if trial[i] = line; p.onlyTags(line) {
			trial[i], found = strings.Replace(line, p.prefix, "#"+p.prefix, 1), true
		}
	}
	if !found {
		return marked
	}
	var values strings.Builder
	var collect func(*yaml.Node)
	collect = func(node *yaml.Node) {
		values.WriteString(node.Value)
		for _, child := range node.Content {
			collect(child)
		}
	}
	if root, _ := p.parse(strings.Join(trial, "\n")); root != nil {
		collect(root)
	}
	for i, line := range lines {
		if trial[i] != line && !strings.Contains(values.String(), strings.Trim(trial[i], " \t\r,")) {
			lines[i] = p.filled(line)
		}
	}
	return strings.Join(lines, "\n")
}

// parse returns nil for an empty document.
func (p *patch) parse(text string) (*yaml.Node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return nil, errors.New(p.written(err.Error()))
	}
	if len(document.Content) == 0 {
		return nil, nil
	}
	return document.Content[0], nil
}

// parseWhole returns nil unless all of a text is one value. The parser alone would pass over what follows that.
func parseWhole(text string) *yaml.Node {
	var document yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	if decoder.Decode(&document) != nil || !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF) {
		return nil
	}
	return document.Content[0]
}

// spliced returns the content of a list or an object, with what the entries that are only a tag supply. Each is
// parsed within brackets of its own, so it cannot reach outside them.
func (p *patch) spliced(node *yaml.Node) ([]*yaml.Node, error) {
	if node.Style != yaml.FlowStyle {
		return node.Content, nil
	}
	size, brackets := 1, "[%s]"
	if node.Kind == yaml.MappingNode {
		size, brackets = 2, "{%s}"
	}
	var content []*yaml.Node
	for entry := range slices.Chunk(node.Content, size) {
		first := entry[0]
		if first.Kind != yaml.ScalarNode || first.Style != 0 || !p.onlyTags(first.Value) || size == 2 && entry[1].ShortTag() != "!!null" {
			content = append(content, entry...)
			continue
		}
		supplied := parseWhole(fmt.Sprintf(brackets, p.filled(first.Value)))
		if supplied == nil || supplied.Kind != node.Kind || supplied.Style != yaml.FlowStyle {
			return nil, fmt.Errorf("the value of %s cannot stand within "+brackets+": quote the tag to pass it as one string", p.written(first.Value), "...")
		}
		content = append(content, supplied.Content...)
	}
	return content, nil
}

// convert turns a node into a JSON value for a field of the given type. The type is nil where it is not known.
func (p *patch) convert(node *yaml.Node, field reflect.Type) (any, error) {
	for field != nil && field.Kind() == reflect.Pointer {
		field = field.Elem()
	}
	content, err := p.spliced(node)
	switch {
	case err != nil:
		return nil, err
	case node.Kind == yaml.ScalarNode:
		return p.convertScalar(node, field)
	case node.Kind == yaml.MappingNode:
		entries := map[string]any{}
		for entry := range slices.Chunk(content, 2) {
			key := p.filled(entry[0].Value)
			if entries[key], err = p.convert(entry[1], typeWithin(field, key)); err != nil {
				return nil, err
			}
		}
		return entries, nil
	case node.Kind == yaml.SequenceNode:
		elements := make([]any, len(content))
		for i, element := range content {
			if elements[i], err = p.convert(element, typeWithin(field, "")); err != nil {
				return nil, err
			}
		}
		return elements, nil
	}
	return nil, errors.New("YAML aliases are not supported")
}

// convertScalar gives text, unless an unquoted value stands for a number, a boolean, a list or an object.
func (p *patch) convertScalar(node *yaml.Node, field reflect.Type) (any, error) {
	text, tagged := p.filled(node.Value), strings.Contains(node.Value, p.prefix)
	if node.Style == 0 && p.onlyTags(node.Value) && strings.IndexAny(text, `"'`) == 0 {
		// The tag brings its own quotes, as toJson and sprig.quote do.
		if quoted := parseWhole(text); quoted != nil && quoted.Kind == yaml.ScalarNode {
			return quoted.Value, nil
		}
	}
	switch {
	case node.Style != 0, field == nil && (tagged || node.ShortTag() == "!!str"):
		return text, nil
	case field != nil && field.Kind() == reflect.String && (tagged || node.ShortTag() != "!!null"):
		return text, nil
	}
	value, err := sigsyaml.YAMLToJSON([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("the value of %s is neither YAML nor JSON", p.written(node.Value))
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
