package differential

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/executor"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/podlife"
)

const (
	// metadataPrefix starts the labels and annotations of pods that are compared.
	metadataPrefix = "example.com/"
	// annotationExitCode and annotationResult say how a pod's command ends, and what it prints.
	annotationExitCode = metadataPrefix + "exit-code"
	annotationResult   = metadataPrefix + "result"
	defaultResult      = "red"

	// volumeName is that of the one volume that is compared.
	volumeName = "keys"

	argoWaitContainer = "wait"
)

type outputFile struct {
	path, text string
	holds      content
}

// outputFiles are what every command leaves behind.
var outputFiles = []outputFile{
	{"/out/word", "green", plain},
	{"/out/number", "2", number},
	{"/out/list", `["red", "x y"]`, list},
	{"/out/text", "a \"b\"\n\\c <d>", anyText},
	{"/out/empty", "", anyText},
	{"/out/object", `{"n": 1, "k": "<v>"}`, anyText},
}

// task is what a pod's executor was asked to do, under either controller.
type task struct {
	// reports is false if the pod has no executor.
	reports       bool
	captureResult bool
	parameters    []v1alpha1.Parameter
	script        string
}

// environmentOf looks a variable up in all of a pod's containers.
func environmentOf(pod *corev1.Pod) func(string) string {
	return func(name string) string {
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			if i := slices.IndexFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == name }); i >= 0 {
				return container.Env[i].Value
			}
		}
		return ""
	}
}

func taskOf(pod *corev1.Pod) (task, error) {
	getenv := environmentOf(pod)
	if text := getenv("ARGO_TEMPLATE"); text != "" {
		var template v1alpha1.Template
		err := json.Unmarshal([]byte(text), &template)
		t := task{reports: true, captureResult: getenv("ARGO_INCLUDE_SCRIPT_OUTPUT") == "true", parameters: template.Outputs.Parameters}
		if template.Script != nil {
			t.script = template.Script.Source
		}
		return t, err
	}
	t := task{script: pod.Annotations["sluice.dev/script"]}
	if getenv("SLUICE_TASK_0") == "" {
		return t, nil
	}
	own, err := executor.TaskFromEnvironment(getenv)
	if err != nil {
		return t, err
	}
	t.reports, t.captureResult = true, own.CaptureResult
	return t, json.Unmarshal(encode(own.Parameters), &t.parameters)
}

// outputs returns what the executor would report, and the first file that it would miss.
func (t task) outputs(result string) (outputs *v1alpha1.Outputs, missing string) {
	if !t.captureResult && len(t.parameters) == 0 {
		return nil, ""
	}
	outputs = &v1alpha1.Outputs{Parameters: t.parameters}
	if t.captureResult {
		outputs.Result = &result
	}
	for i, output := range t.parameters {
		if output.ValueFrom != nil && output.ValueFrom.JSONPath != "" {
			outputs.Parameters[i].Value = anyString(defaultResult)
		}
		if output.ValueFrom == nil || output.ValueFrom.Path == "" {
			continue
		}
		outputs.Parameters[i].Value = output.ValueFrom.Default
		if file := slices.IndexFunc(outputFiles, func(f outputFile) bool { return f.path == output.ValueFrom.Path }); file >= 0 {
			outputs.Parameters[i].Value = anyString(outputFiles[file].text)
		}
		if outputs.Parameters[i].Value == nil {
			return outputs, output.ValueFrom.Path
		}
	}
	return outputs, ""
}

// endPod plays both the kubelet and the executor. The simulated node would not do: it reports what a pod's
// annotations say, and here the outputs must follow from what each controller asked of its executor.
func endPod(ctx context.Context, client *localcluster.Client, pod *corev1.Pod) error {
	asked, err := taskOf(pod)
	if err != nil {
		return fmt.Errorf("pod %s: %w", pod.Name, err)
	}
	result, found := pod.Annotations[annotationResult]
	if !found {
		result = defaultResult
	}
	outputs, missing := asked.outputs(result)
	if asked.reports {
		if !hasArgosExecutor(pod) {
			outputs = cmp.Or(outputs, &v1alpha1.Outputs{})
			outputs.ExitCode = new(strconv.Itoa(int(exitCodeOf(pod))))
		}
		_, err := client.Argo.WorkflowTaskResults(pod.Namespace).Create(ctx, &v1alpha1.WorkflowTaskResult{
			ObjectMeta: metav1.ObjectMeta{
				Name: pod.Annotations[v1alpha1.AnnotationNodeID], OwnerReferences: pod.OwnerReferences,
				Labels: map[string]string{v1alpha1.LabelWorkflow: pod.Labels[v1alpha1.LabelWorkflow], v1alpha1.LabelReportOutputsCompleted: "true"},
			},
			Outputs: outputs,
		}, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	patch := encode(map[string]corev1.PodStatus{"status": finalStatus(pod, missing)})
	_, err = client.Kube.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func hasArgosExecutor(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == argoWaitContainer })
}

func exitCodeOf(pod *corev1.Pod) int32 {
	code, err := strconv.ParseUint(cmp.Or(pod.Annotations[annotationExitCode], "0"), 10, 8)
	if err != nil {
		return 99 // A tag was left unresolved.
	}
	return int32(code)
}

func finalStatus(pod *corev1.Pod, missingFile string) corev1.PodStatus {
	now := time.Now()
	states := map[string]corev1.ContainerState{}
	if code := exitCodeOf(pod); code != 0 {
		states[v1alpha1.MainContainerName] = podlife.Exited(now, code, "")
	}
	if missingFile != "" {
		message := "open " + missingFile + ": no such file or directory"
		if hasArgosExecutor(pod) {
			states[argoWaitContainer] = podlife.Exited(now, executor.ExitError, message)
		} else if len(states) == 0 {
			states[v1alpha1.MainContainerName] = podlife.Exited(now, executor.ExitError, executor.MessagePrefix+message)
		}
	}
	stateOf := func(name string) corev1.ContainerState {
		if state, failed := states[name]; failed {
			return state
		}
		return podlife.Exited(now, 0, "")
	}
	status := corev1.PodStatus{
		Phase: corev1.PodSucceeded, StartTime: &metav1.Time{Time: now},
		InitContainerStatuses: podlife.Statuses(pod.Spec.InitContainers, stateOf), ContainerStatuses: podlife.Statuses(pod.Spec.Containers, stateOf),
	}
	if len(states) > 0 {
		status.Phase = corev1.PodFailed
	}
	return status
}
