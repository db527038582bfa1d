// Package limits states how large a workflow may grow. Each limit lies well above real use, and exists
// so that one bad workflow fails quickly and alone.
package limits

const (
	// LoopItems is the most items that one withItems, withParam or withSequence may give.
	LoopItems = 50_000
	// Nodes is the most nodes that one workflow may have.
	Nodes = 100_000
	// NodeBytes is the most that the nodes of one workflow may take as JSON, with their inputs, outputs and edges.
	NodeBytes = 64 << 20
	// StepWork is the most work that resolving the inputs, or the pod, of one step may take. A unit is about a byte.
	StepWork = 96 << 20
	// Depth is how deep templates may nest or recurse.
	Depth = 100
	// ParameterBytes is the largest value of a parameter, and the largest text that a substitution may give.
	ParameterBytes = 1 << 20
	// OutputBytes is the most that is kept of a step's result or of one output parameter.
	OutputBytes = 256 << 10
	// ReplyBytes is the largest body of a reply to an http step, or from a plugin.
	ReplyBytes = 512 << 10
	// TaskBytes is the most that one http or plugin step may take as JSON, and all that an agent is given at a time.
	TaskBytes = 512 << 10
	// Tasks is how many steps an agent is given at a time.
	Tasks = 1000
	// ExpressionBytes is the longest expression, `when` or `depends`.
	ExpressionBytes = 64 << 10
	// FileBytes is the largest file that the command line reads.
	FileBytes = 16 << 20
)

// Size is the limits on a workflow's nodes.
type Size struct{ LoopItems, Nodes, NodeBytes int }

// OffloadFactor is by how much those limits rise where nodes can be kept in a database.
const OffloadFactor = 2

// SizeWith returns the limits of a controller that does or does not offload nodes.
func SizeWith(offload bool) Size {
	if offload {
		return Size{OffloadFactor * LoopItems, OffloadFactor * Nodes, OffloadFactor * NodeBytes}
	}
	return Size{LoopItems, Nodes, NodeBytes}
}
