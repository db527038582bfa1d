package check

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/clustertest"
)

func text(t *testing.T, report *Report) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, report.WriteText(&out, true))
	return out.String()
}

func golden(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(data)
}

func TestFiles(t *testing.T) {
	report := Files([]string{"testdata/project", "testdata/project/settings.yaml"}, config.DefaultName)
	assert.Equal(t, golden(t, "files.txt"), text(t, report))

	var out strings.Builder
	require.NoError(t, report.WriteJSON(&out))
	var decoded Report
	require.NoError(t, json.Unmarshal([]byte(out.String()), &decoded))
	assert.Equal(t, *report, decoded)
}

func TestOneFile(t *testing.T) {
	const (
		workflow = "apiVersion: argoproj.io/v1alpha1\nkind: Workflow\nmetadata: {name: w}\n"
		runnable = "spec: {entrypoint: a, templates: [{name: a, suspend: {}}]}\n"
		settings = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: workflow-controller-configmap}\n"
	)
	labelled := func(label string) string {
		return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c, labels: {workflows.argoproj.io/configmap-type: " + label + "}}\n"
	}
	const repositories = "apiVersion: v1\nkind: ConfigMap\n" +
		"metadata: {name: artifact-repositories, annotations: {workflows.argoproj.io/default-artifact-repository: a}}\n"
	annotated := func(annotations string) string {
		return strings.Replace(labelled("Semaphore"), "name: c,", "name: c, annotations: {"+annotations+"},", 1)
	}
	for _, c := range []struct{ content, want string }{
		{"", "f.yaml: error: holds no object"},
		{"a: [", "error: invalid YAML"},
		{"a: b", "f.yaml:1: error: kind: is required"},
		{"apiVersion: argoproj.io/v1alpha1\nkind: Application", "1 skipped"},
		{"apiVersion: other.example/v1\nkind: Workflow", "1 skipped"},
		{"apiVersion: argoproj.io/v1alpha1\nkind: workflow", `f.yaml:2: error: workflow: kind: "workflow" is not known (did you mean "Workflow"?)`},
		{"apiVersion: v1\nkind: ＣｏｎｆｉｇＭａｐ", "is not known"},
		{"apiVersion: argoproj.io/v1\nkind: Workflow", "apiVersion: must be argoproj.io/v1alpha1"},
		{strings.Replace(workflow, "w}", `"a\nb"}`, 1) + runnable, `error: Workflow a\nb: metadata.name: must consist of`},
		{workflow + "spec: {entrypoint: a, arguments: {parameters: [{name: p}]}, templates: [{name: a, suspend: {}}]}", "1 accepted, 0 refused, 1 warning"},
		{workflow + runnable + "---\n" + settings + "data: {workflowRestrictions: 'templateReferencing: Strict'}", "workflowTemplateRef is required"},
		{settings + "data:\n  config: |\n    instanceID: a\n    paralelism: 3\n", `f.yaml:7: error: ConfigMap workflow-controller-configmap: data.config.paralelism`},
		{settings + "data: {artifactRepository: 's3: {}'}", "warning: ConfigMap workflow-controller-configmap: data.artifactRepository"},
		{repositories + "data: {a: 's3: {endpoint: e, bukcet: b}'}", `data.a.s3.bukcet: unknown field (did you mean "bucket"?)`},
		{repositories + "data: {a: 'gcs: {bucket: b, keyFormat: \"{{pod.nme}}\"}'}", "did you mean {{pod.name}}?"},
		{repositories + "data: {a: 'gcs: {bucket: b, keyFormat: fixed}'}", "steps overwrite each other's outputs"},
		{repositories + "data: {b: 'gcs: {bucket: b}'}", `there is no key "a"`},
		{annotated("sluice.dev/rate: api=5/fortnight") + "data: {api: '3'}", `error: ConfigMap c: metadata.annotations[sluice.dev/rate]: "5/fortnight" is not a rate`},
		{annotated("sluice.dev/rate: apl=5/m") + "data: {api: '3'}", `warning: ConfigMap c: metadata.annotations[sluice.dev/rate]: gives a rate to key "apl", which data does not have (did you mean "api"?)`},
		{annotated(`sluice.dev/rate: api=5/m, sluice.dev/closed-limits: '{"api":3}'`) + "data: {api: '0'}", "1 accepted, 0 refused"},
		{labelled("Semaphore") + "data: {a: 3}", "data.a: expected a string, found a number (put it in quotes)"},
		{labelled("Semaphore") + "data: {a: '-1'}", "f.yaml:4: error: ConfigMap c: data.a: "},
		{labelled("semaphore"), `did you mean "Semaphore"?`},
		{labelled("ExecutorPlugin"), "data.sidecar.container: is required"},
	} {
		file := filepath.Join(t.TempDir(), "f.yaml")
		require.NoError(t, os.WriteFile(file, []byte(c.content), 0o600))
		assert.Contains(t, text(t, Files([]string{file}, config.DefaultName)), c.want)
	}
}

