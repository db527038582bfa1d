package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/e2e/harness"
)

// The two places where a parameter can come from a ConfigMap. Each takes the content of valueFrom.
const (
	asArgument = `
entrypoint: main
arguments: {parameters: [{name: p, valueFrom: {%s}}]}
templates:
  - {name: main, container: {image: busybox, command: [echo], args: ["{{workflow.parameters.p}}"]}}
`
	asInput = `
entrypoint: main
templates:
  - name: main
    inputs: {parameters: [{name: p, valueFrom: {%s}}]}
    container: {image: busybox, command: [echo], args: ["{{inputs.parameters.p}}"]}
`
)

func parameterSpecFor(key, place, more string) string {
	return fmt.Sprintf(place, fmt.Sprintf("configMapKeyRef: {name: values, key: %s}, %s", key, more))
}

func parameterSpec(place, more string) string { return parameterSpecFor("colour", place, more) }

func setParameter(e *harness.Env, value string) {
	e.SetConfigMap("values", v1alpha1.ConfigMapTypeParameter, map[string]string{"colour": value})
}

func mainArgs(pod *corev1.Pod) []string { return pod.Spec.Containers[0].Args }

func inBothPlaces(t *testing.T, test func(t *testing.T, e *harness.Env, place string)) {
	t.Parallel()
	for name, place := range map[string]string{"argument": asArgument, "input": asInput} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, harness.New(t, harness.Options{Script: harness.Hold}), place)
		})
	}
}

func TestParameterWaitsAndSaysWhy(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, e *harness.Env, place string) {
		name := e.Submit(parameterSpec(place, ""))
		e.WaitMessage(name, `ConfigMap "values", which should hold key "colour", does not exist`)
		e.SetConfigMap("values", "", map[string]string{"colour": "unlabelled"})
		e.WaitMessage(name, "lacks the label "+v1alpha1.LabelConfigMapType+"=Parameter")
		e.SetConfigMap("values", v1alpha1.ConfigMapTypeParameter, map[string]string{"color": "other key"})
		e.WaitMessage(name, `ConfigMap "values" has no key "colour"`)
		assert.Empty(t, podsOfWorkflow(t, e, name))

		const value = " \"red\" {{workflow.name}}\n"
		setParameter(e, value)
		assert.Equal(t, []string{value}, mainArgs(e.WaitPodOf(name)))
	})
}

func TestParameterFallsBackOnlyWhenAbsent(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, e *harness.Env, place string) {
		valueOf := func(spec string) []string { return mainArgs(e.WaitPodOf(e.Submit(spec))) }
		assert.Equal(t, []string{"grey"}, valueOf(parameterSpec(place, "default: grey")), "no ConfigMap")
		assert.Equal(t, []string{""}, valueOf(parameterSpecFor("colour, optional: true", place, "")))
		setParameter(e, "red")
		assert.Equal(t, []string{"red"}, valueOf(parameterSpec(place, "default: grey")), "created an instant before")
		assert.Equal(t, []string{"grey"}, valueOf(parameterSpecFor("shade", place, "default: grey")), "no key")
	})
}

func TestParameterIsPinnedAtFirstUse(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Script: harness.Hold})
	setParameter(e, "one")
	name := e.Submit(`
entrypoint: main
arguments: {parameters: [{name: p, valueFrom: {configMapKeyRef: {name: values, key: colour}}}]}
templates:
  - name: main
    steps: [[{name: a, template: say}], [{name: b, template: say}], [{name: c, template: say}]]
  - name: say
    inputs: {parameters: [{name: q, valueFrom: {configMapKeyRef: {name: values, key: colour}}}]}
    container: {image: busybox, command: [echo], args: ["{{workflow.parameters.p}}", "{{inputs.parameters.q}}"]}
`)
	for _, change := range []func(){func() { setParameter(e, "two") }, func() { e.DeleteConfigMap("values") }, func() {}} {
		pod := e.WaitPodOf(name)
		assert.Equal(t, []string{"one", "one"}, mainArgs(pod))
		change()
		e.EndPod(pod.Name, 0)
	}
	e.WaitPhase(name, v1alpha1.WorkflowSucceeded)
}
