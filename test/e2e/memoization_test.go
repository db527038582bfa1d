package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
)

// memoSpec runs a memoized step, and then one that reads its output. The cache is named after the namespace.
func memoSpec(key, extra string) string {
	return fmt.Sprintf(`
entrypoint: main
templates:
- name: main
  steps:
  - [{name: work, template: work}]
  - [{name: use, template: use, arguments: {parameters: [{name: got, value: "{{steps.work.outputs.parameters.out}}"}]}}]
- name: work
  memoize: {key: %q, maxAge: 1h, cache: {configMap: {name: "{{workflow.namespace}}"}}}
  metadata: {annotations: {sim.sluice.dev/parameter.out: fresh}}
  container: {image: alpine, command: ["true"]}
  outputs: {parameters: [{name: out, valueFrom: {path: /tmp/out}}]}
  %s
- name: use
  inputs: {parameters: [{name: got}]}
  container: {image: alpine, command: ["true"]}
`, key, extra)
}

// memoRun returns whether the step was a hit, and what the next step got from it.
func memoRun(t *testing.T, e *harness.Env, spec string) (hit bool, got string) {
	t.Helper()
	workflow := e.WaitPhase(e.Submit(spec), v1alpha1.WorkflowSucceeded)
	status := e.Node(workflow, "work").MemoizationStatus
	require.NotNil(t, status)
	return status.Hit, e.Node(workflow, "use").Inputs.Parameters[0].Value.String()
}

func memoWait(t *testing.T, e *harness.Env, namespace string, done func(map[string]string) bool) *corev1.ConfigMap {
	t.Helper()
	return clustertest.WaitFor(t, "the cache", e.Kube.CoreV1().ConfigMaps(namespace), e.Namespace,
		func(c *corev1.ConfigMap) bool { return done(c.Data) })
}

func memoHolds(key, text string) func(map[string]string) bool {
	return func(data map[string]string) bool { return strings.Contains(data[key], text) }
}

func memoEntry(value string, age time.Duration) string {
	return fmt.Sprintf(`{"nodeID":"n","outputs":{"parameters":[{"name":"out","value":%q}]},"creationTimestamp":%q}`,
		value, time.Now().Add(-age).UTC().Format(time.RFC3339))
}

func memoCreate(t *testing.T, e *harness.Env, labels, data map[string]string) *corev1.ConfigMap {
	t.Helper()
	created, err := e.Kube.CoreV1().ConfigMaps(e.ControllerNamespace).Create(e.Context(),
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace, Labels: labels}, Data: data}, metav1.CreateOptions{})
	require.NoError(t, err)
	return created
}

func TestMemoizationHitsWithoutAWriteAndReplacesWhatExpired(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Mode: harness.Managed, Stopped: true})
	labels := map[string]string{v1alpha1.LabelConfigMapType: v1alpha1.ConfigMapTypeCache, "team": "data"}
	before := memoCreate(t, e, labels, map[string]string{
		"young": memoEntry("cached", time.Minute), "old": memoEntry("cached", 2*time.Hour), "broken": "{",
	})
	e.Controller.Start()

	hit, got := memoRun(t, e, memoSpec("young", ""))
	assert.True(t, hit)
	assert.Equal(t, "cached", got)
	assert.Equal(t, before.ResourceVersion, memoWait(t, e, e.ControllerNamespace, memoHolds("young", "cached")).ResourceVersion)

	for _, key := range []string{"old", "broken"} {
		hit, got = memoRun(t, e, memoSpec(key, ""))
		assert.False(t, hit)
		assert.Equal(t, "fresh", got)
		assert.Equal(t, labels, memoWait(t, e, e.ControllerNamespace, memoHolds(key, "fresh")).Labels)
	}
}

func TestMemoizationEvictsFromAFullCache(t *testing.T) {
	t.Parallel()
	e := harness.Shared(t)
	newer := memoEntry("x", time.Minute)
	oldest := memoEntry(strings.Repeat("x", corev1.MaxSecretSize-len(newer)-len(memoEntry("", 0))), time.Hour)
	memoCreate(t, e, map[string]string{v1alpha1.LabelConfigMapType: v1alpha1.ConfigMapTypeCache}, map[string]string{"oldest": oldest, "newer": newer})

	_, got := memoRun(t, e, memoSpec("new", ""))
	assert.Equal(t, "fresh", got)
	data := memoWait(t, e, e.ControllerNamespace, memoHolds("new", "fresh")).Data
	assert.Len(t, data, 2)
	assert.Equal(t, newer, data["newer"])
}

