package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/localstore"
	"sluice.dev/sluice/internal/artifact/testbed"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
)

// artifactsEnv really runs pods, with the local node's store as the namespace's repository.
type artifactsEnv struct {
	*harness.Env

	t     *testing.T
	store *localstore.Server
}

func newArtifactsEnv(t *testing.T, options harness.Options) artifactsEnv {
	t.Parallel()
	options.RealPods = true
	e := artifactsEnv{Env: harness.New(t, options), t: t}
	e.store = e.UseStore()
	return e
}

func (e artifactsEnv) get(key string) string {
	e.t.Helper()
	content, err := e.store.Get(key)
	require.NoError(e.t, err, "%s among %q", key, e.store.Keys())
	return string(content)
}

// put writes as Argo or any other program does, with no mark of a workflow.
func (e artifactsEnv) put(key, content string) {
	e.t.Helper()
	require.NoError(e.t, e.store.Put(key, strings.NewReader(content)))
}

// repository returns the store's, with a key format.
func (e artifactsEnv) repository(keyFormat string) string {
	repository := e.store.Repository()
	repository.S3.KeyFormat = keyFormat
	return string(artifact.Encode(repository))
}

func (e artifactsEnv) outputs(workflow *v1alpha1.Workflow, step string) []artifact.Artifact {
	e.t.Helper()
	outputs, err := artifact.DecodeList(e.Node(workflow, step).Outputs.Artifacts)
	require.NoError(e.t, err)
	return outputs
}

func TestArtifactsPassBetweenSteps(t *testing.T) {
	e := newArtifactsEnv(t, harness.Options{})
	workflow := e.WaitPhase(e.SubmitAs("pass", `
entrypoint: main
arguments: {artifacts: [{name: given, raw: {data: "$(HOME) raw"}}]}
volumes: [{name: work, emptyDir: {}}]
templates:
  - name: main
    inputs: {artifacts: [{name: given}]}
    dag:
      tasks:
        - {name: produce, template: produce}
        - name: consume
          template: consume
          depends: produce.Failed
          arguments:
            artifacts:
              - {name: given, from: "{{inputs.artifacts.given}}"}
              - {name: tar, from: "{{tasks.produce.outputs.artifacts.tar}}"}
              - {name: zip, from: "{{workflow.outputs.artifacts.shared}}"}
              - {name: part, from: "{{tasks.produce.outputs.artifacts.none}}", subPath: "a b"}
              - {name: absent, from: "{{tasks.produce.outputs.artifacts.absent}}"}
  - name: produce
    archiveLocation: {archiveLogs: true}
    script:
      image: busybox
      command: [sh, -e]
      source: |
        mkdir -p /tmp/out/empty && cd /tmp/out
        echo text > "a b" && chmod 750 "a b" && ln -s "a b" link
        echo going wrong && exit 3
    outputs:
      artifacts:
        - {name: tar, path: /tmp/out}
        - {name: zip, path: /tmp/out, archive: {zip: {}}, globalName: shared}
        - {name: none, path: /tmp/out, archive: {none: {}}}
        - {name: absent, path: /tmp/absent, optional: true}
  - name: consume
    inputs:
      artifacts:
        - {name: given, path: /tmp/given}
        - {name: tar, path: /tmp/tar}
        - {name: zip, path: /work/zip}
        - {name: part, path: /tmp/part, mode: 256}
        - {name: absent, path: /work/absent, optional: true}
    script:
      image: busybox
      command: [sh, -e]
      volumeMounts: [{name: work, mountPath: /work}]
      source: |
        cat /tmp/tar/link /work/zip/link /tmp/part /tmp/given; echo
        stat -c %a "/tmp/tar/a b" "/work/zip/a b" /tmp/part
        ls /work /tmp/tar/empty`), v1alpha1.WorkflowSucceeded)

	assert.Equal(t, "text\ntext\ntext\n$(HOME) raw\n750\n750\n400\n/tmp/tar/empty:\n\n/work:\nzip\n", e.Logs(workflow.PodName(e.Node(workflow, "consume"))))
	folder, keys := "pass/"+workflow.PodName(e.Node(workflow, "produce")), map[string]string{}
	for _, output := range e.outputs(workflow, "produce") {
		if output.S3 != nil {
			assert.Equal(t, artifact.S3{Key: output.S3.Key}, *output.S3, "the status has the key alone")
			keys[output.Name] = strings.TrimPrefix(output.S3.Key, folder)
		}
	}
	assert.Equal(t, map[string]string{"tar": "/tar.tgz", "zip": "/zip.zip", "none": "/out", "main-logs": "/main.log"}, keys)
	assert.Equal(t, "going wrong\n", e.get(folder+"/main.log"))
}