func checkFiles(t *testing.T, contents ...string) string {
	dir := t.TempDir()
	for i, content := range contents {
		require.NoError(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".yaml")), []byte(content), 0o600))
	}
	return text(t, Files([]string{dir}, config.DefaultName))
}

func argoObject(kind, name, spec string) string {
	return "apiVersion: argoproj.io/v1alpha1\nkind: " + kind + "\nmetadata: {name: " + name + "}\nspec: " + spec + "\n"
}

func TestATemplatesMistakeIsPrintedOnce(t *testing.T) {
	library := argoObject(kindTemplate, "lib", `{entrypoint: a, podGC: {strategy: OnPodSuccess}, templates: [{name: a, container: {image: "{{workflow.name}}"}}]}`)
	const byReference = "{workflowTemplateRef: {name: lib}}"
	for _, c := range []struct{ from, to, once, summary string }{
		{"workflow.name", "workflow.naem", "naem}} (", "0 accepted, 4 refused, 0 warnings"},
		{"workflow.name", "workflow.parameters.p", "parameters.p", "1 accepted, 3 refused, 0 warnings"},
		{"workflow.name", "workflw.name", "workflw", "4 accepted, 0 refused, 1 warning"},
		{"OnPodSuccess", "OnPodSucess", "OnPodSucess", "1 accepted, 3 refused, 0 warnings"},
		{"image", "imge", "imge", "0 accepted, 4 refused, 0 warnings"},
		{"templates: [", "templates: [[", "invalid YAML", "0 accepted, 4 refused, 0 warnings"},
		{"WorkflowTemplate", "WorkflowTemplat", "is not known", "0 accepted, 4 refused, 0 warnings"},
	} {
		found := checkFiles(t, argoObject(kindWorkflow, "one", byReference), strings.Replace(library, c.from, c.to, 1),
			argoObject(kindCron, "two", "{schedule: '@daily', workflowSpec: "+byReference+"}"),
			argoObject(kindWorkflow, "three", "{entrypoint: m, templates: [{name: m, steps: [[{name: s, templateRef: {name: lib, template: a}}]]}]}"))
		assert.Equal(t, 1, strings.Count(found, c.once), found)
		assert.Contains(t, found, c.summary)
		assert.NotContains(t, found, "not at hand")
		if !strings.Contains(c.summary, "0 refused") {
			assert.Regexp(t, "also refused for using WorkflowTemplate/lib: .*CronWorkflow two", found)
		}
	}
}

func TestNearMissesOfAConfigMap(t *testing.T) {
	const ref = "{name: limits, key: db}"
	for _, spec := range []string{
		"synchronization: {semaphores: [{configMapKeyRef: " + ref + "}]}, suspend: {}",
		"inputs: {parameters: [{name: p, valueFrom: {default: d, configMapKeyRef: " + ref + "}}]}, suspend: {}",
		"container: {image: i, env: [{name: E, valueFrom: {configMapKeyRef: " + ref + "}}]}",
		"script: {image: i, envFrom: [{configMapRef: {name: limits}}]}",
		"volumes: [{name: v, configMap: {name: limits}}], container: {image: i}",
	} {
		for given, want := range map[string]string{
			"limit":                   `(did you mean "limit"?)`,
			"limits-7gt2hk9f4m":       "Kustomize",
			"prod-limits-7gt2hk9f4m":  "Kustomize",
			"limits, namespace: else": `in namespace "else"`,
			"unrelated":               "0 warnings",
		} {
			assert.Contains(t, checkFiles(t, argoObject(kindWorkflow, "w, namespace: team", "{entrypoint: a, templates: [{name: a, "+spec+"}]}"),
				"{apiVersion: v1, kind: ConfigMap, metadata: {name: "+given+"}, data: {db: '1'}}"), want, spec)
		}
	}
}

