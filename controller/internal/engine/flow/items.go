package flow

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/scope"
)

// items are the values of a loop. A sequence's are made when they are asked for.
type items struct {
	count int
	// bytes is about the size of all values together.
	bytes int
	value func(index int) json.RawMessage
}

// loopSource resolves a loop's tags, and returns it as JSON.
func loopSource(step *v1alpha1.WorkflowStep, s scope.Scope) (string, error) {
	switch {
	case len(step.WithItems) > 0:
		list, err := scope.Apply(s, step.WithItems)
		return scope.JSON(list), err
	case step.WithParam != "":
		return s.List(step.WithParam)
	}
	sequence, err := scope.Apply(s, step.WithSequence)
	return scope.JSON(sequence), err
}

func parseItems(step *v1alpha1.WorkflowStep, source string, most int) (items, error) {
	if len(step.WithItems) == 0 && step.WithParam == "" {
		var sequence v1alpha1.Sequence
		if err := json.Unmarshal([]byte(source), &sequence); err != nil {
			return items{}, err
		}
		return sequenceItems(sequence, most)
	}
	var values []json.RawMessage
	if err := json.Unmarshal([]byte(source), &values); err != nil {
		const shown = 200
		excerpt := strings.ToValidUTF8(strings.TrimSpace(source[:min(len(source), shown)]), "")
		return items{}, fmt.Errorf("withParam value could not be parsed as a JSON list: %s: %w", excerpt, err)
	}
	return items{len(values), len(source), func(i int) json.RawMessage { return values[i] }}, checkCount(int64(len(values)), most)
}

func checkCount(count int64, most int) error {
	if count > int64(most) {
		return fmt.Errorf("the loop has %d items, which is over the limit of %d items", count, most)
	}
	return nil
}

func sequenceItems(sequence v1alpha1.Sequence, most int) (items, error) {
	start, startErr := wholeNumber("withSequence.start", sequence.Start)
	end, endErr := wholeNumber("withSequence.end", sequence.End)
	count, countErr := wholeNumber("withSequence.count", sequence.Count)
	if err := errors.Join(startErr, endErr, countErr); err != nil {
		return items{}, err
	}
	direction := int64(1)
	if sequence.End != nil {
		if end < start {
			direction = -1
		}
		count = (end-start)*direction + 1
	}
	if count < 0 {
		return items{}, errors.New("withSequence.count is negative")
	} else if err := checkCount(count, most); err != nil {
		return items{}, err
	}
	format := cmp.Or(sequence.Format, "%d")
	// Each verb may ask for a width of a million.
	if verbs := strings.Count(format, "%") - 2*strings.Count(format, "%%"); verbs > maxVerbs {
		return items{}, fmt.Errorf("withSequence.format has %d verbs, which is over the limit of %d", verbs, maxVerbs)
	}
	value := func(i int) json.RawMessage {
		return json.RawMessage(scope.JSON(fmt.Sprintf(format, start+int64(i)*direction)))
	}
	return items{int(count), int(count) * len(value(0)), value}, nil
}

const maxVerbs = 8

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
