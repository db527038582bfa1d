package template

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"sluice.dev/sluice/internal/limits"
)

// Tag is one {{…}} of a text.
type Tag struct {
	// Text is the variable's name or the expression's source, without braces, "=" or outer spaces.
	Text       string
	Expression bool
	// Nested means that the name has tags of its own, as in {{workflow.parameters.{{item}}}}.
	Nested bool

	start, end int
}

// HasTags reports whether text may hold a tag.
func HasTags(text string) bool { return strings.Contains(text, "{{") }

// Tags lists the tags of a text in order, whether or not they name variables.
func Tags(text string) []Tag {
	var tags []Tag
	for tag, ok := nextTag(text, 0); ok; tag, ok = nextTag(text, tag.end) {
		tags = append(tags, tag)
	}
	return tags
}

func nextTag(text string, from int) (Tag, bool) {
	before, rest, opened := strings.Cut(text[from:], "{{")
	if !opened {
		return Tag{}, false
	}
	body, _, closed := strings.Cut(rest, "}}")
	if !closed {
		return Tag{}, false
	}
	start := from + len(before)
	end := start + len(body) + len("{{}}")
	if name, _, nested := strings.Cut(body, "{{"); nested && IsVariable(strings.TrimSpace(name)) {
		if length, ok := balanced(text[start:]); ok {
			end = start + length
			return Tag{Text: strings.TrimSpace(text[start+2 : end-2]), Nested: true, start: start, end: end}, true
		}
	}
	if !strings.HasPrefix(strings.TrimSpace(body), "=") {
		// Of several openings the innermost counts, so a tag may stand right inside JSON's braces.
		start += strings.LastIndex(text[start:end], "{{")
	}
	source, expression := strings.CutPrefix(strings.TrimSpace(text[start+2:end-2]), "=")
	expression = expression && !strings.HasSuffix(source, "=") // {{=<% %>=}} is Mustache's.
	return Tag{Text: strings.TrimSpace(source), Expression: expression, start: start, end: end}, true
}

// maxNestedTag bounds both the search for a nested tag's end and the depth of its nesting.
const maxNestedTag = 512

// balanced returns the length of the tag that text starts with, counting the tags within it.
func balanced(text string) (int, bool) {
	depth := 0
	for i := 0; i+2 <= min(len(text), maxNestedTag); i++ {
		switch text[i : i+2] {
		case "{{":
			depth++
			i++
		case "}}":
			if depth--; depth == 0 {
				return i + 2, true
			}
			i++
		}
	}
	return 0, false
}

// String replaces the tags of a text. A variable without a value gives an [*UnresolvedError].
func String(text string, scope Scope) (string, error) {
	if !HasTags(text) {
		return text, nil
	}
	e := newEvaluation(scope)
	defer e.finish()
	return e.substitute(text)
}

func (e *evaluation) substitute(text string) (string, error) {
	if err := e.spend(len(text)); err != nil {
		return "", err
	}
	var out strings.Builder
	copied := 0
	for tag, ok := nextTag(text, 0); ok; tag, ok = nextTag(text, tag.end) {
		value, err := e.tagValue(tag)
		if errors.Is(err, errForeignTag) {
			continue
		}
		if err != nil {
			return "", err
		}
		if size := out.Len() + tag.start - copied + len(value) + len(text) - tag.end; size > max(limits.ParameterBytes, len(text)) {
			return "", fmt.Errorf("with {{%s}} replaced, the text has %d bytes, over the limit of %d bytes",
				excerpt(tag.Text), size, limits.ParameterBytes)
		}
		if err := e.grow(len(value)); err != nil {
			return "", err
		}
		if tag.start == 0 && tag.end == len(text) {
			return value, nil
		}
		out.WriteString(text[copied:tag.start])
		out.WriteString(value)
		copied = tag.end
	}
	if copied == 0 {
		return text, nil
	}
	out.WriteString(text[copied:])
	return out.String(), nil
}

// grow pays for the value of a tag.
func (e *evaluation) grow(bytes int) error {
	if e.growth += bytes; e.growth > maxGrowth {
		return fmt.Errorf("%w: the tags give %d bytes or more in all, over the limit of %d", ErrTooCostly, e.growth, maxGrowth)
	}
	return e.spend(bytes)
}

// errForeignTag marks a tag that is meant for another program.
var errForeignTag = errors.New("not a workflow's tag")

func (e *evaluation) tagValue(tag Tag) (string, error) {
	if tag.Expression {
		return e.expressionValue(tag.Text)
	}
	if err := e.spend(lookupCost); err != nil {
		return "", err
	}
	name := tag.Text
	if tag.Nested {
		var err error
		if name, err = e.substitute(name); err != nil {
			return "", err
		}
	}
	value, found := e.scope.Lookup(name)
	switch _, stays := value.(AsWritten); {
	case stays:
	case value != nil && found:
		return Format(value)
	case found || IsVariable(name):
		return "", &UnresolvedError{Name: excerpt(name), Absent: found}
	}
	return "", errForeignTag
}

func (e *evaluation) expressionValue(source string) (string, error) {
	value, err := e.run(source, true)
	var unresolved *UnresolvedError
	if errors.As(err, &unresolved) && !unresolved.Absent && !IsVariable(unresolved.Name) {
		return "", errForeignTag
	}
	if err != nil {
		return "", err
	}
	return Format(value)
}

// Format gives the text that a value has in a tag: a string is itself, and anything else is its JSON.
func Format(value any) (string, error) {
	if text, ok := value.(string); ok {
		return text, nil
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return "", fmt.Errorf("the value has no text form: %w", err)
	}
	text := string(encoded)
	if encoded[0] == '"' {
		err = json.Unmarshal(encoded, &text)
	}
	return text, err
}

// excerpt shortens user text for a message.
func excerpt(text string) string {
	const most = 200
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

// Span returns where the tag lies in its text, braces included.
func (t Tag) Span() (start, end int) { return t.start, t.end }
