package localnode

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	// maxLogBytes of a container's output are kept for later reading.
	maxLogBytes = 64 << 20
	// maxLineBytes is where a long line is split into several records.
	maxLineBytes = 16 << 10
	// stampLayout has a fixed width.
	stampLayout = "2006-01-02T15:04:05.000000000Z"
)

// containerLog stores a container's output in a file. Each record is one line: a time, F if a newline
// followed the text or P if none did, and the text.
type containerLog struct {
	path   string
	onLine func(string)

	// Only the container's one writer uses these.
	file    *os.File
	pending []byte

	mu      sync.Mutex
	size    int64
	closed  bool
	changed chan struct{}
}

// record is a line, with its newline, or a part of one.
type record struct {
	at   time.Time
	text string
}

func newContainerLog(path string, onLine func(string)) *containerLog {
	return &containerLog{path: path, onLine: onLine, changed: make(chan struct{})}
}

func (l *containerLog) Write(p []byte) (int, error) {
	var records bytes.Buffer
	l.pending = append(l.pending, p...)
	for {
		if end := bytes.IndexByte(l.pending, '\n'); end >= 0 && end <= maxLineBytes {
			l.encode(&records, 'F', l.pending[:end])
			l.pending = l.pending[end+1:]
		} else if len(l.pending) > maxLineBytes {
			l.encode(&records, 'P', l.pending[:maxLineBytes])
			l.pending = l.pending[maxLineBytes:]
		} else {
			return len(p), l.store(&records)
		}
	}
}

func (l *containerLog) encode(records *bytes.Buffer, tag byte, text []byte) {
	l.onLine(string(text))
	appendRecord(records, tag, text)
}

func appendRecord(records *bytes.Buffer, tag byte, text []byte) {
	fmt.Fprintf(records, "%s%c%s\n", time.Now().UTC().Format(stampLayout), tag, text)
}

func (l *containerLog) store(records *bytes.Buffer) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if records.Len() == 0 || l.size > maxLogBytes {
		return nil
	}
	if l.size+int64(records.Len()) > maxLogBytes {
		appendRecord(records, 'F', fmt.Appendf(nil, "[the local node keeps only the first %d MiB of a log]", maxLogBytes>>20))
	}
	if l.file == nil {
		if l.file, err = os.Create(l.path); err != nil {
			return err
		}
	}
	written, err := records.WriteTo(l.file)
	l.size += written
	close(l.changed)
	l.changed = make(chan struct{})
	return err
}

// close stores an unfinished last line and releases those who follow the log. It may be called again.
func (l *containerLog) close() {
	if len(l.pending) > 0 {
		var last bytes.Buffer
		l.encode(&last, 'P', l.pending)
		_ = l.store(&last)
		l.pending = nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.closed = true
		_ = l.file.Close() // Also when it is nil.
		close(l.changed)
	}
}

// logReader keeps the file open, so that it can read to the end even after the pod is deleted.
type logReader struct {
	log  *containerLog
	file *os.File
}

func (r *logReader) close() { _ = r.file.Close() }

// read passes on the records from an offset to the present end, and returns that end.
func (r *logReader) read(from int64, each func(record)) (end int64, err error) {
	r.log.mu.Lock()
	end = r.log.size
	r.log.mu.Unlock()
	if from == end {
		return end, nil
	}
	if r.file == nil {
		if r.file, err = os.Open(r.log.path); err != nil {
			return from, err
		}
	}
	reader := bufio.NewReader(io.NewSectionReader(r.file, from, end-from))
	for {
		line, _ := reader.ReadString('\n')
		if !strings.HasSuffix(line, "\n") {
			return end, nil
		}
		at, _ := time.Parse(stampLayout, line[:len(stampLayout)])
		text := line[len(stampLayout)+1:]
		if line[len(stampLayout)] == 'P' {
			text = text[:len(text)-1]
		}
		each(record{at, text})
	}
}

// await reports whether the log has grown past an offset, once it has or never will.
func (l *containerLog) await(ctx context.Context, offset int64) bool {
	for {
		l.mu.Lock()
		size, closed, changed := l.size, l.closed, l.changed
		l.mu.Unlock()
		if size > offset || closed {
			return size > offset
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// end returns the last bytes of the output.
func (l *containerLog) end(limit int) (text string) {
	reader := logReader{log: l}
	defer reader.close()
	_, _ = reader.read(0, func(r record) {
		text += r.text
		text = text[max(0, len(text)-limit):]
	})
	return text
}
