package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/agent/resource"
	"sluice.dev/sluice/internal/agent/task"
	"sluice.dev/sluice/internal/executor"
	"sluice.dev/sluice/test/e2e/harness"
)

// These tests run the program of a resource step in this process, against the real API server.

type resourceRunner struct {
	*harness.Env

	t       *testing.T
	cluster *rest.Config
}

func newResourceRunner(t *testing.T) resourceRunner {
	t.Parallel()
	e := harness.Shared(t)
	return resourceRunner{Env: e, t: t, cluster: e.Config()}
}

// run takes a task as YAML, and returns its outputs.
func (r resourceRunner) run(text string) (map[string]string, error) {
	options := resource.Options{
		Cluster: r.cluster, Workflow: task.Workflow{Name: "owner", Namespace: r.Namespace, UID: "uid-1"},
		Task: task.Resource{Attempt: rand.String(8)}, Dir: r.t.TempDir(), Poll: 10 * time.Millisecond, Log: log.New(io.Discard, "", 0),
	}
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	err := errors.Join(yaml.UnmarshalStrict([]byte(text), &options.Task), os.MkdirAll(filepath.Dir(executor.OutputFile(options.Dir, "")), 0o755))
	if err == nil {
		err = resource.Run(ctx, options)
	}
	outputs := map[string]string{}
	for _, output := range options.Task.Outputs {
		value, _ := os.ReadFile(executor.OutputFile(options.Dir, output.Name))
		outputs[output.Name] = strings.TrimSuffix(string(value), "\n")
	}
	return outputs, err
}

// query runs a task, and returns what a jq filter makes of its object.
func (r resourceRunner) query(text, filter string) string {
	r.t.Helper()
	outputs, err := r.run(fmt.Sprintf("%s\noutputs: [{name: out, jqFilter: %q}]", text, filter))
	require.NoError(r.t, err)
	return outputs["out"]
}

func (r resourceRunner) must(text string) {
	r.t.Helper()
	_, err := r.run(text)
	require.NoError(r.t, err)
}

// through returns a runner whose requests pass a function.
func (r resourceRunner) through(trip func(*http.Request, http.RoundTripper) (*http.Response, error)) resourceRunner {
	r.cluster = rest.CopyConfig(r.cluster)
	r.cluster.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) { return trip(request, next) })
	})
	return r
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (r resourceRunner) configMaps() []corev1.ConfigMap {
	list, err := r.Kube.CoreV1().ConfigMaps(r.Namespace).List(r.Context(), metav1.ListOptions{FieldSelector: "metadata.name!=kube-root-ca.crt"})
	require.NoError(r.t, err)
	return list.Items
}

func configMapManifest(metadata, data string) string {
	return fmt.Sprintf("manifest: '{apiVersion: v1, kind: ConfigMap, metadata: {%s}, data: {%s}}'\n", metadata, data)
}

// grantDefaultAccount gives the namespace's default service account some verbs on a resource.
func grantDefaultAccount(e *harness.Env, group, resource, verbs string) {
	e.Apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: %[2]s}
