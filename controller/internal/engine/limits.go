package engine

import (
	"cmp"
	"fmt"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/limits"
)

// maxNewBytes bounds the names and inputs that one pass may add. No API server would store as much.
const maxNewBytes = 64 << 20

// A node that ends with one of these errors halts its whole workflow, whose other branches would only run
// into the same limit.
var (
	errTooDeep      = fmt.Errorf("Maximum recursion depth exceeded: templates may nest %d deep", limits.Depth) //nolint:staticcheck // Argo's message.
	errTooManyNodes = fmt.Errorf("the workflow needs more than the limit of %d nodes", limits.Nodes)
	errTooLarge     = fmt.Errorf("the names and inputs of the workflow's nodes are over the limit of %d MiB", maxNewBytes>>20)
)

// excess is a limit that the workflow has run into. The nodes that it ends keep it on record.
type excess struct {
	message string
	// onExit means that an exit handler, which runs after the first excess, has had one too.
	onExit bool
}

func (e *excess) note(node *v1alpha1.NodeStatus) {
	message := strings.TrimPrefix(node.Message, prefixAborted)
	if message != errTooDeep.Error() && message != errTooManyNodes.Error() && message != errTooLarge.Error() {
		return
	}
	e.message = cmp.Or(e.message, message)
	e.onExit = e.onExit || strings.Contains(node.Name, exitSuffix)
}

// growth measures what a pass adds.
type growth struct {
	bytes int
	// items counts the items of the unfinished loops.
	items int
}

func (g *growth) add(node *v1alpha1.NodeStatus) {
	g.bytes += len(node.Name) + len(node.DisplayName) + len(node.Message)
	if node.Inputs != nil {
		for _, input := range node.Inputs.Parameters {
			g.bytes += len(input.Value.String())
		}
	}
}

// checkGrowth says why the call's node would be one too many.
func (p *pass) checkGrowth(c *call) error {
	switch {
	case c.depth >= limits.Depth && !p.Settings.UnlimitedDepth:
		return errTooDeep
	case len(p.wf.Status.Nodes) >= limits.Nodes:
		return errTooManyNodes
	case p.growth.bytes > maxNewBytes:
		return errTooLarge
	}
	return nil
}
