package podspec

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/ptr"
)

func TestWhenProcessesAreShared(t *testing.T) {
	const (
		secretEnv = "env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]"
		helper    = "initContainers: [{name: helper, restartPolicy: Always, "
	)
	for name, c := range map[string]struct {
		request Request
		want    bool
	}{
		"a plain step":                     {request(t, "", plain), true},
		"alone with its Secret":            {request(t, "", "container: {"+secretEnv+"}"), true},
		"after an init container's Secret": {request(t, "", plain+"initContainers: [{name: prep, "+secretEnv+"}]"), true},
		"beside a helper":                  {request(t, "", plain+helper+"}]"), true},
		"wrapped":                          {request(t, "", withOutput), false},
		"the author says no":               {request(t, "", plain, "{shareProcessNamespace: false}"), false},
		"hostPID":                          {request(t, "", plain, "{hostPID: true}"), false},
		"Windows":                          {request(t, "", plain, "{os: {name: windows}}"), false},
		"beside a Secret in a variable":    {request(t, "", plain+helper+secretEnv+"}]"), false},
		"beside a whole Secret":            {request(t, "", plain+helper+"envFrom: [{secretRef: {name: s}}]}]"), false},
		"beside a mounted Secret": {
			request(t, "volumes: [{name: s, secret: {}}]", plain+helper+"volumeMounts: [{name: s, mountPath: /s}]}]"), false,
		},
	} {
		assert.Equal(t, c.want, ptr.Deref(build(t, c.request, Settings{}).Spec.ShareProcessNamespace, false), name)
	}
}

func TestWindowsRunsPlainStepsAndRefusesTheExecutor(t *testing.T) {
	const (
		terms   = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: ["
		windows = "{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [windows]}]}"
	)
	for _, spec := range []string{
		"nodeSelector: {kubernetes.io/os: windows}", "nodeSelector: {node.kubernetes.io/windows-build: 10.0.20348}", terms + windows + "]}}}",
	} {
		pod := build(t, request(t, spec, plain), Settings{})
		assert.Equal(t, "NUL", variable(&pod.Spec.Containers[0], progressVariable))
		_, err := Build(request(t, spec, withOutput), Settings{})
		assert.ErrorContains(t, err, "runs on Windows and needs the executor for its result, output parameters")
	}
	build(t, request(t, terms+windows+", {matchExpressions: [{key: pool, operator: Exists}]}]}}}", withOutput), Settings{})
}

func TestALargeArgumentBecomesAFile(t *testing.T) {
	r := request(t, "", "container: {command: [tool, -v], args: [small, large]}")
	large := noise(argumentBytes + 1)
	r.Template.Container.Args[1] = large
	pod := build(t, r, Settings{})
	main := pod.Spec.Containers[0]
	assert.Equal(t, []string{"tool", "-v", "small", "@/tmp/argo_arg_2.txt"}, append(main.Command, main.Args...))
	assertYAML(t, "{name: var-run-argo, subPath: arguments/main/tmp/argo_arg_2.txt, mountPath: /tmp/argo_arg_2.txt, readOnly: true}",
		main.VolumeMounts[len(main.VolumeMounts)-1])
	assert.True(t, taskOf(t, pod).Arguments["main/tmp/argo_arg_2.txt"] == large, "the argument changed")
	assert.NotContains(t, pod.Annotations, AnnotationReports)

	r.Template.Container.Args = []string{noise(1 << 20), noise(1 << 20)}
	_, err := Build(r, Settings{})
	assert.Regexp(t, `take \d+ bytes in the pod once compressed; the limit is 1310720`, err)
}

func TestAPausedStepIsWrappedAndNeedsNoToken(t *testing.T) {
	const paused = "container: {command: [echo], env: [{name: ARGO_DEBUG_PAUSE_AFTER, value: 'true'}]}"
	pod := build(t, request(t, "automountServiceAccountToken: false", paused), Settings{})
	require.True(t, isWrapped(&pod.Spec.Containers[0]))
	assert.NotContains(t, pod.Annotations, AnnotationReports)
	assert.Empty(t, build(t, request(t, "", strings.Replace(paused, "true", "false", 1)), Settings{}).Spec.InitContainers)
}
