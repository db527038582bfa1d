package lockview

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

// Activity is what a step does for a stretch of time.
type Activity string

// The activities.
const (
	// Queued is a wait for a lock, or for admission under parallelism.
	Queued Activity = "queued"
	// Pending is any other wait: for a pod to be created, scheduled and started, or for a resume.
	Pending Activity = "pending"
	Running Activity = "running"
)

// Span is one stretch of a step's life. A zero To means that it goes on.
type Span struct {
	Activity Activity
	From, To time.Time
}

// Track is one row of a timeline. It has at least one span.
type Track struct {
	// Step is empty for the workflow's own wait.
	Step    string
	Phase   v1alpha1.NodePhase
	Message string
	Spans   []Span
}

// Timeline returns the workflow's own wait, and then each step that ran or waited, in the order in which they began.
// Only its pod tells when a step's container started, so without that the step counts as running from its grant.
func Timeline(wf *v1alpha1.Workflow, pods []*corev1.Pod) []Track {
	started := containerStarts(pods)
	var tracks []Track
	for _, node := range wf.Status.Nodes {
		if spans := spansOf(node, waitingSince(wf, node), started[node.ID]); len(spans) > 0 {
			tracks = append(tracks, Track{Step: cmp.Or(node.DisplayName, node.ID), Phase: node.Phase, Message: node.Message, Spans: spans})
		}
	}
	slices.SortFunc(tracks, func(a, b Track) int {
		return cmp.Or(a.Spans[0].From.Compare(b.Spans[0].From), len(a.Step)-len(b.Step), cmp.Compare(a.Step, b.Step))
	})
	own := Span{Activity: Queued, From: wf.CreationTimestamp.Time, To: wf.Status.FinishedAt.Time}
	if root := wf.Status.Nodes[wf.Name]; root != nil {
		own.To = root.StartedAt.Time
	}
	// Times have whole seconds, so one second may be no wait at all.
	if len(wf.Status.Nodes) == 0 || own.To.Sub(own.From) > time.Second {
		tracks = slices.Insert(tracks, 0, Track{Spans: []Span{own}})
	}
	return tracks
}

func containerStarts(pods []*corev1.Pod) map[string]time.Time {
	started := make(map[string]time.Time, len(pods))
	for _, pod := range pods {
		for _, status := range pod.Status.ContainerStatuses {
			switch id, state := pod.Annotations[v1alpha1.AnnotationNodeID], status.State; {
			case status.Name != v1alpha1.MainContainerName:
			case state.Running != nil:
				started[id] = state.Running.StartedAt.Time
			case state.Terminated != nil:
				started[id] = state.Terminated.StartedAt.Time
			}
		}
	}
	return started
}

// waitingSince is a node's start or, for a retry that gave its locks back, the end of the attempt before its last wait.
func waitingSince(wf *v1alpha1.Workflow, node *v1alpha1.NodeStatus) time.Time {
	since := node.StartedAt.Time
	if node.Type != v1alpha1.NodeTypeRetry {
		return since
	}
	for _, id := range node.Children {
		if attempt := wf.Status.Nodes[id]; attempt != nil && attempt.FinishedAt.After(since) &&
			(awaitedBy(node) != "" || attempt.StartedAt.Before(&node.LockAcquiredAt)) {
			since = attempt.FinishedAt.Time
		}
	}
	return since
}

func spansOf(node *v1alpha1.NodeStatus, from, containerStarted time.Time) (spans []Span) {
	var end time.Time
	// A daemon has a finishedAt while it serves.
	if node.Phase.Finished() {
		end = node.FinishedAt.Time
	}
	switch {
	case from.IsZero() || node.Type == v1alpha1.NodeTypeSkipped:
		return nil
	case awaitedBy(node) != "" || node.Reason == v1alpha1.NodeReasonLockNotAcquired:
		return []Span{{Queued, from, end}}
	}
	if granted := activeSince(node); granted.After(from) {
		spans, from = append(spans, Span{Queued, from, granted}), granted
	}
	switch {
	case !isLeaf(node):
		return spans
	case node.Phase == v1alpha1.NodePending || node.Type == v1alpha1.NodeTypeSuspend:
		return append(spans, Span{Pending, from, end})
	case containerStarted.After(from) && (end.IsZero() || !containerStarted.After(end)):
		spans, from = append(spans, Span{Pending, from, containerStarted}), containerStarted
	}
	return append(spans, Span{Running, from, end})
}
