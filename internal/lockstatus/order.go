package lockstatus

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockspec"
)

// maxOrderedSteps bounds how many of a workflow's waiting steps have their order recorded. The list moves along
// with the queue, so the steps that are served next are always in it.
const maxOrderedSteps = 200

// sequenceOf returns what orders a workflow among those created in the same second: its resource version when it
// first queued. Until [Write] has recorded that, it is the present version.
func sequenceOf(wf *v1alpha1.Workflow) (sequence uint64, recorded bool) {
	if text := wf.Annotations[lockspec.AnnotationState]; text != "" {
		var stored struct {
			Sequence uint64 `json:"sequence,string"`
		}
		if json.Unmarshal([]byte(text), &stored) == nil && stored.Sequence > 0 {
			return stored.Sequence, true
		}
	}
	if version, err := strconv.ParseUint(wf.ResourceVersion, 10, 64); err == nil {
		sequence = version
	}
	return sequence, false
}

// sequenceToRecord is zero for a workflow that has never queued. Once recorded, it stays until the workflow ends,
// so that one which leaves its queue for a while, as a suspended one does, comes back to the same position.
func sequenceToRecord(wf *v1alpha1.Workflow, usesLocks bool) uint64 {
	sequence, recorded := sequenceOf(wf)
	if phase := wf.Status.Phase; phase.Completed() || !recorded && !usesLocks && phase != v1alpha1.WorkflowPending {
		return 0
	}
	return sequence
}

// ByArrival orders states for restoring, as their workflows first queued.
func ByArrival(a, b State) int { return cmp.Compare(a.Workflow.Sequence, b.Workflow.Sequence) }

// stepOrder is what the status shows of when a step began to wait.
type stepOrder struct {
	second int64
	name   string
}

func stepOrderOf(wf *v1alpha1.Workflow, id string) stepOrder {
	order := stepOrder{second: wf.CreationTimestamp.Unix()}
	if node := wf.Status.Nodes[id]; node != nil {
		order.name = node.Name
		if !node.StartedAt.IsZero() {
			order.second = node.StartedAt.Unix()
		}
	}
	return order
}

// compare puts shorter names first, so that a loop's item 9 comes before its item 10.
func (a stepOrder) compare(b stepOrder) int {
	return cmp.Or(cmp.Compare(a.second, b.second), len(a.name)-len(b.name), cmp.Compare(a.name, b.name))
}

// orderToRecord lists the first waiters, unless the status shows their order by itself.
func orderToRecord(wf *v1alpha1.Workflow, waiting []lock.Request) []string {
	var previous stepOrder
	for i, request := range waiting {
		order := stepOrderOf(wf, request.Node)
		if i > 0 && order.compare(previous) < 0 {
			ids := make([]string, min(len(waiting), maxOrderedSteps))
			for j := range ids {
				ids[j] = shortID(wf, waiting[j].Node)
			}
			return ids
		}
		previous = order
	}
	return nil
}

// sortByArrival puts the recorded requests first, and the rest in the order that the status shows.
func sortByArrival(wf *v1alpha1.Workflow, requests []lock.Request, recorded []string) {
	// Recorded requests get negative ranks, and so come before the others, which have none.
	ranks := make(map[string]int, len(recorded))
	for i, id := range recorded {
		ranks[fullID(wf, id)] = i - len(recorded)
	}
	slices.SortStableFunc(requests, func(a, b lock.Request) int {
		return cmp.Or(ranks[a.Node]-ranks[b.Node], stepOrderOf(wf, a.Node).compare(stepOrderOf(wf, b.Node)))
	})
}
