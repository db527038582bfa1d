// Package body runs the leaves of a workflow: one [Body] for each kind of template that does work itself. A body
// knows nothing of the steps, loops, retries and locks around its node.
//
// A step ends three times, and a body tells each apart:
//
//   - Its outcome is known: the body finishes its node.
//   - Its dependants may start: at the same moment, or for a daemon when the body marks its node as daemoned.
//   - Its resources are released: the body stops listing it in Unreleased. Only then are its slots freed.
package body

import (
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/scope"
)

// Body is one kind of leaf, for one pass.
type Body interface {
	// Runs reports whether a template is of this kind.
	Runs(*v1alpha1.Template) bool
	// Type is that of its nodes.
	Type() v1alpha1.NodeType
	// Observe records what has happened to its nodes since the last pass. It is called before the walk, and
	// needs no template. It returns a [pass.NotYet] if a finished node's outputs are still to be read.
	Observe() error
	// Started reports whether an unfinished node has work under way outside the workflow's status.
	Started(*v1alpha1.NodeStatus) bool
	// Run starts an unfinished node, or keeps it going.
	Run(Task) *v1alpha1.NodeStatus
	// Stop fails an unfinished node: at once, or when its work has stopped.
	Stop(*v1alpha1.NodeStatus, nodes.Cause) *v1alpha1.NodeStatus
	// Finished is called in the version in which a node finishes, to add what needs its template.
	Finished(*scope.Call, *v1alpha1.NodeStatus) *v1alpha1.NodeStatus
	// Unreleased lists the nodes, finished or not, that still use resources.
	Unreleased() []string
	// Conclude adds to the plan what must be stopped. It is called after the walk.
	Conclude()
}

// Task is an unfinished leaf, with what the flow around it allows.
type Task struct {
	Call *scope.Call
	Node *v1alpha1.NodeStatus
	// MayStart is false while the workflow is suspended, or a lock around the node is lacking.
	MayStart bool
	// Deadline is when a retry strategy ends the attempt, or zero.
	Deadline time.Time
	// Turn is the body's to keep from pass to pass, for [pass.Work.Allows].
	Turn *pass.Turn
}

// Cache is what the bodies keep from pass to pass. The zero value is empty.
type Cache struct {
	// resumeAfter has the durations of the suspend nodes that wait, by node ID.
	resumeAfter map[string]time.Duration
}

// Set is all kinds of leaf.
type Set []Body

// NewSet returns the bodies of one pass. A new kind of template is one more entry here.
func NewSet(resolver *scope.Resolver, cache *Cache) Set {
	agent := newAgentSteps(resolver)
	return Set{&pods{State: resolver.State, resolver: resolver}, &suspends{State: resolver.State, resolver: resolver, cache: cache}, agent, pluginSteps{agent}}
}

// For returns the body that runs a template, or nil.
func (s Set) For(tmpl *v1alpha1.Template) Body {
	for _, b := range s {
		if b.Runs(tmpl) {
			return b
		}
	}
	return nil
}

// Of returns the body of a node, or nil if it is no leaf.
func (s Set) Of(node *v1alpha1.NodeStatus) Body {
	for _, b := range s {
		if b.Type() == node.Type {
			return b
		}
	}
	return nil
}

// Started reports whether a node, which may be nil, is a leaf with work under way.
func (s Set) Started(node *v1alpha1.NodeStatus) bool {
	if node == nil {
		return false
	}
	b := s.Of(node)
	return b != nil && b.Started(node)
}

// Observe calls that of every body.
func (s Set) Observe() (err error) {
	for _, b := range s {
		if notYet := b.Observe(); notYet != nil {
			err = notYet
		}
	}
	return err
}

// Unreleased lists the nodes of all bodies that still use resources.
func (s Set) Unreleased() (ids []string) {
	for _, b := range s {
		ids = append(ids, b.Unreleased()...)
	}
	return ids
}

// StopAll begins to stop all that still uses resources, and reports whether nothing does.
func (s Set) StopAll(table *nodes.Table, cause nodes.Cause) bool {
	released := true
	for _, b := range s {
		for _, id := range b.Unreleased() {
			if released = false; !table.Get(id).Phase.Finished() {
				b.Stop(table.Get(id), cause)
			}
		}
	}
	return released
}
