package lockstatus

import (
	"encoding/json"
	"fmt"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lock"
)

// AnnotationHolds is where a pod has the result of [EncodeHeld].
const AnnotationHolds = "sluice.dev/holds"

// HeldAround returns the holdings that a node's pod runs under: the node's own, those of the nodes around
// it and the workflow's. held returns what one node holds, as the ledger's Held does.
func HeldAround(wf *v1alpha1.Workflow, nodeID string, held func(node string) []lock.Claim) []lock.Request {
	var around []lock.Request
	added := map[string]bool{"": true} // The workflow's own come last.
	add := func(id string) {
		if claims := held(id); len(claims) > 0 && !added[id] {
			added[id] = true
			around = append(around, lock.Request{Node: id, Claims: claims})
		}
	}
	add(nodeID)
	// A status edited by hand may hold a loop.
	for id, seen := nodeID, map[string]bool{}; id != "" && !seen[id]; {
		seen[id] = true
		retry, boundary := parentsOf(wf, id)
		add(retry)
		add(boundary)
		id = boundary
	}
	delete(added, "")
	add("")
	return around
}

// parentsOf returns the retry node of which a node is an attempt, and the steps or DAG node around it. Either
// may be empty.
func parentsOf(wf *v1alpha1.Workflow, id string) (retry, boundary string) {
	node := wf.Status.Nodes[id]
	if node == nil {
		return "", ""
	}
	if attempt := strings.LastIndexByte(node.Name, '('); attempt > 0 && node.NodeFlag != nil && node.NodeFlag.Retried {
		retry = v1alpha1.NodeID(wf.Name, node.Name[:attempt])
	}
	return retry, node.BoundaryID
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
