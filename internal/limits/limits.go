// Package limits states how large a workflow may grow. Each limit lies well above real use, and exists
// so that one bad workflow fails quickly and alone.
package limits

const (
	// LoopItems is the most items that one withItems, withParam or withSequence may give.
	LoopItems = 50_000
	// Nodes is the most nodes that one workflow may have.
	Nodes = 100_000
	// Depth is how deep templates may nest or recurse.
	Depth = 100
	// ParameterBytes is the largest value of a parameter, and the largest text that a substitution may give.
	ParameterBytes = 1 << 20
	// OutputBytes is the most that is kept of a step's result or of one output parameter.
	OutputBytes = 256 << 10
	// ExpressionBytes is the longest expression, `when` or `depends`.
	ExpressionBytes = 64 << 10
	// FileBytes is the largest file that the command line reads.
	FileBytes = 16 << 20
)