func TestMemoizationSavesOnlyTheAttemptThatSucceeds(t *testing.T) {
	t.Parallel()
	e := harness.Shared(t)
	exiting := func(code string) string {
		return strings.Replace(memoSpec("k", "retryStrategy: {limit: 1}"), "annotations: {", `annotations: {sim.sluice.dev/exit-code: "`+code+`", `, 1)
	}
	e.WaitPhase(e.Submit(exiting("1")), v1alpha1.WorkflowFailed)
	for _, want := range []bool{false, true} {
		hit, got := memoRun(t, e, exiting("{{=1 - asInt(retries)}}"))
		assert.Equal(t, want, hit)
		assert.Equal(t, "fresh", got)
	}
}

func TestMemoizationOfStepsAndDAGs(t *testing.T) {
	t.Parallel()
	for kind, body := range map[string]string{"steps": "steps: [[{name: a, template: leaf}]]", "tasks": "dag: {tasks: [{name: a, template: leaf}]}"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			e := harness.Shared(t)
			spec := strings.Replace(memoSpec("k", ""), "  metadata:", fmt.Sprintf(`  %s
  outputs: {parameters: [{name: out, valueFrom: {parameter: "{{%s.a.outputs.parameters.out}}"}}]}
- name: leaf
  metadata:`, body, kind), 1)
			for _, want := range []bool{false, true} {
				hit, got := memoRun(t, e, spec)
				assert.Equal(t, want, hit)
				assert.Equal(t, "fresh", got)
			}
		})
	}
}

func TestMemoizationKeepsAllOfParallelSaves(t *testing.T) {
	t.Parallel()
	e := harness.Shared(t)
	e.WaitPhase(e.Submit(`
entrypoint: main
templates:
- name: main
  steps: [[{name: work, template: work, withSequence: {count: "20"}, arguments: {parameters: [{name: key, value: "k{{item}}"}]}}]]
- name: work
  inputs: {parameters: [{name: key}]}
  memoize: {key: "{{inputs.parameters.key}}", cache: {configMap: {name: "{{workflow.namespace}}"}}}
  container: {image: alpine, command: ["true"]}
`), v1alpha1.WorkflowSucceeded)
	cache := memoWait(t, e, e.ControllerNamespace, func(data map[string]string) bool { return len(data) == 20 })
	assert.Equal(t, v1alpha1.ConfigMapTypeCache, cache.Labels[v1alpha1.LabelConfigMapType])
}

func TestMemoizationBehindAMutexRunsOnce(t *testing.T) {
	t.Parallel()
	e := harness.Shared(t)
	var names []string
	for range 5 {
		names = append(names, e.Submit(memoSpec("k", "synchronization: {mutexes: [{name: m}]}")))
	}
	misses := 0
	for _, name := range names {
		if !e.Node(e.WaitPhase(name, v1alpha1.WorkflowSucceeded), "work").MemoizationStatus.Hit {
			misses++
		}
	}
	assert.Equal(t, 1, misses)
}

func TestMemoizationLeavesAnUnlabelledConfigMapAlone(t *testing.T) {
	t.Parallel()
	e := harness.Shared(t)
	before := memoCreate(t, e, nil, map[string]string{"k": memoEntry("private", 0)})
	_, got := memoRun(t, e, memoSpec("k", ""))
	assert.Equal(t, "fresh", got)
	e.WaitEvent(e.Namespace, "MemoizationFailed", "lacks the label")
	assert.Equal(t, before.ResourceVersion, memoWait(t, e, e.ControllerNamespace, memoHolds("k", "private")).ResourceVersion)
}

func TestMemoizationInTheWorkflowsNamespace(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Mode: harness.Managed, Config: "sluice: {cacheNamespace: workflow}"})
	memoRun(t, e, memoSpec("k", ""))
	e.WaitEvent(e.Namespace, "MemoizationFailed", `cannot create resource "configmaps"`)

	e.Apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: caches}
rules: [{apiGroups: [""], resources: [configmaps], verbs: [create, update]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: caches}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: caches}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts:%s"}]
`, e.ControllerNamespace))
	memoRun(t, e, memoSpec("k", ""))
	memoWait(t, e, e.Namespace, memoHolds("k", "fresh"))
	elsewhere, err := e.Kube.CoreV1().ConfigMaps(e.ControllerNamespace).List(e.Context(), clustertest.Named(e.Namespace))
	require.NoError(t, err)
	assert.Empty(t, elsewhere.Items)
}
