package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/e2e/harness"
)

// probeSpec is a one-pod workflow, submitted to see what the controller makes of it.
const probeSpec = `
entrypoint: main
templates:
  - {name: main, container: {image: busybox, command: ["true"]}}
`

// revisionDefaults is a value of workflowDefaults that marks pods.
func revisionDefaults(revision string) string {
	return fmt.Sprintf("{spec: {podMetadata: {labels: {rev: %s}}}}", revision)
}

// probePod submits a workflow and returns its pod, which the node must hold.
func probePod(e *harness.Env) *corev1.Pod { return e.WaitPodOf(e.Submit(probeSpec)) }

// awaitGeneration returns once the controller's process has applied that many configs.
func awaitGeneration(e *harness.Env, generation int) {
	e.Controller.WaitLog(fmt.Sprintf("Config generation %d applied", generation))
}

// podsOfWorkflow lists a workflow's pods as they are now.
func podsOfWorkflow(t *testing.T, e *harness.Env, workflow string) []corev1.Pod {
	t.Helper()
	list, err := e.Pods().List(e.Context(), metav1.ListOptions{LabelSelector: v1alpha1.LabelWorkflow + "=" + workflow})
	require.NoError(t, err)
	return list.Items
}

// TestEveryScopeFollowsEveryConfigMap edits, deletes and re-creates each kind of ConfigMap under one process.
func TestEveryScopeFollowsEveryConfigMap(t *testing.T) {
	t.Parallel()
	for _, mode := range harness.Modes {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			e := harness.New(t, harness.Options{Mode: mode, Config: "workflowDefaults: " + revisionDefaults("one"), Script: harness.Hold})
			followsConfig(t, e)
			followsNamespaceDefaults(t, e)
			followsLimit(t, e, "labelled", v1alpha1.ConfigMapTypeSemaphore)
			followsLimit(t, e, "unlabelled", "")
			followsParameter(t, e)
		})
	}
}

func followsConfig(t *testing.T, e *harness.Env) {
	assert.Equal(t, "one", probePod(e).Labels["rev"])
	if e.Namespace != e.ControllerNamespace {
		e.SetConfigMap(harness.ConfigMapName, "", map[string]string{"workflowDefaults": revisionDefaults("namesake")})
	}

	e.SetConfigData(map[string]string{"workflowDefaults": "spec: {podMetadata: {labels: {rev: two}}}"})
	e.WaitEvent(e.ControllerNamespace, "ConfigApplied", "generation 2 applied; changed: workflowDefaults")
	assert.Equal(t, "two", probePod(e).Labels["rev"])

	e.DeleteConfig()
	e.WaitEvent(e.ControllerNamespace, "ConfigDeleted", "generation 2 stays in force")
	assert.Equal(t, "two", probePod(e).Labels["rev"])

	e.SetConfig("workflowDefaults: " + revisionDefaults("three"))
	awaitGeneration(e, 3)
	assert.Equal(t, "three", probePod(e).Labels["rev"])
}

func followsNamespaceDefaults(t *testing.T, e *harness.Env) {
	set := func(revision string) {
		e.SetConfigMap("defaults", v1alpha1.ConfigMapTypeWorkflowDefaults, map[string]string{"workflowDefaults": revisionDefaults(revision)})
		stored, err := e.Kube.CoreV1().ConfigMaps(e.Namespace).Get(e.Context(), "defaults", metav1.GetOptions{})
		require.NoError(t, err)
		e.Controller.WaitLog("Workflow defaults applied", `"resourceVersion":"`+stored.ResourceVersion+`"`)
		assert.Equal(t, revision, probePod(e).Labels["rev"])
	}
	set("created")
	set("edited")
	e.DeleteConfigMap("defaults")
	e.Controller.WaitLog("workflow defaults no longer apply")
	assert.Equal(t, "three", probePod(e).Labels["rev"])
	set("recreated")
}

func followsLimit(t *testing.T, e *harness.Env, name, label string) {
	set := func(limit string) { e.SetConfigMap(name, label, map[string]string{"slots": limit}) }
	submit := func() string {
		return e.Submit(probeSpec + fmt.Sprintf("synchronization: {semaphores: [{configMapKeyRef: {name: %s, key: slots}}]}", name))
	}
	set("1")
	e.WaitPodOf(submit())
	second := submit()
	e.WaitMessage(second, " lock.")
	set("2")
	e.WaitPodOf(second)

	e.DeleteConfigMap(name)
	third := submit()
	e.WaitMessage(third, "does not exist")
	assert.Empty(t, podsOfWorkflow(t, e, third))
	set("3")
	e.WaitPodOf(third)
}

func followsParameter(t *testing.T, e *harness.Env) {
	spec := parameterSpec(asArgument, "")
	setParameter(e, "one")
	assert.Equal(t, []string{"one"}, mainArgs(e.WaitPodOf(e.Submit(spec))))

	e.SetConfigMap("values", v1alpha1.ConfigMapTypeParameter, map[string]string{"colour": "two", "added": "yes"})
	awaitParameterEdit(e, "added")
	assert.Equal(t, []string{"two"}, mainArgs(e.WaitPodOf(e.Submit(spec))))

	// Two watches keep no order between them, so this asks for a key that no version so far has had.
	e.DeleteConfigMap("values")
	waiting := e.Submit(parameterSpecFor("last", asArgument, ""))
	e.WaitMessage(waiting, "does not exist")
	e.SetConfigMap("values", v1alpha1.ConfigMapTypeParameter, map[string]string{"last": "three"})
	assert.Equal(t, []string{"three"}, mainArgs(e.WaitPodOf(waiting)))
}

// awaitParameterEdit returns once a workflow has read a key that the last edit added.
func awaitParameterEdit(e *harness.Env, key string) {
	e.WaitPodOf(e.Submit(parameterSpecFor(key, asArgument, "")))
}
