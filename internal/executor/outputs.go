package executor

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"sluice.dev/sluice/internal/limits"
)

// allOutputsBytes is the most that a step's outputs may take together, as JSON. More would not fit its workflow.
const allOutputsBytes = 1 << 20

// outputs are a node's outputs, in the API's format.
type outputs struct {
	Parameters []Parameter       `json:"parameters,omitempty"`
	Artifacts  []json.RawMessage `json:"artifacts,omitempty"`
	Result     *string           `json:"result,omitempty"`
	ExitCode   string            `json:"exitCode"`
}

// OutputFile is where, in the shared directory, a resource step leaves an output parameter.
func OutputFile(dir, name string) string {
	return filepath.Join(containerDir(dir, mainContainer), "output-"+url.PathEscape(name))
}

// collect adds the parameters. Those that cannot be read are left without a value, and named in the error.
func (o *outputs) collect(dir string, parameters []Parameter) error {
	var problems []error
	for _, parameter := range parameters {
		if from := parameter.ValueFrom; from != nil && from.Path+from.JSONPath+from.JQFilter != "" {
			value, err := from.read(cmp.Or(from.Path, OutputFile(dir, parameter.Name)))
			if err != nil {
				problems = append(problems, fmt.Errorf("output parameter %q: %w", parameter.Name, err))
			}
			parameter.Value = value
		}
		o.Parameters = append(o.Parameters, parameter)
	}
	return errors.Join(o.fit(), errors.Join(problems...))
}

// fit drops outputs that are too large to store. It counts as the API server does, where "<" takes six bytes.
func (o *outputs) fit() error {
	encoded, err := json.Marshal(o)
	if len(encoded) <= allOutputsBytes {
		return err
	}
	// The artifacts stay if they can, or nothing would know of the files.
	*o = outputs{ExitCode: o.ExitCode, Artifacts: o.Artifacts}
	if rest, _ := json.Marshal(o); len(rest) > allOutputsBytes {
		o.Artifacts = nil
	}
	return fmt.Errorf("the outputs take %d bytes together, escaped as JSON; the limit is %d", len(encoded), allOutputsBytes)
}

// read returns the file's text less one final newline. The default stands in for a file that cannot be read,
// but not for one that is too large: that would hide a value that the step did give.
func (v *ValueFrom) read(path string) (*string, error) {
	text, err := readFile(path, limits.OutputBytes+2)
	if err != nil {
		if v.Default != nil {
			return v.Default, nil
		}
		return nil, err
	}
	text = bytes.TrimSuffix(text, []byte("\n"))
	if len(text) > limits.OutputBytes {
		size := int64(len(text))
		if info, err := os.Stat(path); err == nil {
			size = max(size, info.Size())
		}
		return nil, fmt.Errorf("%s: the file has %d bytes, which is larger than the limit of %d bytes", path, size, limits.OutputBytes)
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
