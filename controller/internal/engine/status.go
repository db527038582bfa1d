package engine

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
)

// maxLeftoverMessage bounds what each unfinished node is told, since there may be very many.
const maxLeftoverMessage = 256

// complete ends a workflow, and the nodes that it leaves unfinished.
func complete(s *pass.State, phase v1alpha1.WorkflowPhase, message string) {
	leftover := v1alpha1.NodePhase(phase)
	if phase == v1alpha1.WorkflowSucceeded {
		leftover = v1alpha1.NodeOmitted
	}
	var usage v1alpha1.ResourcesDuration
	cause := nodes.Saying(fmt.Sprintf("%.*s", maxLeftoverMessage, message))
	for node := range s.Nodes.All() {
		if !node.Phase.Finished() {
			s.Nodes.Finish(node.ID, leftover, cause)
		}
		if node.Type == v1alpha1.NodeTypePod {
			usage = nodes.AddUsage(usage, node.ResourcesDuration)
		}
	}
	s.SetPhase(phase, message)
	status := &s.Next.Status
	status.FinishedAt, status.Progress, status.ResourcesDuration = metav1.NewTime(s.Now), progressOf(s.Nodes, 0), usage
	status.Synchronization, status.TaskResultsCompletionStatus = nil, nil
	if s.Nodes.Len() > 0 {
		s.SetCondition(v1alpha1.ConditionPodRunning, false, "")
	}
	s.Warn(v1alpha1.ConditionDeadlock, "")
	s.SetCondition(v1alpha1.ConditionCompleted, true, "")
}

func progressOf(table *nodes.Table, toCome int64) v1alpha1.Progress {
	return v1alpha1.Progress(fmt.Sprintf("%d/%d", table.Progress().Done, table.Progress().Total+toCome))
}

// waitingStepsMessage shows the steps' waits in `kubectl get`. It follows from the nodes alone, so it costs no write
// and never goes stale.
func waitingStepsMessage(table *nodes.Table) string {
	first, locks, steps := "", 0, int64(0)
	for name, waiters := range table.Awaited() {
		if locks, steps = locks+1, steps+waiters; first == "" || name < first {
			first = name
		}
	}
	switch {
	case steps == 0:
		return ""
	case steps == 1:
		return "A step is waiting for " + first + " lock."
	case locks == 1:
		return "Steps are waiting for " + first + " lock."
	}
	return "Steps are waiting for " + first + " lock, and for others."
}