func TestCluster(t *testing.T) {
	cluster := clustertest.Shared(t)
	for _, namespace := range []string{"system", "team"} {
		require.NoError(t, cluster.CreateNamespace(t.Context(), namespace))
	}
	const ignored = `
{apiVersion: argoproj.io/v1alpha1, kind: Workflow, spec: {}, metadata: {name: done, labels: {workflows.argoproj.io/completed: "true"}}}
---
{apiVersion: argoproj.io/v1alpha1, kind: Workflow, spec: {}, metadata: {name: theirs, labels: {workflows.argoproj.io/controller-instanceid: other}}}`
	for _, manifests := range []string{golden(t, "project/settings.yaml"), golden(t, "project/workflows.yaml"), ignored} {
		_, err := cluster.Apply(t.Context(), "team", []byte(manifests))
		require.NoError(t, err)
	}
	installation := Installation{Config: types.NamespacedName{Name: config.DefaultName}}
	report, err := Cluster(t.Context(), cluster.Dynamic, installation)
	require.NoError(t, err)
	assert.Equal(t, golden(t, "cluster.txt"), text(t, report))

	powerless, err := cluster.ServiceAccountConfig(t.Context(), "team", "default")
	require.NoError(t, err)
	_, err = Cluster(t.Context(), dynamic.NewForConfigOrDie(powerless), installation)
	require.ErrorContains(t, err, `cannot list resource "workflows"`)

	t.Run("a CRD that drops the singular fields", func(t *testing.T) { testPrunedFields(t, cluster, installation) })
}

func testPrunedFields(t *testing.T, cluster *localcluster.Cluster, installation Installation) {
	const pluralOnly = `[{"op": "replace", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec", "value": {
		"type": "object", "properties": {
			"schedules": {"type": "array", "items": {"type": "string"}},
			"workflowSpec": {"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {
				"synchronization": {"type": "object", "properties": {
					"mutexes": {"type": "array", "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}}}}}}}]`
	spec := func(locks string) string {
		return `{"schedules": ["@daily"], "workflowSpec": {"entrypoint": "a", "templates": [{"name": "a", "suspend": {}}], "synchronization": {` + locks + `}}}`
	}
	const singular, plural = `"mutex": {"name": "m"}`, `"mutexes": [{"name": "n"}]`
	for name, locks := range map[string]string{"singular": singular, "plural": plural, "both": singular + "," + plural} {
		_, err := cluster.Apply(t.Context(), "team", []byte(`
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata: {name: `+name+`, annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"spec": `+spec(locks)+`}'}}
spec: `+spec(locks)))
		require.NoError(t, err)
	}
	_, err := cluster.Dynamic.Resource(crds).Patch(t.Context(), "cronworkflows.argoproj.io", types.JSONPatchType, []byte(pluralOnly), metav1.PatchOptions{})
	require.NoError(t, err)
	// No event tells when the API server has begun to use a new schema.
	require.NoError(t, wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, clustertest.Deadline, true, func(ctx context.Context) (bool, error) {
		stored, err := cluster.Dynamic.Resource(argoResource(v1alpha1.ResourceCronWorkflows)).Namespace("team").Get(ctx, "singular", metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		spec, err := json.Marshal(stored.Object["spec"])
		return !strings.Contains(string(spec), "mutex"), err
	}))

	report, err := Cluster(t.Context(), cluster.Dynamic, installation)
	require.NoError(t, err)
	found := text(t, report)
	assert.Contains(t, found, "warning: CustomResourceDefinition cronworkflows.argoproj.io: the API server drops spec.schedule, "+
		"spec.workflowSpec.synchronization.mutex, spec.workflowSpec.synchronization.semaphore, so")
	assert.Equal(t, 1, strings.Count(found, kindCRD))
	assert.Contains(t, found, "warning: CronWorkflow team/singular: spec.workflowSpec.synchronization: a lock seems to have been dropped")
	assert.Contains(t, found, "warning: CronWorkflow team/both: spec.workflowSpec.synchronization: a lock seems to have been dropped")
	assert.Contains(t, found, "ok: CronWorkflow team/plural")
}
