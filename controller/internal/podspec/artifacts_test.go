package podspec

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/localcluster/clustertest"
)

const (
	repository = "s3: {endpoint: store.example, bucket: b, key: etl/pod, accessKeySecret: {name: store, key: id}}"
	archive    = "archiveLocation: {" + repository + "}\n"
	withLogs   = "archiveLocation: {archiveLogs: true, " + repository + "}\n"
	withInput  = "inputs: {artifacts: [{name: code, path: /src, git: {repo: r, passwordSecret: {name: git, key: pw}}}]}\n"
	withReport = "outputs: {artifacts: [{name: report, path: /out//report/, optional: true}]}\n"
)

func named(t *testing.T, pod *corev1.Pod, name string) *corev1.Container {
	t.Helper()
	container := (&builder{pod: pod}).container(name)
	require.NotNil(t, container, name)
	return container
}

func names(pod *corev1.Pod) []string {
	var all []string
	for container := range allContainers(pod) {
		all = append(all, container.Name)
	}
	return all
}

func mountedBy(pod *corev1.Pod, volume string) []string {
	var users []string
	for container := range allContainers(pod) {
		if slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume }) {
			users = append(users, container.Name)
		}
	}
	return users
}

func afterDashes(container *corev1.Container) []string {
	return container.Command[slices.Index(container.Command, "--")+1:]
}

func TestAStepPaysOnlyForTheFilesThatItHas(t *testing.T) {
	bare := build(t, request(t, "", plain), Settings{})
	assert.Equal(t, bare, build(t, request(t, "", plain+archive+"inputs: {artifacts: [{name: a, path: /a, optional: true}]}"), Settings{}))
	for template, want := range map[string][]string{
		withInput:                        {LoaderName, "main"},
		withLogs:                         {"init", UploaderName, "main"},
		archive + withInput + withReport: {"init", LoaderName, UploaderName, "main"},
	} {
		r := request(t, "", plain+template)
		pod := build(t, r, Settings{})
		assert.Equal(t, want, names(pod))
		uploads := slices.Contains(want, UploaderName)
		assert.Equal(t, uploads, isWrapped(named(t, pod, "main")))
		assert.Equal(t, uploads, NeedsExecutor(r.Template, false))
		assert.Equal(t, uploads, pod.Spec.ShareProcessNamespace == nil)
	}
}

func TestEachHelperAloneHasItsCredentials(t *testing.T) {
	pod := build(t, request(t, "", plain+withLogs+withInput+withReport+`
initContainers: [{name: prep, mirrorVolumeMounts: true}]
sidecars: [{name: proxy, mirrorVolumeMounts: true}]`), Settings{})
	for helper, want := range map[string]string{
		LoaderName:   "{name: git, optional: true, items: [{key: pw, path: git/pw}]}",
		UploaderName: "{name: store, optional: true, items: [{key: id, path: store/id}]}",
	} {
		assert.Equal(t, []string{helper}, mountedBy(pod, helper+"-credentials"))
		assertYAML(t, "sources: [{secret: "+want+"}]", findVolume(pod.Spec.Volumes, helper+"-credentials").Projected)
	}
	assert.Nil(t, pod.Spec.ShareProcessNamespace)
	assert.Equal(t, []string{LoaderName, "prep", "main", "proxy"}, mountedBy(pod, inputsVolume))

	assertYAML(t, "[{name: report, path: /out/report, optional: true}]", taskOf(t, pod).Artifacts)
	task, err := artifact.TaskFromEnvironment(func(name string) string { return variable(named(t, pod, UploaderName), name) })
	require.NoError(t, err)
	assert.Equal(t, []string{"uid-1", "etl/pod", "report", "main"}, []string{task.Workflow.UID, task.Archive.S3.Key, task.Artifacts[0].Name, task.Logs[0]})
}

