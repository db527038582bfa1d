package display

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice.dev/sluice/api/v1alpha1"
)

func TestLogsScrollAboveTheTreeAndCannotMoveTheCursor(t *testing.T) {
	var out strings.Builder
	screen := &terminal{out: &out, height: func() int { return defaultHeight }}
	tree := []row{{phase: v1alpha1.NodeSucceeded, name: "one"}, {phase: v1alpha1.NodeFailed, name: "two"}}
	screen.draw(tree)
	first := out.String()
	assert.Contains(t, first, "✔ one\n✖ two\n")

	screen.draw(tree)
	assert.Equal(t, first, out.String(), "an unchanged frame is not drawn again")

	screen.log("step", "10%\r\x1b[2J100%\a\r")
	screen.draw(tree)
	const eraseTwoRows = "\r\x1b[2A\x1b[J"
	assert.Equal(t, first+eraseTwoRows+"step | 100%\n"+first, out.String())
}
