// Package nodes owns status.nodes. Every change of a node goes through a [Table], which keeps the counts over all
// nodes and the workflow's size budget current. It knows nothing of templates or pods.
package nodes

import (
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

// Table is the next version of a workflow's nodes. It shares with the stored version all that does not change.
type Table struct {
	Counts

	// Estimates are the seconds that nodes took in an earlier run, by what follows the workflow's name in theirs.
	Estimates map[string]int

	workflow     string
	now          time.Time
	stored, next v1alpha1.Nodes
	cache        *Cache
	changed      []string
	edits        int
	// ended holds the nodes that finish in this version, and parents has those of the nodes that it adds.
	ended   map[string]bool
	parents map[string][]string
}

// Open returns a table over the stored nodes, which it never modifies. Damage says why they cannot be walked, if
// they cannot; the table can then still end them.
func Open(workflow string, stored v1alpha1.Nodes, now time.Time, cache *Cache) (t *Table, damage error) {
	known := cache.summaryOf(stored)
	if root := stored[workflow]; root != nil && root.Name != workflow && known.damage == nil {
		known.damage = fmt.Errorf("status.nodes[%q].name: it is %.100q", workflow, root.Name)
	}
	return &Table{
		Counts: known.counts, workflow: workflow, now: now, stored: stored, next: stored, cache: cache,
		ended: map[string]bool{}, parents: map[string][]string{},
	}, known.damage
}

// Close returns the next version, which is the stored map itself if nothing changed.
func (t *Table) Close() v1alpha1.Nodes {
	if t.Modified() {
		t.cache.next = t.cache.stored
		t.cache.next.nodes, t.cache.next.counts = t.next, t.Counts
		t.cache.next.counts.reserved, t.cache.changed = reservation{}, t.changed
	}
	return t.next
}

// Address is the name and ID of a node that may not exist yet.
type Address struct {
	Name string
	ID   string
}

// AddressOf returns the address of the node with a full name.
func (t *Table) AddressOf(name string) Address {
	return Address{Name: name, ID: v1alpha1.NodeID(t.workflow, name)}
}

// At returns the node at an address, or nil.
//
// IDs are 32-bit hashes, so two names share one in about 1% of workflows of 10,000 steps. The later node then
// moves to a marked name, where it would otherwise be taken for the earlier one and never run.
func (t *Table) At(a *Address) *v1alpha1.NodeStatus {
	for {
		node := t.next[a.ID]
		switch {
		case node == nil:
			return nil
		case node.Name != a.Name:
			*a = t.AddressOf(a.Name + "~")
		case node.Type == v1alpha1.NodeTypeSkipped && !node.Phase.Finished():
			// `argo resubmit --memoized` leaves such a node for a step that is to be decided again.
			return nil
		default:
			return node
		}
	}
}

// Named returns the node with a full name, or nil.
func (t *Table) Named(name string) *v1alpha1.NodeStatus {
	a := t.AddressOf(name)
	return t.At(&a)
}

// Get returns the node with an ID, or nil.
func (t *Table) Get(id string) *v1alpha1.NodeStatus { return t.next[id] }

// Stored returns a node as the stored version has it, or nil.
func (t *Table) Stored(id string) *v1alpha1.NodeStatus { return t.stored[id] }

// Len returns the number of nodes.
func (t *Table) Len() int { return len(t.next) }

// All yields the nodes in no order. Those that it has yielded may be updated meanwhile.
func (t *Table) All() iter.Seq[*v1alpha1.NodeStatus] { return maps.Values(t.next) }

// Modified reports whether any node differs from the stored one.
func (t *Table) Modified() bool { return len(t.changed) > 0 }

// Edits counts the changes so far.
func (t *Table) Edits() int { return t.edits }

// Expected returns how many nodes the workflow is known to need at least.
func (t *Table) Expected() int { return max(len(t.next), t.reserved.nodes) }

// Ended reports whether a node finishes in this version.
func (t *Table) Ended(id string) bool { return t.ended[id] }

// Change is a node that differs from the stored one.
type Change struct {
	// Before is nil for a new node, and Parents are then the nodes that list it as a child.
	Before, After *v1alpha1.NodeStatus
	Parents       []string
}

// EnteredPhase reports whether the node is new, or in another phase.
func (c Change) EnteredPhase() bool { return c.Before == nil || c.Before.Phase != c.After.Phase }

// Changes lists the nodes that differ from the stored ones, in the order in which they first did.
func (t *Table) Changes() []Change {
	changes := make([]Change, len(t.changed))
	for i, id := range t.changed {
		changes[i] = Change{t.stored[id], t.next[id], t.parents[id]}
	}
	return changes
}

// Growth is by about how many bytes of JSON the nodes are larger than the stored ones.
func (t *Table) Growth() int { return t.bytes - t.cache.stored.counts.bytes }

// put stores a node that nothing else refers to yet.
func (t *Table) put(node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	if !t.Modified() {
		t.next = t.cache.copyOf(t.stored)
		t.detach()
	}
	t.edits++
	old := t.next[node.ID]
	if old == t.stored[node.ID] {
		t.changed = append(t.changed, node.ID)
		// From here on, appending cannot reach the stored version's array.
		node.Children = slices.Clip(node.Children)
	}
	t.charge(old, node, len(t.next))
	if node.Phase.Finished() {
		if old == nil || !old.Phase.Finished() {
			t.ended[node.ID] = true
		}
		if node.Message == "" {
			node.Message = node.Note
		}
	}
	if old != nil {
		t.count(old, -1)
	}
	t.count(node, 1)
	t.next[node.ID] = node
	return node
}

// Update replaces a node by an edited copy, unless the edit changes nothing.
func (t *Table) Update(id string, edit func(*v1alpha1.NodeStatus)) *v1alpha1.NodeStatus {
	old := t.next[id]
	next := *old
	edit(&next)
	if next.Phase == old.Phase && reflect.DeepEqual(old, &next) {
		return old
	}
	return t.put(&next)
}

// Create adds a node below its parents in the graph of execution.
func (t *Table) Create(node *v1alpha1.NodeStatus, parents []string) *v1alpha1.NodeStatus {
	node.StartedAt = metav1.NewTime(t.now)
	node.EstimatedDuration = t.Estimates[strings.TrimPrefix(node.Name, t.workflow)]
	if node.DisplayName == "" {
		node.DisplayName = displayName(node, t.next[node.BoundaryID])
	}
	if isWork(node) {
		node.Progress = progressNone
	}
	if placeholder := t.next[node.ID]; placeholder != nil {
		node.Children = slices.Clip(placeholder.Children)
		return t.put(node)
	}
	t.parents[node.ID] = parents
	for _, id := range parents {
		parent := t.next[id]
		if t.cache.stored.dangling[edge{id, node.ID}] {
			continue
		}
		if parent == t.stored[id] {
			parent = t.put(new(*parent))
		}
		parent.Children = append(parent.Children, node.ID)
		t.bytes += edgeBytes(parent)
	}
	return t.put(node)
}

func displayName(node, boundary *v1alpha1.NodeStatus) string {
	if boundary == nil {
		return node.Name
	}
	name := strings.TrimPrefix(node.Name, boundary.Name)
	if _, step, found := strings.Cut(name, "]."); found && name[0] == '[' {
		return step
	}
	return strings.TrimPrefix(name, ".")
}

// SetMessage changes a node's message.
func (t *Table) SetMessage(node *v1alpha1.NodeStatus, message string) *v1alpha1.NodeStatus {
	if node.Message == message {
		return node
	}
	return t.Update(node.ID, func(n *v1alpha1.NodeStatus) { n.Message = message })
}

// SetProgress changes the progress of a node that sums up others.
func (t *Table) SetProgress(id string, value Progress) *v1alpha1.NodeStatus {
	node, text := t.next[id], value.Text()
	if node.Progress == text {
		return node
	}
	return t.Update(id, func(n *v1alpha1.NodeStatus) { n.Progress = text })
}

// Finish ends a node.
func (t *Table) Finish(id string, phase v1alpha1.NodePhase, cause Cause) *v1alpha1.NodeStatus {
	return t.Update(id, func(n *v1alpha1.NodeStatus) { t.MarkFinished(n, phase, cause) })
}

// MarkFinished ends a node that is being created or updated.
func (t *Table) MarkFinished(node *v1alpha1.NodeStatus, phase v1alpha1.NodePhase, cause Cause) {
	node.Phase = phase
	cause.Mark(node)
	node.SynchronizationStatus, node.TaskResultSynced, node.Daemoned, node.RestartingPodUID = nil, nil, nil, ""
	node.FinishedAt = metav1.NewTime(t.now)
	if isWork(node) {
		node.Progress = ProgressOf(node).Text()
	}
}
