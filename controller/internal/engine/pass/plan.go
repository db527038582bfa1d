package pass

import (
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/internal/lock"
)

// Plan is the outcome of one pass, as plain data. The reconciler carries it out in this order:
//
//  1. It gives Demand to the ledger. If that changes a standing, it drops the plan and runs the engine again
//     on the same workflow.
//  2. It stores Workflow, in one write. The routine plan of a large workflow may be stored by its pods instead.
//  3. Only then does it create Prerequisites and Start, stop Stop, and pass on the rest.
//
// Each pass works out Demand, Prerequisites, Start and Stop anew, so a crash at any point loses nothing.
type Plan struct {
	// Workflow is the next version. It is the snapshot's own pointer if nothing changed, and otherwise shares
	// all that did not change with it, nodes above all.
	Workflow *v1alpha1.Workflow
	// SpecChanged means that Workflow.Spec differs from the snapshot's.
	SpecChanged bool
	// Deferrable means that nothing waits on this version: no pod starts or stops and the phase stays. Unless a
	// lock moves with it, it may be stored later, together with the next.
	Deferrable bool
	// Routine means that only the nodes differ, and what the status sums up of them, and that the plan calls for
	// nothing but new pods.
	Routine bool
	// NodeBytes is about how large the nodes are as JSON, and Growth how much of that is new.
	NodeBytes, Growth int

	// ActivePods counts the pods' unfinished nodes. Crowded means that parallelism holds back further steps.
	ActivePods int
	Crowded    bool

	Demand lock.Demand
	// Replace lists the waiting requests whose policy displaces others.
	Replace []Replacement

	// Prerequisites must exist before any of Start is created.
	Prerequisites podspec.Prerequisites
	// Start lists pods that should exist and are not among Snapshot.Pods. MoreToStart means that it is not all.
	Start       []podspec.Request
	MoreToStart bool
	// Stop lists the IDs of nodes whose pods must be ended. Their locks stay in Demand until they have stopped.
	Stop []string
	// Restart lists the IDs of nodes whose pod failed before it ran. It is deleted, and then listed in Start again.
	Restart []string
	Agent   AgentPlan

	// Changes lists the nodes that differ from the snapshot's.
	Changes []nodes.Change
	// Save lists the results to memoize.
	Save []CacheSave
	// Metrics are the workflow-defined samples of this version.
	Metrics []MetricSample

	// WakeAt is the next moment at which time alone changes something. It is zero if there is none.
	WakeAt time.Time
	// Yielded means that the pass reached its work limit, and another must follow. That one is given Sweep.
	Yielded bool
	Sweep   Sweep
	// Overrun means that the pass reached its ceiling, and that the plan has nothing but Work.
	Overrun bool
	// Work is how much work the pass did.
	Work int
}

// Dropped returns those of some earlier requests that Demand no longer lists.
func (p *Plan) Dropped(earlier []lock.Request) (dropped []lock.Request) {
	listed := make(map[string]bool, len(p.Demand.Requests))
	for _, request := range p.Demand.Requests {
		listed[request.Node] = true
	}
	for _, request := range earlier {
		if !listed[request.Node] {
			dropped = append(dropped, request)
		}
	}
	return dropped
}

// Replacement is a waiting request that displaces older waiters of its locks, and with Holders their holders too.
type Replacement struct {
	Node    string
	Holders bool
}

// CacheSave is one entry to memoize.
type CacheSave struct {
	Cache   string
	Key     string
	NodeID  string
	Outputs *v1alpha1.Outputs
}

// MetricSample is one use of a workflow-defined metric, with its tags resolved.
type MetricSample struct {
	Metric v1alpha1.Prometheus
	Value  float64
	// RunningSince is set instead of Value for a real-time gauge whose owner still runs.
	RunningSince time.Time
}
