package reconcile

import (
	"maps"
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/journal"
	"sluice.dev/sluice/internal/lock"
)

// maxDraftSamples bounds the metrics that wait for a draft to be stored.
const maxDraftSamples = 20_000

// draft is a version of a large workflow that is acted on before it is stored. Its new pods carry the journal, from
// which it is made again after a restart, an eviction or a client's write.
type draft struct {
	workflow *v1alpha1.Workflow
	journal  journal.Writer
	// journaled means that some pod may have a page.
	journaled bool
	// due means that the next pass must store it.
	due bool

	// changed has the IDs of the nodes that entered a phase, and samples the metrics. Both are reported once stored.
	changed []string
	samples []pass.MetricSample
	// growth is how many bytes the nodes have gained.
	growth int
}

func (d *draft) advance(plan *pass.Plan) {
	if plan.Workflow == d.workflow {
		return
	}
	for _, change := range plan.Changes {
		if change.EnteredPhase() {
			d.changed = append(d.changed, change.After.ID)
		}
	}
	d.workflow, d.samples, d.growth = plan.Workflow, append(d.samples, plan.Metrics...), d.growth+plan.Growth
}

// hasRoomFor keeps what is not stored in proportion to what is.
func (d *draft) hasRoomFor(plan *pass.Plan) bool {
	return !d.due && len(d.samples) < maxDraftSamples && 2*(d.growth+plan.Growth) <= plan.NodeBytes
}

// whole returns the plan that leads from the stored version to that of a plan which follows the draft.
func (d *draft) whole(stored *v1alpha1.Workflow, plan pass.Plan) pass.Plan {
	all := draft{workflow: d.workflow, changed: slices.Clip(d.changed), samples: slices.Clip(d.samples)}
	all.advance(&plan)
	plan.Changes, plan.Metrics = nil, all.samples
	listed := make(map[string]bool, len(all.changed))
	for _, id := range all.changed {
		if !listed[id] {
			listed[id] = true
			plan.Changes = append(plan.Changes, nodes.Change{Before: stored.Status.Nodes[id], After: plan.Workflow.Status.Nodes[id]})
		}
	}
	if d.journaled {
		plan.Workflow = journal.Close(plan.Workflow, d.journal.Number)
	}
	return plan
}

// footprint is all that other workflows can tell of one workflow's locks. A draft never changes it, so the stored
// status always has the right number of slots, whichever of its steps use them by now.
type footprint struct {
	admitted bool
	slots    map[lock.Name]int
	awaited  map[lock.Name]bool
	// held is who has the slots.
	held []lock.Request
}

func footprintOf(plan *pass.Plan, held, waiting []lock.Request) *footprint {
	f := &footprint{admitted: plan.Demand.Admission, slots: map[lock.Name]int{}, awaited: map[lock.Name]bool{}, held: held}
	for _, request := range held {
		for _, claim := range request.Claims {
			f.slots[claim.Lock] += claim.Weight
		}
	}
	for _, request := range waiting {
		for _, claim := range request.Claims {
			f.awaited[claim.Lock] = true
		}
	}
	return f
}

func (f *footprint) equals(other *footprint) bool {
	return f != nil && other != nil && f.admitted && other.admitted && maps.Equal(f.slots, other.slots) && maps.Equal(f.awaited, other.awaited)
}
