package executor

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"sluice.dev/sluice/internal/limits"
)

// allOutputsBytes is the most that a step's outputs may take together, as JSON. More would not fit its workflow.
const allOutputsBytes = 1 << 20

var errTooLarge = fmt.Errorf("the file is larger than the limit of %d bytes", limits.OutputBytes)

// outputs are a node's outputs, in the API's format.
type outputs struct {
	Parameters []Parameter `json:"parameters,omitempty"`
	Result     *string     `json:"result,omitempty"`
	ExitCode   string      `json:"exitCode"`
}

// collect adds the parameters. Those that cannot be read are left without a value, and named in the error.
func (o *outputs) collect(parameters []Parameter) error {
	var problems []error
	for _, parameter := range parameters {
		if from := parameter.ValueFrom; from != nil && from.Path != "" {
			value, err := from.read()
			if err != nil {
				problems = append(problems, fmt.Errorf("output parameter %q: %w", parameter.Name, err))
			}
			parameter.Value = value
		}
		o.Parameters = append(o.Parameters, parameter)
	}
	var encoded bytes.Buffer
	problems = append(problems, newEncoder(&encoded).Encode(o))
	if encoded.Len() > allOutputsBytes {
		*o = outputs{ExitCode: o.ExitCode}
		problems = append(problems, fmt.Errorf("the outputs take %d bytes together; the limit is %d", encoded.Len(), allOutputsBytes))
	}
	return errors.Join(problems...)
}

// read returns the file's text less one final newline. The default stands in for a file that cannot be read,
// but not for one that is too large: that would hide a value that the step did give.
func (v *ValueFrom) read() (*string, error) {
	text, err := readFile(v.Path, limits.OutputBytes+2)
	if err != nil {
		if v.Default != nil {
			return v.Default, nil
		}
		return nil, err
	}
	text = bytes.TrimSuffix(text, []byte("\n"))
	if len(text) > limits.OutputBytes {
		return nil, fmt.Errorf("%s: %w", v.Path, errTooLarge)
	}
	return new(string(text)), nil
}

// readFile returns the start of a file. It does not wait for a named pipe's writer.
func readFile(path string, limit int64) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Mode()&os.ModeNamedPipe != 0 {
		return nil, fmt.Errorf("read %s: is a pipe", path)
	}
	return io.ReadAll(io.LimitReader(file, limit))
}
