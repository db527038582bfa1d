package executor

import (
	"bytes"
	"errors"
	"io"
	"os"
	"time"
	"unicode/utf8"

	"sluice.dev/sluice/internal/limits"
)

const (
	// lingerTime is how long a command's background processes may keep its output open after it has ended.
	lingerTime = time.Second
	// pipeBytes is the most that a pipe can be made to hold without privileges.
	pipeBytes = 1 << 20
	// tailBytes is a result and the newline that is dropped from it.
	tailBytes = limits.OutputBytes + 1
)

// capture copies one of a command's streams to the container's log and the archive, and keeps its end.
type capture struct {
	input  *os.File
	output *os.File
	logs   []io.Writer
	done   chan struct{}

	tail    []byte
	written int64
}

func startCapture(logs ...io.Writer) (*capture, error) {
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c := &capture{input: input, output: output, logs: logs, done: make(chan struct{})}
	go c.copy()
	return c, nil
}

func (c *capture) copy() {
	defer close(c.done)
	if _, err := io.Copy(c, c.output); !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	// If a slow log used up the time, the command's last words are still in the pipe. One read takes them all.
	_ = c.output.SetReadDeadline(time.Now().Add(lingerTime / 10))
	rest := make([]byte, pipeBytes)
	n, _ := c.output.Read(rest)
	_, _ = c.Write(rest[:n])
}

// Write never fails: a broken log must not cost the result.
func (c *capture) Write(text []byte) (int, error) {
	for _, log := range c.logs {
		_, _ = log.Write(text)
	}
	c.written += int64(len(text))
	c.tail = append(c.tail, text...)
	if len(c.tail) > 2*tailBytes {
		c.tail = append(c.tail[:0], c.tail[len(c.tail)-tailBytes:]...)
	}
	return len(text), nil
}

// drain copies what is left once the command has ended.
func (c *capture) drain() {
	c.input.Close()
	_ = c.output.SetReadDeadline(time.Now().Add(lingerTime))
	<-c.done
	c.output.Close()
}

// result returns the end of a drained stream, less one final newline.
func (c *capture) result() string {
	result := bytes.TrimSuffix(c.tail, []byte("\n"))
	if len(result) <= limits.OutputBytes && c.written == int64(len(c.tail)) {
		return string(result)
	}
	logf("the command wrote %d bytes; its result is the last %d", c.written, limits.OutputBytes)
	result = result[len(result)-limits.OutputBytes:]
	for skipped := 1; skipped < utf8.UTFMax && !utf8.RuneStart(result[0]); skipped++ {
		result = result[1:]
	}
	return string(result)
}
