package engine_test

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/fault"
	"sluice.dev/sluice/controller/internal/journal"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/controller/internal/podstate"
	"sluice.dev/sluice/internal/artifact"
)

// startedPod is what a pod was made from. Its arguments say how it ends: exit=N, result=TEXT and <output>=TEXT.
type startedPod struct {
	podspec.Request

	at    time.Time
	times int
}

func (p startedPod) args() []string {
	return cmp.Or(p.Template.MainContainer(), &corev1.Container{}).Args
}

// kubelet implements [reconcile.Pods]. A pod changes only when a scenario says so.
type kubelet struct{ *world }

func (k kubelet) Confirmed(_ context.Context, workflow cache.ObjectName, _ *pods.Attempts) ([]pods.Tracked, error) {
	return slices.Collect(maps.Values(k.find(workflow.Name).pods)), nil
}

func (k kubelet) Start(ctx context.Context, requests []podspec.Request, build pods.Builder, attempts *pods.Attempts) (pods.Remainder, error) {
	for _, request := range requests {
		r, id := k.find(request.Workflow.Name), request.Node.ID
		pod, err := build(ctx, request)
		if err = cmp.Or(err, r.refusals[id]); err == nil {
			r.create(request, pod)
		}
		require.NoError(k.t, attempts.Record(id, err, nil))
	}
	return pods.Remainder{}, nil
}

func (r *run) create(request podspec.Request, pod *corev1.Pod) {
	id := request.Node.ID
	require.Nil(r.t, r.pods[id].Pod.Pod, "node %s has a pod already", request.Node.Name)
	times := r.started[id].times + 1
	r.created = append(r.created, id)
	if pod.Annotations[journal.Annotation] != "" {
		r.journaled++
	}
	pod.UID, pod.Status.Phase = types.UID(id+strconv.Itoa(times)), corev1.PodPending
	pod.CreationTimestamp = metav1.NewTime(r.now)
	r.started[id], r.moved = startedPod{request, r.now, times}, true
	r.pods[id] = pods.Tracked{Pod: podstate.Pod{Pod: pod}, Workflow: r.key, Owner: r.wf.UID, Node: id}
}

func (k kubelet) Stop(_ context.Context, ending []pods.Tracked) (time.Time, error) {
	for _, pod := range ending {
		k.find(pod.Workflow.Name).stopping[pod.Node] = true
	}
	return time.Time{}, nil
}

func (k kubelet) Release(pod pods.Tracked, _ pods.Collection) { k.Discard(pod) }

func (k kubelet) Discard(pod pods.Tracked) {
	r := k.find(pod.Workflow.Name)
	delete(r.pods, pod.Node)
	delete(r.stopping, pod.Node)
}

func (k kubelet) Shelve(pod pods.Tracked) {
	r := k.find(pod.Workflow.Name)
	r.shelved[pod.Node] = pod
	delete(r.pods, pod.Node)
}

func (k kubelet) Unshelve(workflow cache.ObjectName) []pods.Tracked {
	r := k.find(workflow.Name)
	defer clear(r.shelved)
	maps.Copy(r.pods, r.shelved)
	return slices.Collect(maps.Values(r.shelved))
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
	require.NotNil(r.t, pod.Pod.Pod, "node %s has no pod", id)
	outcome := pairs(request.args())
	maps.Copy(outcome, overrides)
	if r.stopping[id] {
		outcome["exit"] = "143"
	}
	code, _ := strconv.Atoi(outcome["exit"])
	pod.Pod.Pod = pod.DeepCopy()
	pod.Spec.NodeName = cmp.Or(outcome["host"], "host")
	end := &corev1.ContainerStateTerminated{ExitCode: int32(code), StartedAt: metav1.NewTime(request.at), FinishedAt: metav1.NewTime(r.now)}
	pod.Status = corev1.PodStatus{
		Phase:             corev1.PodSucceeded,
		ContainerStatuses: []corev1.ContainerStatus{{Name: v1alpha1.MainContainerName, State: corev1.ContainerState{Terminated: end}}},
	}
	if code != 0 {
		pod.Status.Phase, end.Reason = corev1.PodFailed, "Error"
	}
	for _, container := range pod.Spec.Containers {
		if container.Name == v1alpha1.MainContainerName || podspec.IsHelper(container.Name) {
			continue
		}
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: container.Name, State: corev1.ContainerState{Terminated: end}})
	}
	// A container that has ended keeps its exit code.
	for i, status := range pod.Status.ContainerStatuses {
		if earlier := r.pods[id].Termination(status.Name); earlier != nil {
			pod.Status.ContainerStatuses[i].State.Terminated = earlier
		}
	}
	r.pods[id] = pod
	r.report(id, outcome)
}

// runContainers makes a pod run at the address ip. Each container is ready, unless its state is given as "unready"
// or as an exit code.
func (r *run) runContainers(id string, states map[string]string) {
	pod := r.pods[id]
	require.NotNil(r.t, pod.Pod.Pod, "node %s has no pod", id)
	pod.Pod.Pod = pod.DeepCopy()
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, PodIP: cmp.Or(states["ip"], "10.0.0.1")}
	for _, container := range pod.Spec.Containers {
		status := corev1.ContainerStatus{Name: container.Name, Ready: states[container.Name] == ""}
		if code, err := strconv.Atoi(states[container.Name]); err != nil {
			status.State.Running = &corev1.ContainerStateRunning{}
		} else {
			status.State.Terminated = &corev1.ContainerStateTerminated{
				ExitCode: int32(code), Reason: "Error", StartedAt: metav1.NewTime(r.started[id].at), FinishedAt: metav1.NewTime(r.now),
			}
		}
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, status)
	}
	r.pods[id] = pod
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
	declared, err := artifact.DecodeList(request.Template.Outputs.Artifacts)
	require.NoError(r.t, err)
	archive, err := artifact.Decode[artifact.Location](request.Template.ArchiveLocation)
	require.NoError(r.t, err)
	for _, output := range declared {
		if outcome[output.Name] != "absent" {
			output, err = output.Placed(archive)
			require.NoError(r.t, err)
			outputs.Artifacts = append(outputs.Artifacts, artifact.Encode(&output))
		}
	}
	r.reports[id] = &v1alpha1.WorkflowTaskResult{Outputs: outputs}
}

// changePod does to a node's pod what the cluster would.
func (r *run) changePod(command, id string, args map[string]string, input string) {
	_, final := args["final"]
	_, reported := args["reported"]
	switch pod := r.pods[id]; command {
	case "end":
		r.end(id, args)
	case "run":
		r.runContainers(id, args)
	case "pod":
		pod.Pod.Pod = pod.DeepCopy()
		r.decode(input, pod.Pod.Pod)
		r.pods[id] = pod
	case "lose":
		pod.Gone = true
		if r.pods[id] = pod; reported {
			r.report(id, args)
		}
	case "refuse":
		if r.refusals[id] = (fault.Refusal{Message: args["message"], Final: final}); args["message"] == "" {
			delete(r.refusals, id)
		}
	}
}
