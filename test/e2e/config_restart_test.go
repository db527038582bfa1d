package e2e

import (
	"fmt"
	"slices"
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

// awaitLastGood waits until the copies of a kind hold the texts, one each. The empty text matches any copy.
func awaitLastGood(t *testing.T, e *harness.Env, kind string, texts ...string) {
	t.Helper()
	clustertest.Wait(t, fmt.Sprintf("last good copies with %q", texts), e.Kube.CoreV1().ConfigMaps(e.ControllerNamespace),
		metav1.ListOptions{LabelSelector: "sluice.dev/last-good=" + kind}, func(copies []*corev1.ConfigMap) bool {
			return len(copies) == len(texts) && !slices.ContainsFunc(texts, func(text string) bool {
				return !slices.ContainsFunc(copies, func(c *corev1.ConfigMap) bool { return strings.Contains(fmt.Sprint(c.Data), text) })
			})
		})
}

func TestLastGoodConfigSurvivesRestarts(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Mode: harness.Managed, Script: harness.Hold})
	e.SetConfig("parallelism: two")
	awaitLastGood(t, e, "Config", "")
	e.Controller.Restart()
	assert.NotContains(t, probePod(e).Labels, "rev", "a ConfigMap that never was valid leaves the defaults in force")

	e.SetConfig("workflowDefaults: " + revisionDefaults("saved"))
	awaitLastGood(t, e, "Config", "saved")
	e.SetConfig("parallelism: three")
	standby := e.Replica()
	standby.Start()
	e.Controller.Stop()
	assert.Equal(t, "saved", probePod(e).Labels["rev"])
	standby.WaitLog("ConfigRefused", "stays in force", "parallelism")
	assert.Contains(t, standby.Metrics(), "sluice_config_valid 0\n")

	standby.Stop()
	e.DeleteConfig()
	e.Controller.Start()
	assert.Equal(t, "saved", probePod(e).Labels["rev"])
	e.WaitEvent(e.ControllerNamespace, "ConfigDeleted", "stays in force")
	assert.Contains(t, e.Controller.Metrics(), "sluice_config_valid 0\n")

	e.SetConfig("{}")
	e.Controller.WaitLog("ConfigApplied", "workflowDefaults")
	assert.NotContains(t, probePod(e).Labels, "rev")
	assert.Contains(t, e.Controller.Metrics(), "sluice_config_valid 1\n")
}

func TestLastGoodNamespaceDefaultsSurviveRestarts(t *testing.T) {
	t.Parallel()
	const kind, metric = v1alpha1.ConfigMapTypeWorkflowDefaults, "sluice_namespace_defaults_refused{"
	e := harness.New(t, harness.Options{Mode: harness.Managed, Script: harness.Hold})
	set := func(name, text string) { e.SetConfigMap(name, kind, map[string]string{"workflowDefaults": text}) }
	set("team", revisionDefaults("saved"))
	set("never-valid", "spec: {")
	awaitLastGood(t, e, kind, "saved", "")
	set("team", "spec: {")
	e.Controller.Restart()
	assert.Equal(t, "saved", probePod(e).Labels["rev"])
	e.Controller.WaitLog("ConfigRefused", "those in force stay", `"configmap":"team"`)
	assert.Equal(t, 2, strings.Count(e.Controller.Metrics(), metric))

	set("team", revisionDefaults("mended"))
	e.DeleteConfigMap("never-valid")
	awaitLastGood(t, e, kind, "mended")
	assert.NotContains(t, e.Controller.Metrics(), metric)
}

// Argo's role lets the controller read ConfigMaps, but not write them.
func TestConfigThatCannotBeSavedAppliesWithAWarning(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{
		Mode: harness.Managed, Config: "workflowDefaults: " + revisionDefaults("one"), Stopped: true, Script: harness.Hold,
	})
	roles := e.Kube.RbacV1().Roles(e.ControllerNamespace)
	whole, err := roles.Get(e.Context(), "sluice-controller", metav1.GetOptions{})
	require.NoError(t, err)
	whole.ResourceVersion = ""
	readOnly := whole.DeepCopy()
	for i, rule := range readOnly.Rules {
		if slices.Contains(rule.Resources, "configmaps") {
			readOnly.Rules[i].Verbs = []string{"get", "list", "watch"}
		}
	}
	_, err = roles.Update(e.Context(), readOnly, metav1.UpdateOptions{})
	require.NoError(t, err)

	e.Controller.Start()
	assert.Equal(t, "one", probePod(e).Labels["rev"])
	e.WaitEvent(e.ControllerNamespace, "ConfigNotSaved", `cannot create resource "configmaps"`)

	_, err = roles.Update(e.Context(), whole, metav1.UpdateOptions{})
	require.NoError(t, err)
	awaitLastGood(t, e, "Config", "one")
}
