package nodes

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
)

// Cache spares a pass the scan of all nodes, if it opens the version that the last one opened or made. The zero
// value is empty.
type Cache struct {
	stored, next summary
	// changed has the IDs at which those two differ.
	changed []string
	// spare is one of the two that is no longer in use, and kept is the other.
	spare, kept v1alpha1.Nodes
}

// summary is what one scan learns of a version.
type summary struct {
	nodes  v1alpha1.Nodes
	counts Counts
	damage error
	// dangling holds the children that are listed but have no node, as Argo and its CLI may leave them.
	dangling map[edge]bool
}

type edge struct{ parent, child string }

// Same reports whether two versions are one and the same map.
func Same(a, b v1alpha1.Nodes) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer()
}

func (c *Cache) summaryOf(stored v1alpha1.Nodes) summary {
	switch {
	case Same(c.stored.nodes, stored):
	case c.next.nodes != nil && Same(c.next.nodes, stored):
		c.stored, c.next = c.next, summary{}
	default:
		*c = Cache{stored: scan(stored)}
	}
	return c.stored
}

// Recycle takes back the version that the last pass opened or the one that it made, once nothing refers to it any
// more. The next pass then need not copy all nodes to change a few.
func (c *Cache) Recycle(unused v1alpha1.Nodes) {
	switch {
	case unused == nil || c.next.nodes == nil:
	case Same(unused, c.next.nodes):
		c.spare, c.kept, c.next = unused, c.stored.nodes, summary{}
	case Same(unused, c.stored.nodes):
		c.spare, c.kept, c.stored, c.next = unused, c.next.nodes, c.next, summary{}
	}
}

// copyOf returns a map with the same nodes that the caller may change.
func (c *Cache) copyOf(stored v1alpha1.Nodes) v1alpha1.Nodes {
	spare, kept := c.spare, c.kept
	c.spare, c.kept = nil, nil
	switch {
	case stored == nil:
		return v1alpha1.Nodes{}
	case spare == nil || !Same(kept, stored):
		return maps.Clone(stored)
	}
	for _, id := range c.changed {
		if spare[id] = stored[id]; stored[id] == nil {
			delete(spare, id)
		}
	}
	return spare
}

func scan(stored v1alpha1.Nodes) summary {
	s := summary{nodes: stored, damage: findDamage(stored), dangling: map[edge]bool{}}
	s.counts.detach()
	for id, node := range stored {
		s.counts.count(node, 1)
		s.counts.bytes += sizeChange(nil, node)
		for _, child := range node.Children {
			if stored[child] == nil {
				s.dangling[edge{id, child}] = true
			}
		}
	}
	return s
}

// findDamage checks what every walk relies on. Clients can write the status, so it may hold anything.
func findDamage(stored v1alpha1.Nodes) error {
	for id, node := range stored {
		if node.Phase != v1alpha1.NodePending && node.Phase != v1alpha1.NodeRunning && !node.Phase.Finished() {
			return fmt.Errorf("status.nodes[%.100q].phase: %.100q is not a phase", id, node.Phase)
		}
	}
	if id := findCycle(stored, func(n *v1alpha1.NodeStatus) []string { return slices.Concat(n.Children, n.OutboundNodes) }); id != "" {
		return fmt.Errorf("status.nodes[%.100q]: its children and outboundNodes lead back to it", id)
	}
	if id := findCycle(stored, func(n *v1alpha1.NodeStatus) []string { return []string{n.BoundaryID} }); id != "" {
		return fmt.Errorf("status.nodes[%.100q]: its boundaryID leads back to it", id)
	}
	return nil
}

// findCycle returns a node that lies on a cycle of edges, or nothing. It is linear, and keeps its own stack.
func findCycle(stored v1alpha1.Nodes, edges func(*v1alpha1.NodeStatus) []string) string {
	type frame struct {
		id   string
		left []string
	}
	const onPath, done = 1, 2
	states := make(map[string]uint8, len(stored))
	var path []frame
	for start := range stored {
		for path = append(path, frame{left: []string{start}}); len(path) > 0; {
			top := &path[len(path)-1]
			if len(top.left) == 0 {
				states[top.id], path = done, path[:len(path)-1]
				continue
			}
			id := top.left[0]
			top.left = top.left[1:]
			if states[id] == onPath {
				return id
			}
			if node := stored[id]; node != nil && states[id] != done {
				states[id], path = onPath, append(path, frame{id, edges(node)})
			}
		}
	}
	return ""
}
