package yamlfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

const (
	maxDepth = 1000
	// Aliases may grow a file to growthFactor times its size, plus growthBytes.
	growthFactor = 4
	growthBytes  = 2 << 20
	// nodeCost is what a value counts for in that size, besides its text.
	nodeCost = 2
)

// encoder writes parsed YAML as JSON, within one budget for the whole file.
type encoder struct {
	out          []byte
	spent, limit int
}

func newEncoder(fileSize int) *encoder { return &encoder{limit: growthFactor*fileSize + growthBytes} }

func (e *encoder) document(root *yaml.Node) ([]byte, *Error) {
	e.out = nil
	failure := e.value(root, 0)
	return e.out, failure
}

func (e *encoder) spend(node *yaml.Node, depth int) *Error {
	if e.spent += len(node.Value) + nodeCost; e.spent > e.limit {
		return &Error{Line: node.Line, Cause: fmt.Sprintf("aliases expand to too much text: %d bytes or more, over the limit of %d", e.spent, e.limit)}
	}
	if depth > maxDepth {
		return &Error{Line: node.Line, Cause: fmt.Sprintf("nested deeper than the limit of %d levels, to level %d or more", maxDepth, depth)}
	}
	return nil
}

func (e *encoder) value(node *yaml.Node, depth int) *Error {
	node = unalias(node)
	if failure := e.spend(node, depth); failure != nil {
		return failure
	}
	switch node.Kind {
	case yaml.MappingNode:
		return e.mapping(node, depth)
	case yaml.SequenceNode:
		e.out = append(e.out, '[')
		for i, item := range node.Content {
			e.separate(i)
			if failure := e.value(item, depth+1); failure != nil {
				return failure
			}
		}
		e.out = append(e.out, ']')
		return nil
	}
	value, failure := scalar(node)
	if failure != nil {
		return failure
	}
	return e.write(value, node)
}

func (e *encoder) separate(index int) {
	if index > 0 {
		e.out = append(e.out, ',')
	}
}

func (e *encoder) write(value any, node *yaml.Node) *Error {
	buffer := bytes.NewBuffer(e.out)
	writer := json.NewEncoder(buffer)
	writer.SetEscapeHTML(false)
	if err := writer.Encode(value); err != nil {
		return &Error{Line: node.Line, Cause: "JSON has no such number; put it in quotes"}
	}
	e.out = bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
	return nil
}

type entry struct {
	key   string
	value *yaml.Node
}

func (e *encoder) mapping(node *yaml.Node, depth int) *Error {
	entries, failure := e.entries(node, depth)
	if failure != nil {
		return failure
	}
	e.out = append(e.out, '{')
	for i, entry := range entries {
		e.separate(i)
		if failure := e.write(entry.key, node); failure != nil {
			return failure
		}
		e.out = append(e.out, ':')
		if failure := e.value(entry.value, depth+1); failure != nil {
			return failure
		}
	}
	e.out = append(e.out, '}')
	return nil
}

// entries returns a mapping's own entries, and then those that its merge keys add.
func (e *encoder) entries(node *yaml.Node, depth int) ([]entry, *Error) {
	var entries []entry
	var sources []*yaml.Node
	lines := make(map[string]int, len(node.Content)/2)
	for pair := range slices.Chunk(node.Content, 2) {
		keyNode, value := unalias(pair[0]), unalias(pair[1])
		if failure := e.spend(keyNode, depth); failure != nil {
			return nil, failure
		}
		if keyNode.Tag == "!!merge" {
			sources = append(sources, mergeSources(value)...)
			continue
		}
		key, failure := keyText(keyNode)
		if failure != nil {
			return nil, failure
		}
		if first, seen := lines[key]; seen {
			return nil, &Error{Line: pair[0].Line, Cause: fmt.Sprintf("duplicate key %q, first set on line %d", key, first)}
		}
		lines[key] = pair[0].Line
		entries = append(entries, entry{key, value})
	}
	for _, source := range sources {
		if source = unalias(source); source.Kind != yaml.MappingNode {
			return nil, &Error{Line: source.Line, Cause: "<< can only merge a map, or a list of maps"}
		}
		if failure := e.spend(source, depth); failure != nil {
			return nil, failure
		}
		merged, failure := e.entries(source, depth+1)
		if failure != nil {
			return nil, failure
		}
		for _, entry := range merged {
			e.spent += nodeCost
			if _, seen := lines[entry.key]; !seen {
				lines[entry.key] = source.Line
				entries = append(entries, entry)
			}
		}
	}
	return entries, nil
}

func mergeSources(value *yaml.Node) []*yaml.Node {
	if value.Kind == yaml.SequenceNode {
		return value.Content
	}
	return []*yaml.Node{value}
}

func keyText(node *yaml.Node) (string, *Error) {
	if node.Kind != yaml.ScalarNode {
		return "", &Error{Line: node.Line, Cause: `a key must be text; put a value that starts with "{{" in quotes`}
	}
	key, failure := scalar(node)
	if key == nil {
		return node.Value, failure
	}
	return fmt.Sprint(key), failure
}

// oldBooleans are plain words that YAML 1.1, and so kubectl, reads as booleans.
var oldBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

func scalar(node *yaml.Node) (any, *Error) {
	if value, ok := oldBooleans[node.Value]; ok && node.Style == 0 {
		return value, nil
	}
	if node.Tag == "!!str" || node.Tag == "!!timestamp" {
		return node.Value, nil
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, &Error{Line: node.Line, Cause: "the value does not fit its tag " + node.Tag}
	}
	return value, nil
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
