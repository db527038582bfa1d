package engine_test

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine"
	"sluice.dev/sluice/controller/internal/podspec"
)

// startedPod is what a pod was made from. Its arguments say how it ends: exit=N, result=TEXT and <output>=TEXT.
type startedPod struct {
	podspec.Request

	at    time.Time
	times int
}

func (r *run) start(start engine.PodStart) {
	request, err := start.Request()
	if err != nil {
		r.refusals[start.NodeID] = engine.Refusal{Message: err.Error(), Final: true}
		return
	}
	times := r.started[start.NodeID].times + 1
	r.started[start.NodeID] = startedPod{request, r.now, times}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: r.wf.PodName(request.Node), UID: types.UID(start.NodeID + strconv.Itoa(times))},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{*request.Template.MainContainer()}},
		Status:     corev1.PodStatus{Phase: corev1.PodPending},
	}
	pod.Spec.Containers[0].Name = v1alpha1.MainContainerName
	if podspec.NeedsExecutor(request.Template, request.CaptureResult) {
		pod.Annotations = map[string]string{podspec.AnnotationReports: "true"}
	}
	r.pods[start.NodeID] = engine.Pod{Pod: pod}
}

// drain ends pods, oldest first, until none is left.
func (w *world) drain() {
	for ended := true; ended; {
		ended = false
		for _, r := range w.runs {
			for _, id := range r.order {
				if pod, exists := r.pods[id]; exists && !pod.Stopped() {
					r.end(id, nil)
					w.settle()
					ended = true
				}
			}
		}
	}
}

func (r *run) end(id string, overrides map[string]string) {
	pod, request := r.pods[id], r.started[id]
	require.NotNil(r.t, pod.Pod, "node %s has no pod", id)
	outcome := pairs(pod.Spec.Containers[0].Args)
	maps.Copy(outcome, overrides)
	if slices.Contains(r.plan.Stop, id) {
		outcome["exit"] = "143"
	}
	code, _ := strconv.Atoi(outcome["exit"])
	pod.Pod = pod.DeepCopy()
	pod.Spec.NodeName = cmp.Or(outcome["host"], "host")
	end := &corev1.ContainerStateTerminated{ExitCode: int32(code), StartedAt: metav1.NewTime(request.at), FinishedAt: metav1.NewTime(r.now)}
	pod.Status = corev1.PodStatus{
		Phase:             corev1.PodSucceeded,
		ContainerStatuses: []corev1.ContainerStatus{{Name: v1alpha1.MainContainerName, State: corev1.ContainerState{Terminated: end}}},
	}
	if code != 0 {
		pod.Status.Phase, end.Reason = corev1.PodFailed, "Error"
	}
	r.pods[id] = pod
	r.report(id, outcome)
}

func (r *run) report(id string, outcome map[string]string) {
	request, code := r.started[id], cmp.Or(outcome["exit"], "0")
	outputs := &v1alpha1.Outputs{ExitCode: &code}
	if result := outcome["result"]; request.CaptureResult {
		outputs.Result = &result
	}
	for _, output := range request.Template.Outputs.Parameters {
		value := v1alpha1.AnyString(outcome[output.Name])
		output.Value = &value
		outputs.Parameters = append(outputs.Parameters, output)
	}
	r.reports[id] = &v1alpha1.WorkflowTaskResult{Outputs: outputs}
}

// change does to a node or its pod what the cluster or a client would.
func (r *run) change(command, id string, args map[string]string, input string) {
	_, final := args["final"]
	_, reported := args["reported"]
	switch command {
	case "end":
		r.end(id, args)
	case "pod":
		pod := engine.Pod{Pod: r.pods[id].DeepCopy()}
		r.decode(input, pod.Pod)
		r.pods[id] = pod
	case "lose":
		if r.pods[id] = (engine.Pod{Pod: r.pods[id].Pod, Gone: true}); reported {
			r.report(id, args)
		}
	case "refuse":
		if r.refusals[id] = (engine.Refusal{Message: args["message"], Final: final}); args["message"] == "" {
			delete(r.refusals, id)
		}
	case "resume":
		node := r.detach().Status.Nodes[id]
		node.Phase = v1alpha1.NodeSucceeded
		for name, value := range args {
			node.Outputs = &v1alpha1.Outputs{Parameters: []v1alpha1.Parameter{{Name: name, Value: (*v1alpha1.AnyString)(&value)}}}
		}
	case "retry":
		r.retry()
	}
}

// retry edits a failed workflow like `argo retry`, but leaves the edges to the nodes that it removes.
func (r *run) retry() {
	wf := r.detach()
	wf.Spec.Shutdown, wf.Status.Phase, wf.Status.Message, wf.Status.FinishedAt = "", v1alpha1.WorkflowRunning, "", metav1.Time{}
	wf.Status.Conditions = nil
	for id, node := range wf.Status.Nodes {
		switch {
		case node.Phase == v1alpha1.NodeSucceeded || node.Type == v1alpha1.NodeTypePod && len(node.Children) > 0:
		case node.Type == v1alpha1.NodeTypePod || node.Type == v1alpha1.NodeTypeSkipped:
			delete(wf.Status.Nodes, id)
		default:
			node.Phase, node.Message, node.FinishedAt = v1alpha1.NodeRunning, "", metav1.Time{}
		}
	}
	r.memory = engine.Memory{}
}
