package scope

import (
	"fmt"
	"strconv"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/templates"
	"sluice.dev/sluice/internal/lockspec"
	"sluice.dev/sluice/internal/template"
)

// Call is one use of a template, and so one node. It has all that decides what a name means there.
type Call struct {
	nodes.Address
	Binding

	// Step is the call as it was written.
	Step *v1alpha1.WorkflowStep
	// Boundary is the enclosing steps or DAG call, or nil.
	Boundary *Call
	// Owner is the call that this one is an attempt or a hook of.
	Owner *Call
	Item  *Item
	Depth int
	// Attempt counts from 1. It is 0 for a call that is not an attempt.
	Attempt int
	Hook    bool
	// OnExit is set throughout an exit handler, and InHook throughout any hook.
	OnExit, InHook bool
	// Late marks a hook that is shown its owner as Running, because that phase passed between two passes.
	Late bool
	// Note tells of a value that was missing, and of what stood in for it.
	Note string
}

// Binding is a call with its tags resolved.
type Binding struct {
	*Settings

	Def    *templates.Definition
	Target templates.Target
	// Type is that of the node which does the template's work: for a call that retries, of its attempts.
	Type   v1alpha1.NodeType
	Inputs []v1alpha1.Parameter
	// Artifacts are the input artifacts, with their locations.
	Artifacts []v1alpha1.Opaque

	// perUser names the inputs whose value depends on who uses it, as {{pod.name}} does.
	perUser map[string]bool
}

// Settings are the resolved fields of a template that the engine itself acts on.
type Settings struct {
	Locks          lockspec.Spec
	Memoize        *v1alpha1.Memoize
	Retry          *v1alpha1.RetryStrategy
	Timeout        time.Duration
	PendingTimeout time.Duration
	DisplayName    string
	// LocksKey is equal for the same claims. FixedLocks means that every call of the template has those.
	LocksKey   string
	FixedLocks bool
}

// TimeoutAt returns when the template's timeout, or its pendingTimeout, ends a node as it is now. Both count from
// the node's creation. It is zero if neither applies.
func (s *Settings) TimeoutAt(node *v1alpha1.NodeStatus) time.Time {
	limit := s.Timeout
	if node.Phase == v1alpha1.NodePending && s.PendingTimeout > 0 && (limit <= 0 || s.PendingTimeout < limit) {
		limit = s.PendingTimeout
	}
	if limit <= 0 || node.StartedAt.IsZero() {
		return time.Time{}
	}
	return node.StartedAt.Add(limit)
}

// BoundaryID is the ID of the enclosing steps or DAG node, or empty.
func (c *Call) BoundaryID() string {
	if c.Boundary == nil {
		return ""
	}
	return c.Boundary.ID
}

// Retries reports whether the call only runs attempts.
func (c *Call) Retries() bool { return c.Attempt == 0 && c.Settings != nil && c.Retry != nil }

// Whole returns the call that an attempt is one try of, or else the call itself.
func (c *Call) Whole() *Call {
	if c.Attempt > 0 {
		return c.Owner
	}
	return c
}

// AttemptName is the name of an attempt's node, counted from 1.
func AttemptName(retry *Call, number int) string {
	return retry.Name + "(" + strconv.Itoa(number-1) + ")"
}

// GroupName is the name of the node of a group of steps.
func GroupName(steps string, index int) string { return steps + "[" + strconv.Itoa(index) + "]" }

// OptionalDuration reads a field's duration. An empty one is zero.
func OptionalDuration(field, text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	duration, err := template.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", field, err)
	}
	return duration, nil
}
