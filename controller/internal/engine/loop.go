package engine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/limits"
	"sluice.dev/sluice/internal/template"
)

const messageEmptyLoop = "Skipped, empty params"

var errTooManyItems = fmt.Errorf("the loop has more than the limit of %d items", limits.LoopItems)

// item is one element of a loop.
type item struct {
	index int
	value json.RawMessage
}

func (i *item) fields() map[string]json.RawMessage {
	var fields map[string]json.RawMessage
	if bytes.HasPrefix(i.value, []byte("{")) {
		_ = json.Unmarshal(i.value, &fields) // It was read as JSON.
	}
	return fields
}

// variable gives {{item}} for an empty key, and otherwise {{item.<key>}}.
func (i *item) variable(key string) (any, bool) {
	fields := i.fields()
	switch {
	case key != "":
		value, found := fields[key]
		if head, rest, nested := strings.Cut(key, "."); !found && nested {
			return (&item{value: fields[head]}).variable(rest)
		}
		return textOf(value), found
	case fields != nil:
		return toJSON(fields), true
	}
	return textOf(i.value), true
}

func textOf(value json.RawMessage) string {
	var text string
	if bytes.HasPrefix(value, []byte(`"`)) && json.Unmarshal(value, &text) == nil {
		return text
	}
	return toJSON(value)
}

var withoutParentheses = strings.NewReplacer("(", "", ")", "")

// suffix is what the item adds to its step's name.
func (i *item) suffix() string {
	text := label(i.value)
	if fields := i.fields(); fields != nil {
		var pairs []string
		for key := range maps.Keys(fields) {
			pairs = append(pairs, key+":"+label(fields[key]))
		}
		slices.Sort(pairs)
		text = strings.Join(pairs, ",")
	} else if elements := []json.RawMessage(nil); i.value[0] == '[' && json.Unmarshal(i.value, &elements) == nil {
		labels := make([]string, len(elements))
		for j := range elements {
			labels[j] = label(elements[j])
		}
		text = "[" + strings.Join(labels, " ") + "]"
	}
	return "(" + strconv.Itoa(i.index) + ":" + withoutParentheses.Replace(text) + ")"
}

// htmlEscapes undoes what Go's encoder adds to JSON, so that a name does not depend on who stored the workflow.
var htmlEscapes = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

// label is a value as it appears in a name: its JSON, and for a string without the quotes.
func label(value json.RawMessage) string {
	if value[0] == '"' {
		return htmlEscapes.Replace(string(value[1 : len(value)-1]))
	}
	return htmlEscapes.Replace(toJSON(value))
}

func isLoop(step *v1alpha1.WorkflowStep) bool {
	return len(step.WithItems) > 0 || step.WithParam != "" || step.WithSequence != nil
}

// expand makes the calls of a looped step. They are kept once the first has a node, and until then for as long
// as the loop resolves to the same text.
func (p *pass) expand(m *member) error {
	if len(m.items) == 0 || p.at(&m.items[0].address) == nil {
		s := p.scopeAround(&m.call)
		source, err := loopSource(m.step, s)
		if p.skipsWhole(m.step, s, err) {
			m.items = nil
			return nil
		}
		if err == nil && (m.items == nil || source != m.source) {
			err = p.makeItems(m, source)
		}
		if err != nil {
			return err
		}
	}
	if p.growth.items += len(m.items); p.growth.items > limits.Nodes {
		m.items = nil
		return errTooManyNodes
	}
	return nil
}

// skipsWhole reports whether `when` is false for all items of a list that comes from a step, which may not have run.
func (p *pass) skipsWhole(step *v1alpha1.WorkflowStep, s scope, listErr error) bool {
	list := step.WithParam + toJSON(step.WithSequence)
	if step.When == "" || listErr == nil && !strings.Contains(list, "steps.") && !strings.Contains(list, "tasks.") {
		return false
	}
	runs, _, err := evalWhen(step.When, s)
	return err == nil && !runs
}

func (p *pass) makeItems(m *member, source string) error {
	values, err := loopValues(m.step, source)
	if err != nil {
		return err
	}
	items, calls := make([]item, len(values)), make([]call, len(values))
	for i, value := range values {
		items[i] = item{index: i, value: value}
		name := m.name + items[i].suffix()
		if p.growth.bytes += len(name); p.growth.bytes > maxNewBytes {
			return errTooLarge
		}
		calls[i] = m.boundary.child(p.addressOf(name), m.step)
		calls[i].item = &items[i]
	}
	m.items, m.source = calls, source
	return nil
}

// loopSource resolves a loop's tags, and returns it as JSON.
func loopSource(step *v1alpha1.WorkflowStep, s scope) (string, error) {
	switch {
	case len(step.WithItems) > 0:
		items, err := template.Apply(step.WithItems, s)
		return toJSON(items), err
	case step.WithParam != "":
		return template.String(step.WithParam, s)
	}
	sequence, err := template.Apply(step.WithSequence, s)
	return toJSON(sequence), err
}

func loopValues(step *v1alpha1.WorkflowStep, source string) ([]json.RawMessage, error) {
	if len(step.WithItems) == 0 && step.WithParam == "" {
		var sequence v1alpha1.Sequence
		if err := json.Unmarshal([]byte(source), &sequence); err != nil {
			return nil, err
		}
		return sequenceValues(sequence)
	}
	var values []json.RawMessage
	if err := json.Unmarshal([]byte(source), &values); err != nil {
		const shown = 200
		excerpt := strings.ToValidUTF8(strings.TrimSpace(source[:min(len(source), shown)]), "")
		return nil, fmt.Errorf("withParam value could not be parsed as a JSON list: %s: %w", excerpt, err)
	}
	if len(values) > limits.LoopItems {
		return nil, errTooManyItems
	}
	return values, nil
}

func sequenceValues(sequence v1alpha1.Sequence) ([]json.RawMessage, error) {
	start, startErr := wholeNumber("withSequence.start", sequence.Start)
	end, endErr := wholeNumber("withSequence.end", sequence.End)
	count, countErr := wholeNumber("withSequence.count", sequence.Count)
	if err := errors.Join(startErr, endErr, countErr); err != nil {
		return nil, err
	}
	direction := int64(1)
	if sequence.End != nil {
		if end < start {
			direction = -1
		}
		count = (end-start)*direction + 1
	}
	switch {
	case count < 0:
		return nil, errors.New("withSequence.count is negative")
	case count > limits.LoopItems:
		return nil, errTooManyItems
	}
	format := sequence.Format
	if format == "" {
		format = "%d"
	}
	values, size := make([]json.RawMessage, count), 0
	for i := range values {
		values[i] = json.RawMessage(toJSON(fmt.Sprintf(format, start+int64(i)*direction)))
		if size += len(values[i]); size > maxNewBytes {
			return nil, errTooLarge
		}
	}
	return values, nil
}

// wholeNumber reads a number that may be written as text. Nil is zero.
func wholeNumber(field string, value *intstr.IntOrString) (int64, error) {
	if value == nil {
		return 0, nil
	}
	// The size leaves room to subtract one from another.
	const bits = 62
	number, err := strconv.ParseInt(strings.TrimSpace(value.String()), 10, bits)
	if err != nil {
		return 0, fmt.Errorf("%s is not a whole number", field)
	}
	return number, nil
}
