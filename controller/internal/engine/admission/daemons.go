package admission

import (
	"slices"

	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/internal/lock"
)

// nestInDaemons puts each request inside the holdings of the daemons that cannot end before it has run: those of
// the templates around it. The ledger then knows a wait for a daemon's slot to be a deadlock, and keeps no slot from
// a step that a daemon waits for.
func nestInDaemons(table *nodes.Table, requests []lock.Request) {
	if !table.AnyDaemon() {
		return
	}
	// A request has one parent, so the daemons of a boundary form a chain, each inside the one before.
	chains := map[string][]string{}
	for _, request := range requests {
		if node := table.Get(request.Node); node != nil && nodes.IsDaemoned(node) {
			chains[node.BoundaryID] = append(chains[node.BoundaryID], node.ID)
		}
	}
	for i := range requests {
		request := &requests[i]
		parent := table.Get(request.Parent)
		for node := table.Get(request.Node); node != nil; node = table.Get(node.BoundaryID) {
			if parent != nil && node.BoundaryID == parent.BoundaryID {
				break // This is the parent, or an attempt of it.
			}
			chain := chains[node.BoundaryID]
			if nodes.IsDaemoned(node) {
				chain = chain[:max(slices.Index(chain, node.ID), 0)]
			}
			if len(chain) > 0 {
				request.Parent = chain[len(chain)-1]
				break
			}
		}
	}
}
