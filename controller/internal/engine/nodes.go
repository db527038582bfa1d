package engine

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

// address is the name and ID of a node that may not exist yet.
type address struct {
	name string
	id   string
}

func (p *pass) addressOf(name string) address {
	return address{name: name, id: v1alpha1.NodeID(p.wf.Name, name)}
}

// at returns the node at an address, or nil.
//
// IDs are 32-bit hashes, so two names share one in about 1% of workflows of 10,000 steps. The later node then
// moves to a marked name, where it would otherwise be taken for the earlier one and never run.
func (p *pass) at(a *address) *v1alpha1.NodeStatus {
	for {
		node := p.wf.Status.Nodes[a.id]
		switch {
		case node == nil:
			return nil
		case node.Name != a.name:
			*a = p.addressOf(a.name + "~")
		case node.Type == v1alpha1.NodeTypeSkipped && !node.Phase.Finished():
			// `argo resubmit --memoized` leaves such a node for a step that is to be decided again.
			return nil
		default:
			return node
		}
	}
}

func (p *pass) named(name string) *v1alpha1.NodeStatus {
	a := p.addressOf(name)
	return p.at(&a)
}

func (p *pass) node(id string) *v1alpha1.NodeStatus { return p.wf.Status.Nodes[id] }

// put stores a node that nothing else refers to yet.
func (p *pass) put(node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	if len(p.touched) == 0 {
		if p.wf.Status.Nodes = maps.Clone(p.wf.Status.Nodes); p.wf.Status.Nodes == nil {
			p.wf.Status.Nodes = v1alpha1.Nodes{}
		}
	}
	old := p.node(node.ID)
	if old == p.Workflow.Status.Nodes[node.ID] {
		p.touched = append(p.touched, node.ID)
		// From here on, appending cannot reach the snapshot's array.
		node.Children = slices.Clip(node.Children)
	}
	if old != nil {
		p.census.count(old, -1)
	}
	p.census.count(node, 1)
	if node.Phase.Finished() && (old == nil || !old.Phase.Finished()) {
		p.ended[node.ID] = true
	}
	p.wf.Status.Nodes[node.ID] = node
	return node
}

// update replaces a node by an edited copy, unless the edit changes nothing.
func (p *pass) update(id string, edit func(*v1alpha1.NodeStatus)) *v1alpha1.NodeStatus {
	old := p.node(id)
	next := *old
	edit(&next)
	if next.Phase == old.Phase && reflect.DeepEqual(old, &next) {
		return old
	}
	return p.put(&next)
}

// create adds a node below its parents in the graph of execution.
func (p *pass) create(node *v1alpha1.NodeStatus, parents []string) *v1alpha1.NodeStatus {
	node.StartedAt = metav1.NewTime(p.Now)
	if node.DisplayName == "" {
		node.DisplayName = p.displayName(node)
	}
	if isWork(node) {
		node.Progress = progressNone
	}
	p.growth.add(node)
	if placeholder := p.node(node.ID); placeholder != nil {
		node.Children = slices.Clip(placeholder.Children)
		return p.put(node)
	}
	for _, id := range parents {
		parent := *p.node(id)
		if p.Memory.dangling[node.ID] && slices.Contains(parent.Children, node.ID) {
			continue
		}
		stored := p.put(&parent)
		stored.Children = append(stored.Children, node.ID)
	}
	return p.put(node)
}

func (p *pass) displayName(node *v1alpha1.NodeStatus) string {
	boundary := p.node(node.BoundaryID)
	if boundary == nil {
		return node.Name
	}
	name := strings.TrimPrefix(node.Name, boundary.Name)
	if _, step, found := strings.Cut(name, "]."); found && name[0] == '[' {
		return step
	}
	return strings.TrimPrefix(name, ".")
}

func (p *pass) setMessage(node *v1alpha1.NodeStatus, message string) *v1alpha1.NodeStatus {
	if node.Message == message {
		return node
	}
	return p.update(node.ID, func(n *v1alpha1.NodeStatus) { n.Message = message })
}

func (p *pass) finish(id string, phase v1alpha1.NodePhase, message string) *v1alpha1.NodeStatus {
	return p.update(id, func(n *v1alpha1.NodeStatus) { p.markFinished(n, phase, message) })
}

func (p *pass) markFinished(node *v1alpha1.NodeStatus, phase v1alpha1.NodePhase, message string) {
	node.Phase, node.Message = phase, message
	node.SynchronizationStatus, node.TaskResultSynced, node.RestartingPodUID = nil, nil, ""
	node.FinishedAt = metav1.NewTime(p.Now)
	if isWork(node) {
		node.Progress = progressOf(node).text()
	}
}

// outbound appends the nodes from which execution goes on after the given one.
func (p *pass) outbound(ids []string, node *v1alpha1.NodeStatus) []string {
	next := node.OutboundNodes
	switch {
	case node.Type == v1alpha1.NodeTypeTaskGroup:
		next = node.Children
	case node.Type == v1alpha1.NodeTypeRetry && len(node.Children) > 0:
		if last := p.node(node.Children[len(node.Children)-1]); last != nil && last.NodeFlag != nil {
			return append(ids, last.ID)
		}
	}
	if len(next) == 0 {
		return append(ids, node.ID)
	}
	return p.outboundOfAll(ids, next)
}

func (p *pass) outboundOfAll(ids, nodes []string) []string {
	for _, id := range nodes {
		if node := p.node(id); node != nil {
			ids = p.outbound(ids, node)
		}
	}
	return ids
}

// hasRun reports whether a node has finished, other than by being skipped or omitted.
func hasRun(node *v1alpha1.NodeStatus) bool {
	return node.Phase == v1alpha1.NodeSucceeded || node.Phase.Unsuccessful()
}

func isHook(node *v1alpha1.NodeStatus) bool { return node.NodeFlag != nil && node.NodeFlag.Hooked }

func isAttempt(node *v1alpha1.NodeStatus) bool { return node.NodeFlag != nil && node.NodeFlag.Retried }

func isParked(node *v1alpha1.NodeStatus) bool {
	return node.SynchronizationStatus != nil && node.SynchronizationStatus.Waiting != ""
}
