package lockview

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lock"
)

// delay is the steps of a workflow that wait for one reason other than a lock. It describes the earliest.
type delay struct {
	reason Reason
	// step is empty for the workflow itself.
	step, message string
	since         time.Time
	steps         int
}

// delaysOf also counts the steps that run.
func delaysOf(wf *v1alpha1.Workflow, w *Workflow) (delays []delay, running int) {
	var activePods int64
	for _, node := range wf.Status.Nodes {
		// A set's pod speaks for its containers, which are Pending while they await one another.
		if node.Phase.Finished() || awaitedBy(node) != "" || node.Type == v1alpha1.NodeTypeContainer {
			continue
		}
		if node.Type == v1alpha1.NodeTypePod {
			activePods++
		}
		if reason := delayOf(node); reason != "" {
			delays = withDelay(delays, delay{reason: reason, step: cmp.Or(node.DisplayName, node.ID), message: node.Message, since: activeSince(node), steps: 1})
		} else if isLeaf(node) {
			running++
		}
	}
	slices.SortFunc(delays, func(a, b delay) int { return cmp.Or(a.since.Compare(b.since), cmp.Compare(a.reason, b.reason)) })

	switch {
	case w.Phase == "":
		delays = append(delays, delay{reason: ReasonNotStarted})
	case w.suspended && len(w.passedOver) == 0:
		delays = append(delays, delay{reason: ReasonSuspended})
	case w.Message != "" && !w.messageIsAboutLocks():
		delays = slices.Insert(delays, 0, delay{reason: reasonOf(w.Message), message: w.Message})
	}
	if limit := ptr.Deref(wf.ExecSpec().Parallelism, 0); limit > 0 && activePods >= limit && len(w.passedOver) == 0 {
		delays = append(delays, delay{reason: ReasonWorkflowParallelism, message: strconv.FormatInt(limit, 10)})
	}
	return delays, running
}

// messageIsAboutLocks reports whether the workflow's message only repeats a wait that its lock's queue explains better.
func (w *Workflow) messageIsAboutLocks() bool {
	named := func(claim lock.Claim) bool { return strings.Contains(w.Message, string(claim.Lock)) }
	return slices.ContainsFunc(slices.Concat(w.Waiting, w.passedOver), func(request lock.Request) bool {
		return w.suspended || w.Message == lock.MessagePostponed || slices.ContainsFunc(request.Claims, named)
	})
}

// delayOf says why an unfinished node does not run. It is empty if it does, or only holds other nodes.
func delayOf(node *v1alpha1.NodeStatus) Reason {
	switch reason := reasonOf(node.Message); {
	case node.Type == v1alpha1.NodeTypeSuspend && node.Phase == v1alpha1.NodeRunning:
		return ReasonSuspended
	case node.Phase == v1alpha1.NodePending && (isLeaf(node) || node.Message != ""):
		return reason
	case !isLeaf(node) && (reason == ReasonBackoff || reason == ReasonParameter):
		return reason
	default:
		return ""
	}
}

func isLeaf(node *v1alpha1.NodeStatus) bool {
	switch node.Type {
	case v1alpha1.NodeTypeSteps, v1alpha1.NodeTypeStepGroup, v1alpha1.NodeTypeDAG, v1alpha1.NodeTypeTaskGroup, v1alpha1.NodeTypeRetry:
		return false
	default:
		return true
	}
}

func withDelay(delays []delay, next delay) []delay {
	i := slices.IndexFunc(delays, func(d delay) bool { return d.reason == next.reason })
	if i < 0 {
		return append(delays, next)
	}
	steps := delays[i].steps + 1
	if cmp.Or(next.since.Compare(delays[i].since), cmp.Compare(next.step, delays[i].step)) < 0 {
		delays[i] = next
	}
	delays[i].steps = steps
	return delays
}
