package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"sluice.dev/sluice/internal/agent/task"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/limits"
	"sluice.dev/sluice/internal/template"
)

// data prints the result of a data step, from the keys that an init container has listed.
func (c command) data(_ context.Context, t task.Task) error {
	if t.Data == nil {
		return errors.New("the task is not that of a data step")
	}
	var listed artifact.Result
	text, err := os.ReadFile(c.keys)
	if err == nil {
		err = json.Unmarshal(text, &listed)
	}
	if err != nil {
		return fmt.Errorf("reading the listed keys: %w", err)
	}
	if text, err = transform(listed.Keys, t.Data.Expressions); err != nil {
		return err
	}
	_, err = fmt.Printf("%s\n", text)
	return err
}

func transform(keys, expressions []string) ([]byte, error) {
	// No keys are an empty list, over which a loop can run.
	var value any = append([]string{}, keys...)
	for i, expression := range expressions {
		if expression == "" {
			continue
		}
		var err error
		if value, err = template.Eval(expression, template.Map{"data": value}); err != nil {
			return nil, fmt.Errorf("data.transformation[%d]: %w", i, err)
		}
	}
	text, err := json.Marshal(value)
	if len(text) > limits.OutputBytes {
		return nil, fmt.Errorf("the result of %d keys has %d KiB, over the limit of %d KiB; list a smaller folder, or filter it",
			len(keys), (len(text)+1023)>>10, limits.OutputBytes>>10)
	}
	return text, err
}
