package display

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"golang.org/x/term"
)

const (
	frameInterval = 100 * time.Millisecond
	// maxPendingBytes of logs wait for the next frame. More are written at once.
	maxPendingBytes = 64 << 10
	defaultHeight   = 24
)

// terminal keeps a block of rows at the bottom of the screen.
type terminal struct {
	out    io.Writer
	height func() int
	colour bool
	stop   func()

	pending bytes.Buffer
	shown   string
}

func asTerminal(out io.Writer) *terminal {
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &terminal{out: out, colour: os.Getenv("NO_COLOR") == "", height: func() int {
		if _, height, err := term.GetSize(int(file.Fd())); err == nil && height > 0 {
			return height
		}
		return defaultHeight
	}}
}

// animate calls frame regularly until stop.
func (t *terminal) animate(frame func()) {
	ticker, quit := time.NewTicker(frameInterval), make(chan struct{})
	t.stop = func() { quit <- struct{}{} }
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				frame()
			case <-quit:
				return
			}
		}
	}()
}

func (t *terminal) log(step, line string) {
	format := "%s | %s\n"
	if t.colour {
		format = "\x1b[2m%s |\x1b[0m %s\n"
	}
	// Of a progress bar that redraws its line, the last state is shown.
	line = strings.TrimRight(line, "\r")
	fmt.Fprintf(&t.pending, format, OneLine(step), OneLine(line[strings.LastIndexByte(line, '\r')+1:]))
	if t.pending.Len() > maxPendingBytes {
		t.draw(nil)
	}
}

// draw erases the block, prints the pending logs, and draws the block anew, all in one write.
func (t *terminal) draw(rows []row) {
	var block strings.Builder
	for _, row := range fit(rows, max(t.height()-2, 1)) {
		block.WriteString(row.format(t.colour) + "\n")
	}
	if t.pending.Len() == 0 && block.String() == t.shown {
		return
	}
	var frame bytes.Buffer
	if t.shown != "" {
		fmt.Fprintf(&frame, "\r\x1b[%dA\x1b[J", strings.Count(t.shown, "\n"))
	}
	_, _ = t.pending.WriteTo(&frame)
	if t.shown = block.String(); t.shown != "" {
		// With wrapping off, each row takes one line however long it is.
		frame.WriteString("\x1b[?7l" + t.shown + "\x1b[?7h")
	}
	_, _ = frame.WriteTo(t.out)
}

var controls = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]`)

// OneLine keeps a user's text from moving the cursor.
func OneLine(text string) string {
	return strings.ReplaceAll(controls.ReplaceAllString(text, ""), "\n", " ")
}
