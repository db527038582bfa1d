package yamlfile

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Line returns the line of a field, such as `spec.templates[0].name` or `metadata.labels[a.b/c]`.
// If the field is absent, it is the line of the nearest one around it. A path may go on into a block
// of text that is YAML itself, as ConfigMaps hold.
func (d Document) Line(path string) int {
	if d.root == nil {
		return 0
	}
	node, line, offset := d.root, d.root.Line, 0
	for path != "" {
		if node = unalias(node); node.Style == yaml.LiteralStyle {
			var inner yaml.Node
			if yaml.Unmarshal([]byte(node.Value), &inner) != nil || len(inner.Content) == 0 {
				break
			}
			node, offset = inner.Content[0], offset+node.Line
		}
		var place *yaml.Node
		if place, node, path = descend(node, strings.TrimPrefix(path, ".")); place == nil {
			break
		}
		line = offset + place.Line
	}
	return line
}

// descend follows the first element of path. It returns the node that marks the place, the value, and
// the rest of the path.
func descend(node *yaml.Node, path string) (place, value *yaml.Node, rest string) {
	if node.Kind == yaml.SequenceNode {
		digits, after, _ := strings.Cut(strings.TrimPrefix(path, "["), "]")
		if i, err := strconv.Atoi(digits); err == nil && i >= 0 && i < len(node.Content) {
			return node.Content[i], node.Content[i], after
		}
	}
	if node.Kind != yaml.MappingNode {
		return nil, nil, ""
	}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0].Value
		for _, spelling := range []string{key, "[" + key + "]", "[" + strconv.Quote(key) + "]"} {
			after, ok := strings.CutPrefix(path, spelling)
			whole := ok && key != "" && (after == "" || after[0] == '.' || after[0] == '[')
			if whole && (place == nil || len(after) < len(rest)) {
				place, value, rest = pair[0], pair[1], after
			}
		}
	}
	return place, value, rest
}

func child(node *yaml.Node, key string) *yaml.Node {
	if _, value, rest := descend(node, key); value != nil && rest == "" {
		return unalias(value)
	}
	return nil
}

func stringAt(node *yaml.Node, key string) string {
	if value := child(node, key); value != nil {
		return value.Value
	}
	return ""
}
