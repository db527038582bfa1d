package body

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/controller/internal/podstate"
)

// vanished stands for a pod that went without having been seen.
var vanished = podstate.Pod{Pod: &corev1.Pod{}, Gone: true}

// currentPod returns the pod of an unfinished node, and false if it has none or that belongs to an earlier try
// under the same name.
func currentPod(s *pass.State, node *v1alpha1.NodeStatus) (podstate.Pod, bool) {
	pod, exists := s.Pods[node.ID]
	if !exists || node.Phase != v1alpha1.NodePending {
		return pod, exists
	}
	restarted := node.RestartingPodUID != "" && node.RestartingPodUID == string(pod.UID)
	beforeRetry := pod.Labels[v1alpha1.LabelCompleted] == "true"
	return pod, !restarted && !beforeRetry
}

// observer brings pod nodes up to date with their pods.
type observer struct{ *pass.State }

func (o observer) observeAll() (notYet error) {
	var ids []string
	for id := range o.Pods {
		if node := o.Nodes.Get(id); node != nil && node.Type == v1alpha1.NodeTypePod && !node.Phase.Finished() {
			ids = append(ids, id)
		}
	}
	// The order decides which of two writers of a global output wins.
	slices.Sort(ids)
	for _, id := range ids {
		o.observe(o.Nodes.Get(id))
	}
	for _, id := range o.Nodes.Unsynced() {
		complete := o.addLateReport
		if o.Nodes.Get(id).PodIP != "" {
			complete = o.completeDaemon
		}
		if !complete(o.Nodes.Get(id)) {
			notYet = pass.NotYet("Waiting to read the outputs of a finished step")
		}
	}
	podless := slices.DeleteFunc(o.Nodes.RunningPods(), func(id string) bool { return o.Pods[id].Pod != nil })
	slices.Sort(podless)
	for _, id := range podless {
		// Argo gives the type Pod to a retry node that waited for a lock.
		if node := o.Nodes.Get(id); len(o.Nodes.Attempts(node)) == 0 {
			o.observeEnd(node, setOf(o.State, node).describe(vanished))
		}
	}
	return notYet
}

func (o observer) observe(node *v1alpha1.NodeStatus) {
	pod, current := currentPod(o.State, node)
	if !current {
		return
	}
	stopping, set := nodes.IsStopping(node), setOf(o.State, node)
	switch pod = set.describe(pod); {
	case !pod.Ended() || stopping && !pod.Stopped():
		o.observeLive(node, pod)
		set.observe(pod)
		set.stopOnFailure(pod)
	// The kubelet may drop the statuses of an evicted pod, so a node that was seen running has run.
	case pod.TurnedAway() && !stopping && node.Phase != v1alpha1.NodeRunning && node.FailedPodRestarts < o.Settings.MaxPodRestarts:
		o.Nodes.Update(node.ID, func(n *v1alpha1.NodeStatus) {
			n.FailedPodRestarts++
			n.RestartingPodUID = string(pod.UID)
			n.Message = fmt.Sprintf("Pod auto-restarting due to %s: %s", pod.Status.Reason, pod.Status.Message)
		})
	default:
		o.observeEnd(node, pod)
	}
}

func (o observer) observeLive(node *v1alpha1.NodeStatus, pod podstate.Pod) {
	phase, message := node.Phase, ""
	switch running := pod.Status.Phase == corev1.PodRunning; {
	case phase != v1alpha1.NodePending:
	case !running:
		message = pod.PendingReason()
	case pod.IsDaemon():
		message = unreadyMessage(pod)
	default:
		phase = v1alpha1.NodeRunning
	}
	if nodes.IsStopping(node) {
		message = node.Message
	}
	host, progress := pod.Spec.NodeName, reportedProgress(node, pod, o.Sources.WatchedResult(node.ID))
	// Most pods are as the last pass saw them, and this is far cheaper than the copy that Update compares.
	if phase != node.Phase || message != node.Message || host != node.HostNodeName || progress != node.Progress || node.RestartingPodUID != "" {
		o.Nodes.Update(node.ID, func(n *v1alpha1.NodeStatus) {
			n.Phase, n.Message, n.HostNodeName, n.Progress, n.RestartingPodUID = phase, message, host, progress, ""
		})
	}
}

