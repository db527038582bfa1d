package lockstatus

import (
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lock"
)

// HeldAround returns the holdings that a node's pod runs under: the node's own, those of the nodes around
// it and the workflow's. held returns what one node holds, as the ledger's Held does.
func HeldAround(wf *v1alpha1.Workflow, nodeID string, held func(node string) []lock.Claim) []lock.Request {
	var around []lock.Request
	add := func(id string) {
		if claims := held(id); len(claims) > 0 {
			around = append(around, lock.Request{Node: id, Claims: claims})
		}
	}
	add(nodeID)
	for id := range enclosing(wf, wf.Status.Nodes[nodeID]) {
		add(id)
	}
	add("")
	return around
}

// enclosing yields the IDs of the retry, steps and DAG nodes around a node, innermost first.
func enclosing(wf *v1alpha1.Workflow, node *v1alpha1.NodeStatus) iter.Seq[string] {
	return func(yield func(string) bool) {
		// A status edited by hand may hold a loop.
		for steps := len(wf.Status.Nodes); node != nil && steps > 0; steps-- {
			attempt := strings.LastIndexByte(node.Name, '(')
			if attempt > 0 && node.NodeFlag != nil && node.NodeFlag.Retried && !yield(v1alpha1.NodeID(wf.Name, node.Name[:attempt])) {
				return
			}
			if node.BoundaryID == "" || !yield(node.BoundaryID) {
				return
			}
			node = wf.Status.Nodes[node.BoundaryID]
		}
	}
}

// EncodeHeld returns the text by which a pod records the holdings that it runs under, so that they outlive
// a deleted workflow. It is empty for none.
func EncodeHeld(held []lock.Request) string {
	if len(held) == 0 {
		return ""
	}
	byNode := make(map[string]claimList, len(held))
	for _, request := range held {
		byNode[request.Node] = request.Claims
	}
	text, _ := json.Marshal(byNode) // Strings and numbers always encode.
	return string(text)
}

// DecodeHeld is the inverse of [EncodeHeld]. The result is sorted by node.
func DecodeHeld(text string) ([]lock.Request, error) {
	if text == "" {
		return nil, nil
	}
	var byNode map[string]claimList
	if err := json.Unmarshal([]byte(text), &byNode); err != nil {
		return nil, fmt.Errorf("reading a pod's locks: %w", err)
	}
	return sortedRequests(byNode), nil
}