func TestArtifactsThatCannotBeMovedFailTheStepWithTheCause(t *testing.T) {
	e := newArtifactsEnv(t, harness.Options{})
	e.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: wrong}, stringData: {key: not-the-secret}}`)
	wrongKey := `{endpoint: "` + e.store.Address + `", insecure: true, region: us-east-1, bucket: artifacts, key: k,
		accessKeySecret: {name: wrong, key: key}, secretKeySecret: {name: wrong, key: key}}`
	step := func(name, fields string) string {
		return e.SubmitAs(name, `{entrypoint: main, templates: [{name: main, container: {image: busybox, command: [touch, /tmp/made]}, `+fields+`}]}`)
	}
	for name, want := range map[string]string{
		step("key", `inputs: {artifacts: [{name: a, path: /tmp/a, s3: {key: missing}}]}`):                `input artifact "a": load s3://artifacts/missing at .*: it does not exist`,
		step("load", `inputs: {artifacts: [{name: a, path: /tmp/a, optional: true, s3: `+wrongKey+`}]}`): `input artifact "a": load s3://artifacts/k at .*403`,
		step("save", `outputs: {artifacts: [{name: a, path: /tmp/made, s3: `+wrongKey+`}]}`):             `output artifact "a": save to s3://artifacts/k at .*403`,
		step("path", `outputs: {artifacts: [{name: a, path: /tmp/not-made}]}`):                           `output artifact "a": .*/tmp/not-made`,
	} {
		workflow := e.WaitPhase(name, v1alpha1.WorkflowError)
		assert.Regexp(t, want, workflow.Status.Message)
		assert.NotContains(t, workflow.Status.Message, "not-the-secret")
	}
	assert.Empty(t, e.store.Keys())
}

const savesAFile = `{name: save, container: {image: busybox, command: [sh, -c, "echo {{workflow.name}} | tee /tmp/file"]},
	outputs: {artifacts: [{name: file, path: /tmp/file, archive: {none: {}}}]}}`

func TestArtifactRepositoriesFollowEditsButNotInARunningWorkflow(t *testing.T) {
	e := newArtifactsEnv(t, harness.Options{Mode: harness.Namespaced})
	submit := func(name, fields string) string {
		return e.SubmitAs(name, `{entrypoint: save, templates: [`+savesAFile+`], `+fields+`}`)
	}
	set := func(data map[string]string) (version string) {
		configMaps := e.Kube.CoreV1().ConfigMaps(e.Namespace)
		configMap, err := configMaps.Get(t.Context(), artifact.RepositoriesConfigMap, metav1.GetOptions{})
		require.NoError(t, err)
		configMap.Data = data
		configMap, err = configMaps.Update(t.Context(), configMap, metav1.UpdateOptions{})
		require.NoError(t, err)
		return configMap.ResourceVersion
	}

	e.WaitMessage(submit("waits", "artifactRepositoryRef: {configMap: other, key: k}"), `no ConfigMap "other"`)
	e.SetConfigMap("other", "", map[string]string{"k": e.repository("other/{{workflow.name}}")})
	e.WaitPhase("waits", v1alpha1.WorkflowSucceeded)

	e.WaitPhase(submit("began", "suspend: true"), v1alpha1.WorkflowRunning)
	// The router may skip a version that is replaced at once, so the invalid key shows that this one was seen.
	set(map[string]string{"default": e.repository("edited/{{workflow.name}}"), "witness": "s3: ["})
	e.WaitEvent(e.Namespace, string(config.Refused), "data.witness")
	refused := set(map[string]string{"default": "s3: {bukcet: b}"})
	e.WaitEvent(e.Namespace, string(config.Refused), "bukcet")
	e.PatchWorkflow("began", "spec: {suspend: false}")
	e.WaitPhase("began", v1alpha1.WorkflowSucceeded)
	e.WaitPhase(submit("after", ""), v1alpha1.WorkflowSucceeded)

	// The last good value outlasts a restart, and its copy goes once the ConfigMap is mended.
	clustertest.Wait(t, "the copy", e.Kube.CoreV1().ConfigMaps(e.ControllerNamespace), metav1.ListOptions{LabelSelector: "sluice.dev/last-good=ArtifactRepositories"},
		func(copies []*corev1.ConfigMap) bool {
			return len(copies) == 1 && copies[0].Annotations["sluice.dev/source-version"] == refused
		})
	e.Controller.Restart()
	e.WaitPhase(submit("restarted", ""), v1alpha1.WorkflowSucceeded)
	set(map[string]string{"default": e.repository("mended")})
	awaitLastGood(t, e.Env, "ArtifactRepositories")

	assert.Equal(t, []string{"began/began/file", "edited/after/file", "edited/restarted/file", "other/waits/file"}, e.store.Keys())
}

