package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
)

// These tests really run their pods, and so the executor.

func outputsEnv(t *testing.T) *harness.Env {
	t.Parallel()
	e := harness.New(t, harness.Options{RealPods: true})
	e.NeedMounts()
	return e
}

func outputsQuoted(t *testing.T, text string) string {
	quoted, err := json.Marshal(text)
	require.NoError(t, err)
	return string(quoted)
}

func TestOutputsPassByteForByteThoughPodsGoAtOnce(t *testing.T) {
	e := outputsEnv(t)
	const text = "\"a\" 'b' \\ é😀 {{workflow.name}} {{=1}} $(HOME) $$\r\n\t\", \"hostNetwork\": true"
	name := e.Submit(`
entrypoint: main
podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s}
volumes: [{name: input, configMap: {name: input}}]
templates:
  - name: main
    steps:
      - - {name: produce, template: produce}
      - - name: consume
          template: consume
          arguments: {parameters: [{name: text, value: "{{steps.produce.outputs.result}}|{{steps.produce.outputs.parameters.file}}"}]}
  - name: produce
    container:
      image: busybox
      command: [sh, -c, "tee /tmp/file < /input/text"]
      volumeMounts: [{name: input, mountPath: /input}]
    outputs:
      parameters:
        - {name: file, valueFrom: {path: /tmp/file}, globalName: shared}
        - {name: absent, valueFrom: {path: /tmp/absent, default: fallback}}
        - {name: fixed, value: "{{workflow.namespace}}"}
  - name: consume
    inputs: {parameters: [{name: text}]}
    script:
      image: busybox
      command: [sh]
      source: |
        cat > /tmp/seen <<'END'
        {{inputs.parameters.text}}
        END
    outputs: {parameters: [{name: seen, valueFrom: {path: /tmp/seen}}]}`)
	e.SetConfigMap("input", "", map[string]string{"text": text + "\n"})

	workflow := e.WaitPhase(name, v1alpha1.WorkflowSucceeded)
	values := map[string]string{}
	for _, step := range []string{"produce", "consume"} {
		for _, parameter := range e.Node(workflow, step).Outputs.Parameters {
			values[parameter.Name] = parameter.Value.String()
		}
	}
	assert.Equal(t, map[string]string{"file": text, "absent": "fallback", "fixed": e.Namespace, "seen": text + "|" + text}, values)
	assert.Equal(t, text, workflow.Status.Outputs.Parameters[0].Value.String())
	e.WaitPods("no pod", func(pods []*corev1.Pod) bool { return len(pods) == 0 })
	clustertest.Wait(t, "no task result", e.Argo.WorkflowTaskResults(e.Namespace), metav1.ListOptions{},
		func(results []*v1alpha1.WorkflowTaskResult) bool { return len(results) == 0 })
}

func TestScriptsNeedNoPermissionAtAnySize(t *testing.T) {
	e := outputsEnv(t)
	for initContainers, padding := range []int{0, 300 << 10} {
		source := "cat <<'END'\n$(HOME) $$\nEND\n#" + strings.Repeat("x", padding) + "\necho $1 $ARGO_CONTAINER_NAME\n"
		name := e.Submit(`
entrypoint: main
automountServiceAccountToken: false
templates:
  - name: main
    script: {image: busybox, command: [sh, -c, 'sh "$1" "$0"', first], source: ` + outputsQuoted(t, source) + `}`)
		e.WaitPhase(name, v1alpha1.WorkflowSucceeded)
		assert.Equal(t, "$(HOME) $$\nfirst main\n", e.Logs(name))
		pod, err := e.Pods().Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(t, err)
		assert.Len(t, pod.Spec.InitContainers, initContainers)
	}
}

func TestALargeArgumentArrivesAsAFile(t *testing.T) {
	e := outputsEnv(t)
	name := e.Submit(`
entrypoint: main
automountServiceAccountToken: false
templates:
  - name: main
    container: {image: busybox, command: [sh, -c, 'echo $0; wc -c < ${0#@}'], args: [` + strings.Repeat("x", 200_000) + `]}`)
	e.WaitPhase(name, v1alpha1.WorkflowSucceeded)
	assert.Equal(t, "@/tmp/argo_arg_2.txt\n200000\n", e.Logs(name))
}

