// Package journal lets a large workflow start pods ahead of its stored status.
//
// Every write of a status carries all nodes, so one write for each step would make a workflow's cost grow with the
// square of its size. Instead, each new pod carries a page with the nodes that it rests on and that are not stored
// yet. A pod also tells its own outcome and locks, and its finalizer keeps it until the status has them. So the
// stored status and the pods together hold all that was acted on, and [Replay] joins them again.
package journal

import (
	"maps"
	"strconv"

	"sluice.dev/sluice/api/v1alpha1"
)

// Annotation holds a page on a pod. On a workflow it is the number of the first journal that its status lacks.
// Its prefix is not that of the settings, among which an earlier release refuses any that it does not know.
const Annotation = "status.sluice.dev/journal"

// Number tells the pages since one stored version from those that an earlier write has taken in.
type Number uint64

type page struct {
	Journal Number  `json:"journal"`
	Entries []entry `json:"nodes,omitempty"`
}

type entry struct {
	// Node lacks its children, which name it as their parent instead.
	Node    *v1alpha1.NodeStatus `json:"node"`
	Parents []string             `json:"parents,omitempty"`
}

// Open returns the number of the journal that follows a stored version.
func Open(wf *v1alpha1.Workflow) Number {
	number, _ := strconv.ParseUint(wf.Annotations[Annotation], 10, 32) // Most workflows never have one.
	return Number(number)
}

// Close returns a copy of a version which says that it has taken in a journal.
func Close(wf *v1alpha1.Workflow, number Number) *v1alpha1.Workflow {
	next := *wf
	next.Annotations = make(map[string]string, len(wf.Annotations)+1)
	maps.Copy(next.Annotations, wf.Annotations)
	next.Annotations[Annotation] = strconv.FormatUint(uint64(number)+1, 10)
	return &next
}