rules: [{apiGroups: [%[1]q], resources: [%[2]s], verbs: [%[3]s]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[2]s}
roleRef: {kind: Role, name: %[2]s}
subjects: [{kind: ServiceAccount, name: default}]`, group, resource, verbs))
}

func TestResourceActionsDoWhatKubectlWould(t *testing.T) {
	r := newResourceRunner(t)
	for _, step := range []struct{ task, want string }{
		{"action: apply\n" + configMapManifest("name: a", "x: one, z: one"), `{"x":"one","z":"one"}`},
		{"action: patch\n" + configMapManifest("name: a", "other: kept"), `{"other":"kept","x":"one","z":"one"}`},
		{"action: apply\n" + configMapManifest("name: a", "x: two"), `{"other":"kept","x":"two"}`},
		{"action: patch\nmergeStrategy: merge\nflags: [cm, a]\nmanifest: 'data: {other: null}'", `{"x":"two"}`},
		{"action: patch\nmergeStrategy: json\nflags: [ConfigMap/a]\nmanifest: '[{op: add, path: /data/j, value: s}]'", `{"j":"s","x":"two"}`},
		{"action: replace\nflags: [--dry-run=server]\n" + configMapManifest("name: a", "dry: run"), `{"dry":"run"}`},
		{"action: get\nflags: [configmaps, a, -o, yaml]", `{"j":"s","x":"two"}`},
		{"action: replace\n" + configMapManifest("name: a", "only: this"), `{"only":"this"}`},
		{"action: apply\nflags: [--server-side, --force-conflicts]\n" + configMapManifest("name: a", "only: mine"), `{"only":"mine"}`},
		{"action: create\nflags: [--validate=false]\nmanifest: '{apiVersion: v1, kind: ConfigMap, metadata: {name: b}, odd: 1}'", "null"},
	} {
		assert.Equal(t, step.want, r.query(step.task, ".data"), step.task)
	}
	uid := r.query("action: get\nflags: [cm/a]", ".metadata.uid")
	assert.NotEqual(t, uid, r.query("action: replace\nflags: [--force]\n"+configMapManifest("name: a, labels: {old: \"yes\"}", ""), ".metadata.uid"))
	assert.Equal(t, "a", r.query("action: get\nflags: [cm, -l, old]", ".items[].metadata.name"))

	r.must("action: delete\nflags: [configmap, --selector, old=yes]")
	require.Len(t, r.configMaps(), 1)
	r.must("action: delete\n" + configMapManifest("name: b", ""))
	r.must("action: delete\n" + configMapManifest("name: b", ""))
	assert.Empty(t, r.configMaps())
}

func TestResourceApplyMergesListsByKeyAndTakesCustomKinds(t *testing.T) {
	r := newResourceRunner(t)
	const account = "manifest: '{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}, secrets: [{name: %s}]}'\n"
	r.must("action: apply\n" + fmt.Sprintf(account, "first"))
	r.must("action: patch\n" + fmt.Sprintf(account, "foreign"))
	assert.Equal(t, `["foreign","second"]`, r.query("action: apply\n"+fmt.Sprintf(account, "second"), "[.secrets[].name] | sort"))

	const custom = "manifest: '{apiVersion: argoproj.io/v1alpha1, kind: WorkflowTemplate, metadata: {name: a}, spec: {%s}}'\n"
	r.must("action: apply\n" + fmt.Sprintf(custom, "entrypoint: a, priority: 9007199254740993"))
	assert.Equal(t, "9007199254740993", r.query("action: get\nflags: [workflowtemplates.v1alpha1.argoproj.io, a]", ".spec.priority"))
	assert.Equal(t, `{"entrypoint":"b"}`, r.query("action: apply\n"+fmt.Sprintf(custom, "entrypoint: b"), ".spec"))
	_, err := r.run("action: patch\n" + fmt.Sprintf(custom, "entrypoint: c"))
	assert.ErrorContains(t, err, "needs mergeStrategy: merge or json")
}

func TestResourceOutputs(t *testing.T) {
	r := newResourceRunner(t)
	outputs, err := r.run(`
action: create
manifest: "\uFEFFapiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: a}\r\ndata: {text: \"line\\n\", b: <b>}\r\n"
outputs:
  - {name: path, jsonPath: "{.metadata.name}:{.data.text}"}
  - {name: absent, jsonPath: "{.status.phase}", default: unused}
  - {name: lines, jqFilter: ".data | keys[], length"}
  - {name: hidden, jqFilter: .metadata.managedFields}`)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"path": "a:line\n", "absent": "", "lines": "b\ntext\n2", "hidden": "null"}, outputs)

	outputs, err = r.run("action: get\nflags: [cm/none, --ignore-not-found]\noutputs: [{name: a, jsonPath: '{.kind}', default: gone}]")
	require.NoError(t, err)
	assert.Equal(t, "gone", outputs["a"])
}

func TestResourceRefusesBadInputBeforeItActs(t *testing.T) {
	r := newResourceRunner(t)
	create := "action: create\n" + configMapManifest("name: a", "")
	for text, want := range map[string]string{
		create + "outputs: [{name: o, jqFilter: '.a |'}]":                                                  `output parameter "o": jqFilter: unexpected EOF`,
		create + "outputs: [{name: o, jsonPath: '{.a'}]":                                                   `output parameter "o": jsonPath: unclosed action`,
		create + "successCondition: 'a >> 1'":                                                              "successCondition: ",
		create + "flags: [--kubeconfig=x]":                                                                 "unknown flag: --kubeconfig; create takes --dry-run",
		"action: create\nmanifest: '{apiVersion: v1, kind: Nothing, metadata: {name: a}}'":                 `no matches for kind "Nothing"`,
		"action: create\nmanifest: 'kind: [x'":                                                             "manifest: line 1",
		"action: create\nmanifest: '# empty'":                                                              "manifest: holds no object",
		"action: create\n" + configMapManifest("name: a, odd: 1", ""):                                      `unknown field "metadata.odd"`,
		"action: apply\n" + configMapManifest("generateName: a-", ""):                                      "only create takes a generateName",
		"action: create\nflags: [-n, b]\n" + configMapManifest("name: a, namespace: c", ""):                `the manifest has the namespace "c", and the flags have "b"`,
		"action: create\nsetOwnerReference: true\n" + configMapManifest("name: a, namespace: default", ""): "would be deleted at once",
		"action: delete\nflags: [cm]":                                                                      "delete needs a name, a selector or --all",
		"action: delete\nflags: [cm, '']":                                                                  "with no part empty",
		"action: delete\nflags: [cm, --selector, '']":                                                      "delete needs a name, a selector or --all",
		"action: get\nflags: [widgets, a]":                                                                 `the cluster has no resource type "widgets"`,
		"action: get\nflags: [cm, a]":                                                                      `get configmap/a: configmaps "a" not found`,
		"action: get\nflags: [cm]\noutputs: [{name: o, jqFilter: 'repeat(1)'}]":                            "the limit is 262144",
	} {
		_, err := r.run(text)
		assert.ErrorContains(t, err, want, text)
	}
	assert.Empty(t, r.configMaps())
}

func TestResourceIsCreatedOnceThoughRepliesAreLostAndItRestarts(t *testing.T) {
	r := newResourceRunner(t)
	lost := false
	lossy := r.through(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err == nil && request.Method == http.MethodPost && !lost {
			lost = true
			return nil, errors.Join(response.Body.Close(), io.ErrUnexpectedEOF)
		}
		return response, err
	})
	generated := "action: create\n" + configMapManifest("generateName: a-", "")
	name := lossy.query("attempt: first\n"+generated, ".metadata.name")
	assert.True(t, lost)
	assert.Equal(t, name, r.query("attempt: first\n"+generated, ".metadata.name"))
	assert.Len(t, r.configMaps(), 1)
	assert.NotEqual(t, name, r.query("attempt: second\n"+generated, ".metadata.name"))

	r.DeleteConfigMap(name)
	r.SetConfigMap(name, "", nil)
	assert.NotEqual(t, name, r.query("attempt: first\n"+generated, ".metadata.name"), "a stranger has the name")
	_, err := r.run("action: create\n" + configMapManifest("name: "+name, ""))
	assert.ErrorContains(t, err, "already exists")
}

// whileWaiting returns a runner that calls change as soon as its first watch has been answered.
func (r resourceRunner) whileWaiting(reads *int, change func()) resourceRunner {
	once := sync.OnceFunc(change)
	return r.through(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if request.URL.Query().Get("watch") == "true" {
			once()
		} else if request.Method == http.MethodGet && strings.Contains(request.URL.Path, "/configmaps/") {
			*reads++
		}
		return response, err
	})
}

func TestResourceConditionsSeeEveryVersionWithoutPolling(t *testing.T) {
	r := newResourceRunner(t)
	const conditions = "action: create\nsuccessCondition: data.done > 1, data.state == up\nfailureCondition: data.state in (down), data.lost\n"
	for name, test := range map[string]struct {
		versions []map[string]string
		want     string
	}{
		"succeeds": {[]map[string]string{{"done": "2"}, {"done": "3", "state": "up"}, {"state": "down"}}, ""},
		"fails":    {[]map[string]string{{"done": "2", "state": "up", "lost": "1"}}, "failure condition 'data.lost' evaluated true"},
		"vanishes": {[]map[string]string{{"done": "1", "state": "up"}}, "the object was deleted before a condition was met"},
	} {
		reads := 0
		outputs, err := r.whileWaiting(&reads, func() {
			for _, data := range test.versions {
				r.SetConfigMap(name, "", data)
			}
			r.DeleteConfigMap(name)
		}).run(conditions + configMapManifest("name: "+name, "") + "outputs: [{name: done, jsonPath: '{.data.done}'}]")
		if assert.Zero(t, reads); test.want != "" {
			assert.EqualError(t, err, test.want)
		} else if assert.NoError(t, err) {
			assert.Equal(t, "3", outputs["done"])
		}
	}
}

func TestResourcePollsUnderARoleThatMayNotWatch(t *testing.T) {
	r := newResourceRunner(t)
	grantDefaultAccount(r.Env, "", "configmaps", "create, get")
	var err error
	r.cluster, err = r.ServiceAccountConfig(r.Context(), r.Namespace, "default")
	require.NoError(t, err)
	reads := 0
	r.whileWaiting(&reads, func() { r.SetConfigMap("a", "", map[string]string{"state": "up"}) }).
		must("action: create\nsuccessCondition: data.state == up\n" + configMapManifest("name: a", ""))
	assert.Equal(t, 1, reads)
}

func TestResourceDeleteWaitsForFinalizers(t *testing.T) {
	r := newResourceRunner(t)
	r.must("action: create\n" + configMapManifest("name: a, finalizers: [example.com/hold]", ""))
	_, err := r.run("action: delete\nflags: [cm/a, --timeout=50ms]")
	require.EqualError(t, err, "delete configmap/a: it still exists after --timeout=50ms")
	r.must("action: delete\nflags: [cm/a, --wait=false]")
	r.whileWaiting(new(int), func() {
		r.must("action: patch\nmergeStrategy: merge\nflags: [cm/a]\nmanifest: 'metadata: {finalizers: null}'")
	}).
		must("action: delete\nflags: [cm/a]")
	assert.Empty(t, r.configMaps())
}