func (o observer) observeEnd(node *v1alpha1.NodeStatus, pod podstate.Pod) {
	report, known := o.finalReport(node.ID, pod)
	// The log of a step that was killed before it could report is still being saved.
	if !known || report == nil && pod.Uploads() {
		o.Nodes.Update(node.ID, func(n *v1alpha1.NodeStatus) {
			n.Phase = v1alpha1.NodeRunning
			markDown(n)
		})
		return
	}
	phase, message := pod.Outcome(report)
	if phase == v1alpha1.NodeSucceeded && (pod.IsDaemon() || node.Daemoned != nil) {
		phase, message = v1alpha1.NodeFailed, messageDaemonExited
	}
	cause := nodes.Saying(message)
	if nodes.IsStopping(node) {
		phase, cause = stoppedPhase(node), nodes.CauseOf(node)
		// A refusal to stop the pod is over now.
		cause.Message = strings.TrimSuffix(cause.Message, "; "+node.Note)
	}
	node = o.Nodes.Update(node.ID, func(n *v1alpha1.NodeStatus) {
		n.Progress = reportedProgress(n, pod, report)
		o.Nodes.MarkFinished(n, phase, cause)
		n.Outputs, n.ResourcesDuration = outputsOf(pod, report), pod.Usage()
		n.HostNodeName = cmp.Or(pod.Spec.NodeName, n.HostNodeName)
		// The host's clock is not ours, and has whole seconds.
		if end := pod.FinishedAt(); end.After(n.StartedAt.Time) {
			n.FinishedAt = metav1.NewTime(end)
		} else if !end.IsZero() {
			n.FinishedAt = n.StartedAt
		}
	})
	set := setOf(o.State, node)
	if set.observe(pod); pod.Gone && cause.Reason == "" {
		cause.Message = "container deleted"
	}
	set.close(cause.Message)
	o.record(node)
}

// record adds to the workflow what a finished node has used and exported.
func (o observer) record(node *v1alpha1.NodeStatus) {
	status := &o.Next.Status
	status.ResourcesDuration = nodes.AddUsage(maps.Clone(status.ResourcesDuration), node.ResourcesDuration)
	o.Export(node.Outputs)
}

// finalReport returns the last word of an ended pod's executor, which may be nil, and whether that is known yet.
func (o observer) finalReport(id string, pod podstate.Pod) (*v1alpha1.WorkflowTaskResult, bool) {
	report := o.Sources.WatchedResult(id)
	if report != nil && report.Labels[v1alpha1.LabelReportOutputsCompleted] != "false" {
		return report, true
	}
	if pod.Pod != vanished.Pod && !pod.Reports() {
		return nil, true
	}
	// The report was written before the pod ended, but its watch may lag behind the pod's.
	report, err := o.Sources.Result(id)
	return report, err == nil
}

// addLateReport completes a node that Argo finished before it had read the outputs, and reports whether it could.
func (o observer) addLateReport(node *v1alpha1.NodeStatus) bool {
	report, known := o.finalReport(node.ID, vanished)
	if !known {
		return false
	}
	node = o.Nodes.Update(node.ID, func(n *v1alpha1.NodeStatus) {
		n.TaskResultSynced = nil
		if report != nil && report.Outputs != nil {
			outputs := *report.Outputs
			if n.Outputs != nil {
				outputs.ExitCode = n.Outputs.ExitCode
			}
			n.Outputs = &outputs
		}
	})
	o.Export(node.Outputs)
	return true
}

func outputsOf(pod podstate.Pod, report *v1alpha1.WorkflowTaskResult) *v1alpha1.Outputs {
	var outputs v1alpha1.Outputs
	if report != nil && report.Outputs != nil {
		outputs = *report.Outputs
	} else {
		outputs.Artifacts = podspec.SavedByUploader(pod.Termination(podspec.UploaderName))
	}
	if end := pod.Termination(v1alpha1.MainContainerName); end != nil {
		// Where only the executor failed, its report has the command's own code.
		if _, executors := podspec.ExecutorError(end); !executors || outputs.ExitCode == nil {
			outputs.ExitCode = new(strconv.Itoa(int(end.ExitCode)))
		}
	}
	if outputs.ExitCode == nil && outputs.Result == nil && len(outputs.Parameters)+len(outputs.Artifacts) == 0 {
		return nil
	}
	return &outputs
}

// reportedProgress prefers what the executor reported to what the pod's annotation says.
func reportedProgress(node *v1alpha1.NodeStatus, pod podstate.Pod, report *v1alpha1.WorkflowTaskResult) v1alpha1.Progress {
	if report != nil {
		if value, valid := nodes.ParseProgress(report.Progress); valid {
			return value.Text()
		}
	}
	if value, valid := nodes.ParseProgress(v1alpha1.Progress(pod.Annotations[v1alpha1.AnnotationProgress])); valid {
		return value.Text()
	}
	return node.Progress
}
