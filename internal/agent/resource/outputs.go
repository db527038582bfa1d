package resource

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/itchyny/gojq"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"

	"sluice.dev/sluice/internal/agent/task"
	"sluice.dev/sluice/internal/executor"
	"sluice.dev/sluice/internal/limits"
)

// filterTime ends a jq filter that loops, which would otherwise keep the step's slot for ever.
const filterTime = 30 * time.Second

// output is a parameter whose query has been read.
type output struct {
	task.Output

	path   *jsonpath.JSONPath
	filter *gojq.Code
}

func compileOutputs(declared []task.Output) ([]output, error) {
	outputs := make([]output, len(declared))
	for i := range declared {
		outputs[i].Output = declared[i]
		if err := outputs[i].compile(); err != nil {
			return nil, outputs[i].blame(err)
		}
	}
	return outputs, nil
}

func (o *output) compile() error {
	if o.JQFilter == "" {
		o.path = jsonpath.New(o.Name).AllowMissingKeys(true)
		return o.path.Parse(o.JSONPath)
	}
	query, err := gojq.Parse(o.JQFilter)
	if err == nil {
		o.filter, err = gojq.Compile(query)
	}
	return err
}

func (o *output) blame(err error) error {
	field := "jsonPath"
	if o.JQFilter != "" {
		field = "jqFilter"
	}
	return fmt.Errorf("output parameter %q: %s: %w", o.Name, field, err)
}

// writeOutputs leaves each value where the executor reads it. The object is nil if there is none.
func writeOutputs(ctx context.Context, dir string, outputs []output, content map[string]any) error {
	unstructured.RemoveNestedField(content, "metadata", "managedFields") // kubectl hides them too.
	for _, o := range outputs {
		value, err := o.read(ctx, content)
		if err == nil && len(value) > limits.OutputBytes {
			err = fmt.Errorf("it gives %d bytes or more; the limit is %d", len(value), limits.OutputBytes)
		}
		if err == nil {
			err = os.WriteFile(executor.OutputFile(dir, o.Name), []byte(value+"\n"), 0o644)
		}
		if err != nil {
			return o.blame(err)
		}
	}
	return nil
}

func (o *output) read(ctx context.Context, content map[string]any) (string, error) {
	switch {
	case content == nil:
		return o.Default, nil
	case o.filter != nil:
		return o.runFilter(ctx, content)
	}
	var text strings.Builder
	err := o.path.Execute(&text, content)
	return text.String(), err
}

// runFilter gives one line for each value, and a string without its quotes, as `jq -rc` does.
func (o *output) runFilter(ctx context.Context, content map[string]any) (string, error) {
	input, err := plainJSON(content)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, filterTime)
	defer cancel()
	var text strings.Builder
	for values := o.filter.RunWithContext(ctx, input); text.Len() <= limits.OutputBytes+len("\n"); {
		value, more := values.Next()
		if !more {
			return strings.TrimSpace(text.String()), nil
		}
		switch value := value.(type) {
		case error:
			if ctx.Err() != nil {
				return "", fmt.Errorf("it has not ended; the limit is %s", filterTime)
			}
			return "", value
		case string:
			text.WriteString(value + "\n")
		default:
			encoded, err := json.Marshal(value)
			if err != nil {
				return "", err
			}
			text.WriteString(string(encoded) + "\n")
		}
	}
	return text.String(), nil
}

// plainJSON returns a value with only the types that gojq takes. Large whole numbers stay exact.
func plainJSON(content map[string]any) (plain any, _ error) {
	text, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	err = decoder.Decode(&plain)
	return plain, err
}