func TestWhereInputsAreLoaded(t *testing.T) {
	pod := build(t, request(t, "volumes: [{name: work, emptyDir: {}}, {name: cache, emptyDir: {}}]", `
container:
  env: [{name: RUN, value: "7"}, {name: OTHER, value: x}]
  volumeMounts:
    - {name: work, mountPath: /work/, readOnly: true}
    - {name: cache, mountPath: /work/cache, subPathExpr: $(RUN)}
    - {name: cache, mountPath: /src/cache}
inputs:
  artifacts:
    - {name: lying, path: /work/$(a), raw: {data: x}}
    - {name: inner, path: /work/cache, raw: {data: x}}
    - {name: beside, path: /workshop, raw: {data: x}}
    - {name: above, path: /src, raw: {data: x}}
    - {name: nested, path: src/vendor, raw: {data: x}}`), Settings{})
	loader := named(t, pod, LoaderName)
	assert.Equal(t, []string{
		"/mainctrfs/work/$$(a)", "/mainctrfs/work/cache", inputsDir + "/beside", inputsDir + "/above", inputsDir + "/nested",
	}, afterDashes(loader))
	assertYAML(t, `
- {name: sluice-scratch, mountPath: /argo/scratch}
- {name: work, mountPath: /mainctrfs/work}
- {name: cache, mountPath: /mainctrfs/work/cache, subPathExpr: $(RUN)}
- {name: input-artifacts, mountPath: /argo/inputs/artifacts}`, loader.VolumeMounts)
	assert.Equal(t, []string{"7", ""}, []string{variable(loader, "RUN"), variable(loader, "OTHER")})
	assertYAML(t, `
- {name: input-artifacts, subPath: beside, mountPath: /workshop}
- {name: input-artifacts, subPath: above, mountPath: /src}
- {name: input-artifacts, subPath: nested, mountPath: /src/vendor}`, named(t, pod, "main").VolumeMounts[3:])
}

func TestTheLoadersUser(t *testing.T) {
	const claim = "volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]\n"
	const onClaim = "container: {volumeMounts: [{name: v, mountPath: /src}]}\n"
	for _, c := range []struct{ spec, container, want string }{
		{"", plain, "{runAsNonRoot: true}"},
		{"", "container: {securityContext: {runAsUser: 7, runAsGroup: 8}}\n", "{runAsNonRoot: true, runAsUser: 7, runAsGroup: 8}"},
		{claim, onClaim, "{runAsNonRoot: false, runAsUser: 0}"},
		{claim + "securityContext: {runAsNonRoot: true}", onClaim, "{runAsNonRoot: true}"},
	} {
		got := named(t, build(t, request(t, c.spec, c.container+withInput), Settings{}), LoaderName).SecurityContext
		assertYAML(t, c.want, corev1.SecurityContext{RunAsNonRoot: got.RunAsNonRoot, RunAsUser: got.RunAsUser, RunAsGroup: got.RunAsGroup})
	}
}

func TestTheUploadersResources(t *testing.T) {
	const template = "container: {resources: {requests: {cpu: 8}, limits: {memory: 1Gi}}}\n" + withLogs
	assertYAML(t, "{requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 256Mi}}",
		named(t, build(t, request(t, "", template), Settings{}), UploaderName).Resources)
	assertYAML(t, "{limits: {memory: 2Gi}}",
		named(t, build(t, request(t, "", template, "{containers: [{name: wait, resources: {limits: {memory: 2Gi}}}]}"), Settings{}), UploaderName).Resources)
}

func TestAPluginRunsBesideItsHelper(t *testing.T) {
	r := request(t, "", plain+"inputs: {artifacts: [{name: a, path: /a, plugin: {name: tape, configuration: c, key: k}}]}")
	_, err := Build(r, Settings{})
	assert.ErrorContains(t, err, `plugin "tape" is not among the artifactDrivers`)

	pod := build(t, r, Settings{ArtifactDrivers: []artifact.Driver{{Name: "tape", Image: "driver", ConnectionTimeoutSeconds: 9}}})
	require.Equal(t, []string{"sluice-load-tape", LoaderName, "main"}, names(pod))
	plugin, loader := &pod.Spec.InitContainers[0], &pod.Spec.InitContainers[1]
	assert.Equal(t, []string{"/tmp/artifact-plugins/tape/socket", "driver", "Always"},
		slices.Concat(plugin.Command, plugin.Args, []string{plugin.Image, string(*plugin.RestartPolicy)}))
	assert.Equal(t, loader.VolumeMounts, plugin.VolumeMounts)
	assert.Equal(t, []int64{pluginUser, pluginUser}, []int64{*plugin.SecurityContext.RunAsUser, *loader.SecurityContext.RunAsUser})
	assert.Nil(t, pod.Spec.ShareProcessNamespace)
	task, err := artifact.TaskFromEnvironment(func(name string) string { return variable(loader, name) })
	require.NoError(t, err)
	assert.EqualValues(t, 9, task.Artifacts[0].Plugin.ConnectionTimeoutSeconds)
}

