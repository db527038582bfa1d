package scope

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Item is one element of a loop.
type Item struct {
	Index int
	Value json.RawMessage
}

func (i *Item) fields() map[string]json.RawMessage {
	var fields map[string]json.RawMessage
	if bytes.HasPrefix(i.Value, []byte("{")) {
		_ = json.Unmarshal(i.Value, &fields) // It was read as JSON.
	}
	return fields
}

// variable gives {{item}} for an empty key, and otherwise {{item.<key>}}.
func (i *Item) variable(key string) (any, bool) {
	fields := i.fields()
	switch {
	case key != "":
		value, found := fields[key]
		if head, rest, nested := strings.Cut(key, "."); !found && nested {
			return (&Item{Value: fields[head]}).variable(rest)
		}
		if bytes.HasPrefix(value, []byte("{")) || bytes.HasPrefix(value, []byte("[")) {
			return label(value), found
		}
		return textOf(value), found
	case fields != nil:
		return JSON(fields), true
	}
	return textOf(i.Value), true
}

func textOf(value json.RawMessage) string {
	var text string
	if bytes.HasPrefix(value, []byte(`"`)) && json.Unmarshal(value, &text) == nil {
		return text
	}
	return JSON(value)
}

var withoutParentheses = strings.NewReplacer("(", "", ")", "")

// Suffix is what the item adds to its step's name.
func (i *Item) Suffix() string {
	text := label(i.Value)
	if fields := i.fields(); fields != nil {
		var pairs []string
		for key := range maps.Keys(fields) {
			pairs = append(pairs, key+":"+label(fields[key]))
		}
		slices.Sort(pairs)
		text = strings.Join(pairs, ",")
	} else if elements := []json.RawMessage(nil); json.Unmarshal(i.Value, &elements) == nil {
		// Null counts as an empty list, as in Argo.
		labels := make([]string, len(elements))
		for j := range elements {
			labels[j] = label(elements[j])
		}
		text = "[" + strings.Join(labels, " ") + "]"
	}
	return "(" + strconv.Itoa(i.Index) + ":" + withoutParentheses.Replace(text) + ")"
}

// ItemIndex reads an item's index from its node's name. Prefix is the name of the looped step and a "(".
func ItemIndex(name, prefix string) (int, bool) {
	rest, isItem := strings.CutPrefix(name, prefix)
	if !isItem {
		return 0, false
	}
	number, _, _ := strings.Cut(rest, ":")
	index, err := strconv.Atoi(number)
	return index, err == nil
}

// htmlEscapes undoes what Go's encoder adds to JSON, so that a name does not depend on who stored the workflow.
var htmlEscapes = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

// label is a value as it appears in a name: its JSON, and for a string without the quotes.
func label(value json.RawMessage) string {
	if value[0] == '"' {
		return htmlEscapes.Replace(string(value[1 : len(value)-1]))
	}
	return htmlEscapes.Replace(JSON(value))
}

// JSON encodes a value that was read from JSON or is made of strings, which cannot fail. Like Argo, it escapes
// "<", ">" and "&".
func JSON[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}