func TestArtifactRepositoryOfTheConfigArchivesLogs(t *testing.T) {
	e := newArtifactsEnv(t, harness.Options{Mode: harness.Namespaced, Stopped: true})
	e.DeleteConfigMap(artifact.RepositoriesConfigMap)
	e.SetConfig("artifactRepository: {s3: {bukcet: b}}")
	e.Controller.Start()
	e.WaitMessage(e.SubmitAs("logs", `{entrypoint: save, templates: [`+savesAFile+`]}`), "bukcet")

	repository := e.store.Repository()
	repository.ArchiveLogs, repository.S3.KeyFormat = new(true), "{{workflow.namespace}}/{{pod.name}}"
	e.SetConfig("artifactRepository: " + string(artifact.Encode(repository)))
	e.WaitPhase("logs", v1alpha1.WorkflowSucceeded)
	assert.Equal(t, "logs\n", e.get(e.Namespace+"/logs/main.log"))
}

func TestArtifactsOfAMemoizedStepAreLoadedAndNotCollected(t *testing.T) {
	e := newArtifactsEnv(t, harness.Options{})
	run := func(name, strategy string) *v1alpha1.Workflow {
		return e.WaitPhase(e.SubmitAs(name, `
entrypoint: main
artifactGC: {strategy: `+strategy+`}
templates:
  - name: main
    steps:
      - - {name: save, template: save}
      - - {name: load, template: load, arguments: {artifacts: [{name: in, from: "{{steps.save.outputs.artifacts.file}}"}]}}
  - `+strings.Replace(savesAFile, "{", "{memoize: {key: k, cache: {configMap: {name: "+e.Namespace+"}}}, ", 1)+`
  - name: load
    inputs: {artifacts: [{name: in, path: /tmp/in}]}
    outputs: {artifacts: [{name: copy, path: /tmp/in, s3: {key: "copy-{{workflow.name}}"}}]}
    container: {image: busybox, command: [cat, /tmp/in]}`), v1alpha1.WorkflowSucceeded)
	}
	first := run("first", "Never")
	memoWait(t, e.Env, e.ControllerNamespace, memoHolds("k", "first"))
	second := run("second", "OnWorkflowCompletion")
	assert.Equal(t, "first\n", e.Logs(second.PodName(e.Node(second, "load"))))
	e.WaitWorkflow("second", "no finalizer", collected)
	assert.Equal(t, []string{"copy-first", e.outputs(first, "save")[0].S3.Key}, e.store.Keys())
}

func TestArtifactsPassThroughAPluginOfTheConfig(t *testing.T) {
	e := newArtifactsEnv(t, harness.Options{Mode: harness.Namespaced, Stopped: true, Config: `
artifactDrivers: [{name: files, image: plugin}]
images: {plugin: {entrypoint: [` + testbed.PluginProgram + `]}}
artifactRepository: {plugin: {name: files, configuration: /store, keyFormat: saved}}`})
	e.DeleteConfigMap(artifact.RepositoriesConfigMap)
	e.Controller.Start()
	e.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: store}, spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Mi}}}}`)
	const volumes, mounts = `volumes: [{name: store, persistentVolumeClaim: {claimName: store}}]`, `volumeMounts: [{name: store, mountPath: /store}]`
	// A step's plugins have the mounts of the containers that they serve.
	const patch = volumes + `, podSpecPatch: "{initContainers: [{name: init, ` + mounts + `}], containers: [{name: wait, ` + mounts + `}]}"`
	load := `{name: load, ` + patch + `, container: {image: busybox, command: [cat, /tmp/in]},
		inputs: {artifacts: [{name: in, path: /tmp/in, plugin: {key: saved/file}}]}}`
	workflow := e.WaitPhase(e.SubmitAs("plugin", `
entrypoint: main
artifactGC: {strategy: OnWorkflowCompletion, podSpecPatch: "{`+volumes+`, initContainers: [{name: main-files, `+mounts+`}]}"}
templates:
  - {name: main, steps: [[{name: save, template: save}], [{name: load, template: load}]]}
  - `+strings.Replace(savesAFile, "{", "{"+patch+", ", 1)+`
  - `+load), v1alpha1.WorkflowSucceeded)
	assert.Equal(t, "plugin\n", e.Logs(workflow.PodName(e.Node(workflow, "load"))))
	e.WaitWorkflow("plugin", "no finalizer", collected)
	e.WaitMessage(e.Submit(`{entrypoint: load, templates: [`+load+`]}`), "plugin://files/saved/file: it does not exist")
}

func TestArtifactsExampleRunsWithNoSetUp(t *testing.T) {
	harness.New(t, harness.Options{RealPods: true}).NeedMounts()
	dir := t.TempDir()
	output, code := runSluice(t, "", "run", filepath.Join(harness.Root(t), "examples", "artifacts.yaml"), "--output-dir", dir)
	require.Zero(t, code, output)
	reports, err := filepath.Glob(filepath.Join(dir, "artifacts-*", "report", "report"))
	require.NoError(t, err)
	require.Len(t, reports, 1, output)
	report, err := os.ReadFile(reports[0])
	require.NoError(t, err)
	assert.Equal(t, "long:12\nshort:4\n", string(report))
}