func TestRefusedArtifacts(t *testing.T) {
	input := func(fields string) string { return "inputs: {artifacts: [{name: a, " + fields + "}]}" }
	for want, r := range map[string]Request{
		`artifact "report": no artifact repository`: request(t, "", plain+withReport),
		"archiveLogs: no artifact repository":       request(t, "", plain+"archiveLocation: {archiveLogs: true}"),
		`input artifact "a": was not supplied`:      request(t, "", plain+archive+input("path: /a")),
		`input artifact "a": path is required`:      request(t, "", plain+input("raw: {data: x}")),
		"inputs.artifacts[0].pth: unknown field":    request(t, "", plain+input("pth: /a")),
		`"/out/../etc" leads out of "/out"`:         request(t, "", plain+archive+"outputs: {artifacts: [{name: a, path: /out/../etc}]}"),
		"needs the executor for its input":          request(t, "nodeSelector: {kubernetes.io/os: windows}", plain+withInput),
		"restartPolicy must be Never for a step":    request(t, "", plain+withLogs, "{restartPolicy: OnFailure}"),
		`the volume "v", which cannot be written`: request(t, "volumes: [{name: v, configMap: {}}]",
			"container: {volumeMounts: [{name: v, mountPath: /src}]}\n"+withInput),
	} {
		_, err := Build(r, Settings{})
		assert.ErrorContains(t, err, want)
	}
}

func TestWhatTheUploaderLeaves(t *testing.T) {
	assertYAML(t, "[{name: main-logs, s3: {key: k}}]",
		SavedByUploader(&corev1.ContainerStateTerminated{Message: `{"saved": [{"name": "main-logs", "s3": {"key": "k"}}]}`}))
	failed := &corev1.ContainerStateTerminated{ExitCode: 64, Message: artifact.MessagePrefix + "no bucket"}
	assert.Empty(t, SavedByUploader(failed))
	message, _ := ExecutorError(failed)
	assert.Equal(t, "no bucket", message)
}

func TestTheFullestPodIsValidAndRestricted(t *testing.T) {
	cluster, namespace := clustertest.Shared(t), clustertest.Namespace(t)
	_, err := cluster.Apply(t.Context(), "", []byte(`{apiVersion: v1, kind: Namespace, metadata: {name: `+namespace+
		`, labels: {pod-security.kubernetes.io/enforce: restricted}}}`))
	require.NoError(t, err)
	const safe = "image: x, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}"
	r := request(t, `
securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
executor: {serviceAccountName: reporter}
volumes: [{name: work, persistentVolumeClaim: {claimName: c}}]`, withLogs+withReport+`
inputs: {artifacts: [{name: a, path: /work/a, raw: {data: x}}, {name: b, path: /b, s3: {key: k}}]}
sidecars: [{name: proxy, mirrorVolumeMounts: true, `+safe+`}]
containerSet:
  volumeMounts: [{name: work, mountPath: /work}]
  containers:
    - {name: init, command: [a], args: [`+strings.Repeat("x", argumentBytes+1)+`], `+safe+`}
    - {name: main, command: [b], dependencies: [init], resources: {limits: {cpu: 100m}}, `+safe+`}`)
	r.Workflow.Namespace = namespace
	_, err = cluster.Kube.CoreV1().Pods(namespace).Create(t.Context(), build(t, r, Settings{}), metav1.CreateOptions{})
	assert.NoError(t, err)
}
