package e2e

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/limits"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
)

// badInputSpec is a workflow whose entrypoint has the given body, and may call the template "pod".
func badInputSpec(body string) string {
	return `{entrypoint: main, templates: [{name: main, ` + body + `}, {name: pod, container: {image: busybox, command: ["true"]}}]}`
}

var badInputHealthy = badInputSpec(`steps: [[{name: a, template: pod}]]`)

func TestAWorkflowPastALimitFailsAlone(t *testing.T) {
	t.Parallel()
	e := harness.Shared(t)
	loop := func(fields string) string { return badInputSpec(`steps: [[{name: a, template: pod, ` + fields + `}]]`) }
	cases := map[string]struct{ spec, want string }{
		"written-loop":    {loop(`withSequence: {count: 2000000000}`), strconv.Itoa(limits.LoopItems)},
		"computed-loop":   {loop(`withSequence: {count: "{{= 1000 * 1000 * 1000 }}"}`), strconv.Itoa(limits.LoopItems)},
		"computed-list":   {loop(`withParam: "{{= toJson(0..50000) }}"`), strconv.Itoa(limits.LoopItems)},
		"recursion":       {badInputSpec(`steps: [[{name: a, template: main}]]`), "depth"},
		"long-expression": {loop(`when: "a == ` + strings.Repeat("b", limits.ExpressionBytes) + `"`), strconv.Itoa(limits.ExpressionBytes)},
		"costly-expression": {
			badInputSpec(`container: {image: busybox, command: ["{{= sum(1..9999, sum(1..9999, sum(1..9999, #))) }}"]}`), "over the limit",
		},
		"growing-parameter": {badInputSpec(`inputs: {parameters: [{name: p, default: xx}]}, steps: [[{name: a, template: main,
			arguments: {parameters: [{name: p, value: "{{inputs.parameters.p}}{{inputs.parameters.p}}{{inputs.parameters.p}}{{inputs.parameters.p}}"}]}}]]`), "limit"},
	}
	for name, c := range cases {
		e.SubmitAs(name, c.spec)
	}
	e.WaitPhase(e.Submit(badInputHealthy), v1alpha1.WorkflowSucceeded)
	for name, c := range cases {
		wf := e.WaitWorkflow(name, "its end", func(wf *v1alpha1.Workflow) bool { return wf.Status.Phase.Completed() })
		assert.NotEqual(t, v1alpha1.WorkflowSucceeded, wf.Status.Phase, name)
		messages := wf.Status.Message
		for _, node := range wf.Status.Nodes {
			messages += "\n" + node.Message
		}
		assert.Contains(t, messages, c.want, name)
		assert.Empty(t, podsOfWorkflow(t, e, name), name)
	}
}

func TestAMalformedWorkflowFailsAloneAndLosesNothing(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Mode: harness.Namespaced, Stopped: true, Config: "workflowDefaults: {spec: {priority: 1}}"})
	cases := map[string]struct{ spec, want string }{
		"wrong-type":    {`{entrypoint: main, priority: high, templates: {name: main}}`, "spec.templates: expected a list, found a map"},
		"wrong-lock":    {`{entrypoint: main, synchronization: [a], suspend: 3}`, "spec.synchronization: expected a map, found a list"},
		"unknown-field": {badInputSpec(`suspend: {}, retryStrategey: {limit: 1}`), `spec.templates[0].retryStrategey: unknown field (did you mean "retryStrategy"?)`},
		"no-url":        {badInputSpec(`steps: [[{name: a, template: pod}], [{name: b, inline: {http: {url: u}}}]]`), "steps[1][0].inline.http"},
		"by-reference":  {`{workflowTemplateRef: {name: malformed}}`, "spec.templates[0].container: expected a map, found a string"},
		"by-step":       {badInputSpec(`steps: [[{name: a, template: pod}], [{name: b, templateRef: {name: malformed, template: main}}]]`), "spec.templates[0].container"},
	}
	e.Apply(`{apiVersion: argoproj.io/v1alpha1, kind: WorkflowTemplate, metadata: {name: malformed}, spec: ` + badInputSpec(`container: busybox`) + `}`)
	e.Apply(`{apiVersion: argoproj.io/v1alpha1, kind: WorkflowTemplate, metadata: {name: sound}, spec: ` + badInputHealthy + `}`)
	e.Apply(`{apiVersion: argoproj.io/v1alpha1, kind: CronWorkflow, metadata: {name: malformed}, spec: {schedules: 5, workflowSpec: []}}`)

	// The typed client could not read these. Some arrive in the first list, and some through the watch.
	workflows := e.Dynamic.Resource(v1alpha1.GroupVersion.WithResource(v1alpha1.ResourceWorkflows)).Namespace(e.Namespace)
	for name, c := range cases {
		e.SubmitAs("listed-"+name, c.spec)
	}
	submitted, err := workflows.List(e.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	e.Controller.Start()
	for name, c := range cases {
		e.SubmitAs("watched-"+name, c.spec)
	}
	e.SubmitAs("sound", `{workflowTemplateRef: {name: sound}}`)

	ended := map[string]*unstructured.Unstructured{}
	completed := metav1.ListOptions{LabelSelector: v1alpha1.LabelCompleted + "=true"}
	allEnded := func(all []*unstructured.Unstructured) bool { return len(all) == 2*len(cases)+1 }
	for _, wf := range clustertest.Wait(t, "every workflow to end", workflows, completed, allEnded) {
		ended[wf.GetName()] = wf
	}
	status := func(name, field string) string {
		text, _, _ := unstructured.NestedString(ended[name].Object, "status", field)
		return text
	}
	assert.Equal(t, "Succeeded", status("sound", "phase"))
	for name, c := range cases {
		for _, name := range []string{"listed-" + name, "watched-" + name} {
			assert.Contains(t, []string{"Failed", "Error"}, status(name, "phase"), name)
			assert.Contains(t, status(name, "message"), c.want, name)
			assert.Empty(t, podsOfWorkflow(t, e, name), name)
		}
	}
	for _, before := range submitted.Items {
		assertKept(t, before.GetName()+": spec", before.Object["spec"], ended[before.GetName()].Object["spec"])
	}
}

