package nodes

import (
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
)

// ExitSuffix ends the name of an exit handler's node.
const ExitSuffix = ".onExit"

// Cause is why a node ends, or must. The zero value is no cause.
type Cause struct {
	Reason  v1alpha1.NodeReason
	Message string
	// Limit describes the limit that was passed, if that is the reason.
	Limit string
}

// Saying returns a cause that only people need to understand.
func Saying(message string) Cause { return Cause{Message: message} }

// CauseOf returns why a node ended, for one that ends with it.
func CauseOf(node *v1alpha1.NodeStatus) Cause {
	cause := Cause{Reason: node.Reason, Message: node.Message}
	if node.Reason == v1alpha1.NodeReasonLimitExceeded {
		cause.Limit = node.Note
	}
	return cause
}

// None reports whether there is no cause.
func (c Cause) None() bool { return c == Cause{} }

// Mark records the cause on a node.
func (c Cause) Mark(node *v1alpha1.NodeStatus) {
	node.Reason, node.Message = c.Reason, c.Message
	if c.Limit != "" {
		node.Note = c.Limit
	}
}

// HasRun reports whether a node has finished, other than by being skipped or omitted.
func HasRun(node *v1alpha1.NodeStatus) bool {
	return node.Phase == v1alpha1.NodeSucceeded || node.Phase.Unsuccessful()
}

// IsHook reports whether a node is a hook or an exit handler.
func IsHook(node *v1alpha1.NodeStatus) bool { return node.NodeFlag != nil && node.NodeFlag.Hooked }

// IsAttempt reports whether a node is one try of a retry node.
func IsAttempt(node *v1alpha1.NodeStatus) bool { return node.NodeFlag != nil && node.NodeFlag.Retried }

// IsWaiter reports whether a node waits for a lock.
func IsWaiter(node *v1alpha1.NodeStatus) bool {
	return node.SynchronizationStatus != nil && node.SynchronizationStatus.Waiting != ""
}

// IsStopping reports whether an unfinished node's pod is being stopped. The node fails once it has.
func IsStopping(node *v1alpha1.NodeStatus) bool { return node.Reason != "" && !node.Phase.Finished() }

func inExitHandler(name string) bool { return strings.Contains(name, ExitSuffix) }