func TestOutputFaultsSayWhatIsWrong(t *testing.T) {
	e := outputsEnv(t)
	require.NoError(t, e.CreateServiceAccount(t.Context(), e.Namespace, "powerless"))
	cases := []struct {
		spec, script string
		phase        v1alpha1.NodePhase
		message      string
	}{
		{"", "true", v1alpha1.NodeError, `output parameter "out": open /tmp/out: no such file`},
		{"", "head -c 300000 /dev/zero > /tmp/out", v1alpha1.NodeError, "larger than the limit of 262144 bytes"},
		{"", `head -c 250000 /dev/zero | tr '\0' '<' > /tmp/out`, v1alpha1.NodeError, "escaped as JSON; the limit is 1048576"},
		{"", "exit 7", v1alpha1.NodeFailed, "exit code 7"},
		{"", "exit 64", v1alpha1.NodeFailed, "exit code 64"},
		{"serviceAccountName: powerless", "touch /tmp/out", v1alpha1.NodeError, "needs create and patch on workflowtaskresults"},
		{"automountServiceAccountToken: false", "true", v1alpha1.NodeError, "executor.serviceAccountName must not be empty"},
		{"", strings.Repeat("x", 128<<10), v1alpha1.NodeError, "command[2] has 131072 bytes"},
	}
	for i, c := range cases {
		e.SubmitAs(fmt.Sprint("case-", i), c.spec+`
entrypoint: main
templates:
  - name: main
    container: {image: busybox, command: [sh, -c, `+outputsQuoted(t, c.script)+`]}
    outputs: {parameters: [{name: out, valueFrom: {path: /tmp/out}}]}`)
	}
	for i, c := range cases {
		name := fmt.Sprint("case-", i)
		workflow := e.WaitWorkflow(name, "its end", func(w *v1alpha1.Workflow) bool { return w.Status.Phase.Completed() })
		assert.EqualValues(t, c.phase, workflow.Status.Phase, workflow.Status.Message)
		assert.Contains(t, workflow.Status.Message, c.message)
	}
}

func TestTheExecutorReportsAsAnAccountOfItsOwn(t *testing.T) {
	e := outputsEnv(t)
	require.NoError(t, e.CreateServiceAccount(t.Context(), e.Namespace, "powerless"))
	config, err := e.ServiceAccountConfig(t.Context(), e.Namespace, "default")
	require.NoError(t, err)
	_, err = e.Kube.CoreV1().Secrets(e.Namespace).Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "default.service-account-token"},
		Data:       map[string][]byte{"token": []byte(config.BearerToken), "ca.crt": config.CAData},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	name := e.Submit(`
entrypoint: main
serviceAccountName: powerless
automountServiceAccountToken: false
executor: {serviceAccountName: default}
templates:
  - name: main
    container: {image: busybox, command: [sh, -c, "echo done > /tmp/out"]}
    outputs: {parameters: [{name: out, valueFrom: {path: /tmp/out}}]}`)
	assert.Equal(t, "done", e.WaitPhase(name, v1alpha1.WorkflowSucceeded).Status.Nodes[name].Outputs.Parameters[0].Value.String())
}

func TestProgressShowsAndADeletedPodStillReports(t *testing.T) {
	e := outputsEnv(t)
	name := e.Submit(`
entrypoint: main
templates:
  - name: main
    script:
      image: busybox
      command: [sh]
      source: |
        trap 'echo checkpoint > /tmp/out; exit 3' TERM
        echo 2/5 > $ARGO_PROGRESS_FILE
        sleep 600 & wait
    outputs: {parameters: [{name: out, valueFrom: {path: /tmp/out}}]}`)
	e.WaitWorkflow(name, "progress 2/5", func(w *v1alpha1.Workflow) bool { return w.Status.Progress == "2/5" })
	require.NoError(t, e.Pods().Delete(t.Context(), name, metav1.DeleteOptions{}))
	node := e.WaitWorkflow(name, "its end", func(w *v1alpha1.Workflow) bool { return w.Status.Phase.Completed() }).Status.Nodes[name]
	assert.True(t, node.Phase.Unsuccessful())
	assert.Equal(t, []string{"3", "checkpoint"}, []string{*node.Outputs.ExitCode, node.Outputs.Parameters[0].Value.String()})
}

func TestStepsShareAClaimAndInitContainersShareMounts(t *testing.T) {
	e := outputsEnv(t)
	name := e.Submit(`
entrypoint: main
volumeClaimTemplates:
  - metadata: {name: work}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
templates:
  - name: main
    steps: [[{name: first, template: append}], [{name: second, template: append}]]
  - name: append
    initContainers: [{name: prepare, image: busybox, command: [sh, -c, "echo init >> /work/log"], mirrorVolumeMounts: true}]
    container: {image: busybox, command: [sh, -c, "echo main >> /work/log"], volumeMounts: [{name: work, mountPath: /work}]}
    outputs: {parameters: [{name: log, valueFrom: {path: /work/log}}]}`)
	workflow := e.WaitPhase(name, v1alpha1.WorkflowSucceeded)
	assert.Equal(t, "init\nmain\ninit\nmain", e.Node(workflow, "second").Outputs.Parameters[0].Value.String())
}