// assertKept checks that a JSON value has lost nothing. Its maps may have gained keys, as from the defaults.
func assertKept(t *testing.T, path string, before, after any) {
	t.Helper()
	switch before := before.(type) {
	case map[string]any:
		require.IsType(t, before, after, path)
		for key, value := range before {
			assertKept(t, path+"."+key, value, after.(map[string]any)[key])
		}
	case []any:
		require.Len(t, after, len(before), path)
		for i, value := range before {
			assertKept(t, path+"[]", value, after.([]any)[i])
		}
	default:
		assert.Equal(t, before, after, path)
	}
}

func TestParameterTextArrivesUnchanged(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{RealPods: true})
	const text = `it's "quoted", \back\n and ` + "`ticked`; echo no | cat &\n\tline two\r\n" +
		`{{workflow.name}} {{= 1 + 1 }} {{ unclosed "}], "hostNetwork": true, "x": [{" <&> é 😀`
	// The submitter's own tags are resolved. Those that come from a ConfigMap are not.
	given := strings.Replace(text, "{{workflow.name}} {{= 1 + 1 }}", "{{ .Values.name }}", 1)
	quoted, err := json.Marshal(given)
	require.NoError(t, err)
	e.SetConfigMap("texts", v1alpha1.ConfigMapTypeParameter, map[string]string{"text": text})
	wf := e.WaitPhase(e.Submit(`
entrypoint: main
arguments:
  parameters:
  - {name: given, value: `+string(quoted)+`}
  - {name: stored, valueFrom: {configMapKeyRef: {name: texts, key: text}}}
templates:
- name: main
  steps:
  - - {name: plain, template: echo, arguments: {parameters: [{name: text, value: plain}]}}
    - {name: given, template: echo, arguments: {parameters: [{name: text, value: "{{workflow.parameters.given}}"}]}}
    - {name: stored, template: echo, arguments: {parameters: [{name: text, value: "{{workflow.parameters.stored}}"}]}}
  - - {name: passed-on, template: echo, arguments: {parameters: [{name: text, value: "{{steps.stored.outputs.result}}"}]}}
    - {name: item, template: echo, withParam: "{{= toJson([workflow.parameters.stored]) }}", arguments: {parameters: [{name: text, value: "{{item}}"}]}}
- name: echo
  inputs: {parameters: [{name: text}]}
  podSpecPatch: '{"containers": [{"name": "main", "env": [{"name": "PATCHED", "value": "{{inputs.parameters.text}}"}]}]}'
  container:
    image: busybox
    command: [sh, -c, 'test "$1" = "$TEXT" && test "$1" = "$PATCHED" && printf %s "$1"', sh, "{{inputs.parameters.text}}"]
    env: [{name: TEXT, value: "{{inputs.parameters.text}}"}]
`), v1alpha1.WorkflowSucceeded)

	pods, err := e.Pods().List(e.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, pods.Items, 5)
	for _, pod := range pods.Items {
		step := wf.Status.Nodes[pod.Annotations[v1alpha1.AnnotationNodeID]].DisplayName
		assert.False(t, pod.Spec.HostNetwork, step)
		assert.Len(t, pod.Spec.Containers, 1, step)
		assert.Equal(t, cmp.Or(map[string]string{"plain": "plain", "given": given}[step], text), e.Logs(pod.Name), step)
	}
	assert.NotContains(t, e.Controller.Log(), "line two", "logs carry no parameter's value")
}
