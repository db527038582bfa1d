package podspec

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/executor"
	"sluice.dev/sluice/internal/limits"
)

const (
	plain      = "container: {image: busybox, command: [echo]}\n"
	withOutput = plain + "outputs: {parameters: [{name: out, valueFrom: {path: /tmp/out, default: none}}]}\n"
)

func parse[T any](t testing.TB, text string) *T {
	t.Helper()
	value := new(T)
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), value))
	return value
}

func request(t testing.TB, spec, template string, patches ...string) Request {
	t.Helper()
	r := Request{
		Workflow: &v1alpha1.Workflow{ObjectMeta: metav1.ObjectMeta{Name: "etl", Namespace: "team", UID: "uid-1"}},
		Node:     &v1alpha1.NodeStatus{ID: v1alpha1.NodeID("etl", "etl.load"), Name: "etl.load", TemplateName: "load"},
		Spec:     parse[v1alpha1.WorkflowSpec](t, spec),
		Template: parse[v1alpha1.Template](t, template),
	}
	for _, patch := range patches {
		text, err := yaml.YAMLToJSON([]byte(patch))
		require.NoError(t, err)
		r.Patches = append(r.Patches, text)
	}
	return r
}

func build(t testing.TB, r Request, settings Settings) *corev1.Pod {
	t.Helper()
	spec, template := r.Spec.DeepCopy(), r.Template.DeepCopy()
	pod, err := Build(r, settings)
	require.NoError(t, err)
	require.Equal(t, spec, r.Spec, "Build changed the spec")
	require.Equal(t, template, r.Template, "Build changed the template")
	return pod
}

func assertYAML(t *testing.T, want string, got any) {
	t.Helper()
	text, err := yaml.Marshal(got)
	require.NoError(t, err)
	assert.YAMLEq(t, want, string(text))
}

func taskOf(t *testing.T, pod *corev1.Pod) *executor.Task {
	t.Helper()
	task, err := executor.TaskFromEnvironment(func(name string) string { return variable(&pod.Spec.InitContainers[0], name) })
	require.NoError(t, err)
	return task
}

func variable(container *corev1.Container, name string) (value string) {
	for _, v := range container.Env {
		if v.Name == name {
			value = v.Value
		}
	}
	return value
}

func TestAPlainStepIsOneContainer(t *testing.T) {
	r := request(t, "podGC: {strategy: OnPodSuccess}", plain)
	pod := build(t, r, Settings{InstanceID: "blue", PodGCDelay: 5 * time.Second})
	hash := strings.TrimPrefix(r.Node.ID, "etl-")
	assertYAML(t, `
metadata:
  name: etl-load-`+hash+`
  namespace: team
  finalizers: [workflows.argoproj.io/status]
  labels:
    workflows.argoproj.io/workflow: etl
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/controller-instanceid: blue
  annotations:
    kubectl.kubernetes.io/default-container: main
    workflows.argoproj.io/node-id: etl-`+hash+`
    workflows.argoproj.io/node-name: etl.load
    workflows.argoproj.io/pod-gc-strategy: OnPodSuccess/5s
  ownerReferences:
    - {apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: etl, uid: uid-1, controller: true, blockOwnerDeletion: true}
spec:
  restartPolicy: Never
  shareProcessNamespace: true
  containers:
    - name: main
      image: busybox
      command: [echo]
      resources: {}
      env:
        - {name: ARGO_CONTAINER_NAME, value: main}
        - {name: ARGO_NODE_ID, value: etl-`+hash+`}
        - {name: ARGO_INCLUDE_SCRIPT_OUTPUT, value: "false"}
        - {name: ARGO_DEADLINE, value: "0001-01-01T00:00:00Z"}
        - {name: ARGO_WORKFLOW_NAME, value: etl}
        - {name: ARGO_PROGRESS_FILE, value: /dev/null}
status: {}
`, pod)
	assert.Empty(t, build(t, r, Settings{NoFinalizer: true}).Finalizers)
}

func TestUsersCannotChangeTheControllersMetadata(t *testing.T) {
	r := request(t, `podMetadata: {labels: {team: a, tier: a, workflows.argoproj.io/controller-instanceid: other}}`, plain+`
metadata:
  labels: {tier: b, workflows.argoproj.io/completed: "true", workflows.argoproj.io/workflow: other}
  annotations: {workflows.argoproj.io/node-id: other, sluice.dev/reports-outputs: "true", sluice.dev/script: x}`)
	r.OnExit = true
	pod := build(t, r, Settings{})
	assert.Equal(t, map[string]string{
		"team": "a", "tier": "b", v1alpha1.LabelWorkflow: "etl", v1alpha1.LabelCompleted: "false", v1alpha1.LabelOnExit: "true",
	}, pod.Labels)
	assert.Equal(t, r.Node.ID, pod.Annotations[v1alpha1.AnnotationNodeID])
	assert.NotContains(t, pod.Annotations, AnnotationReports)
	assert.NotContains(t, pod.Annotations, AnnotationScript)
}

func TestPrecedence(t *testing.T) {
	const shared = `
nodeSelector: {pool: X}
affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: X}]}}
tolerations: [{key: X}]
`
	const direct = `
schedulerName: X
serviceAccountName: X
securityContext: {seLinuxOptions: {user: X}}
resourceClaims: [{name: X}]
`
	at := func(level, text string) string { return strings.ReplaceAll(text, "X", level) }
	const workflowOnly = "imagePullSecrets: [{name: pull}]\nhostNetwork: true\ndnsPolicy: None\ndnsConfig: {searches: [corp]}\n"
	spec := at("wf", shared+direct) + workflowOnly + `
podPriorityClassName: wf
hostAliases: [{ip: wf}]
podResources: {limits: {cpu: "1"}}
automountServiceAccountToken: false`
	fromSpec := at("wf", direct) + `
priorityClassName: wf
hostAliases: [{ip: wf}]
resources: {limits: {cpu: "1"}}
automountServiceAccountToken: false`

	for name, c := range map[string]struct{ template, boundary, want string }{
		"workflow":           {want: at("wf", shared) + fromSpec},
		"enclosing template": {boundary: at("dag", shared+direct), want: at("dag", shared) + fromSpec},
		"template": {
			boundary: at("dag", shared),
			template: at("own", shared+direct) + `
priorityClassName: own
hostAliases: [{ip: own}]
podResources: {requests: {cpu: "2"}}
automountServiceAccountToken: true`,
			want: at("own", shared+direct) + `
priorityClassName: own
hostAliases: [{ip: wf}, {ip: own}]
resources: {requests: {cpu: "2"}}
automountServiceAccountToken: true`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := request(t, spec, plain+c.template)
			r.Boundary = parse[v1alpha1.Template](t, c.boundary)
			got := build(t, r, Settings{}).Spec
			got.Containers, got.ShareProcessNamespace = nil, nil
			assertYAML(t, workflowOnly+"restartPolicy: Never\ncontainers: null\n"+c.want, got)
		})
	}
}

func TestTheTemplateLiesOverMainContainerAndPatchesOverBoth(t *testing.T) {
	base := parse[corev1.Container](t, `{name: x, imagePullPolicy: Never, env: [{name: A, value: base}, {name: B, value: base}], resources: {limits: {cpu: 1, memory: 1Gi}}}`)
	pod := build(t, request(t, "", `container: {image: busybox, env: [{name: B, value: own}], resources: {limits: {cpu: 2}}}`,
		`{priorityClassName: first, hostname: first, containers: [{name: main, resources: {limits: {memory: 2Gi}}}]}`,
		`{priorityClassName: second}`,
	), Settings{MainContainer: base})
	main := &pod.Spec.Containers[0]
	assert.Equal(t, []string{"main", "Never", "base", "own", "second", "first"},
		[]string{main.Name, string(main.ImagePullPolicy), variable(main, "A"), variable(main, "B"), pod.Spec.PriorityClassName, pod.Spec.Hostname})
	assertYAML(t, `limits: {cpu: "2", memory: 2Gi}`, main.Resources)
}

func TestPatchesWrittenForArgosContainers(t *testing.T) {
	const patch = `{containers: [{name: wait, resources: {limits: {cpu: 1}}}], initContainers: [{name: init, resources: {limits: {cpu: 3}}}]}`
	pod := build(t, request(t, "", plain, patch), Settings{})
	assert.Len(t, pod.Spec.Containers, 1)
	assert.Empty(t, pod.Spec.InitContainers)

	pod = build(t, request(t, "", withOutput, patch), Settings{})
	require.Len(t, pod.Spec.InitContainers, 1)
	assertYAML(t, `limits: {cpu: "3"}`, pod.Spec.InitContainers[0].Resources)
	assert.Equal(t, DefaultExecutorImage, pod.Spec.InitContainers[0].Image)
}

func TestPatchesCannotRemoveTheExecutor(t *testing.T) {
	pod := build(t, request(t, "", withOutput, `{$patch: replace, restartPolicy: Never, containers: [{name: main, image: other, command: [date]}]}`), Settings{})
	command := pod.Spec.Containers[0].Command
	assert.Equal(t, []string{executorPath, "date"}, []string{command[0], command[len(command)-1]})
	assert.Len(t, pod.Spec.InitContainers, 1)
	assert.NotNil(t, findVolume(pod.Spec.Volumes, executorVolume))
}

func TestRefusals(t *testing.T) {
	long := strings.Repeat("x", argumentBytes)
	build(t, request(t, "", "container: {args: ["+long+"], env: [{name: A, value: "+long[2:]+"}]}"), Settings{})

	for want, r := range map[string]Request{
		`unknown field "metadata"`:                      request(t, "", plain, `{metadata: {finalizers: null}}`),
		`unknown field "containers[0].resource"`:        request(t, "", plain, `{containers: [{name: main, resource: {}}]}`),
		"podSpecPatch: json: cannot unmarshal":          request(t, "", plain, `{hostNetwork: sure}`),
		`adds the container "mian"`:                     request(t, "", plain, `{containers: [{name: mian, tty: true}]}`),
		`must leave the container "main"`:               request(t, "", plain, `{containers: [{name: main, $patch: delete}]}`),
		"restartPolicy must be":                         request(t, "", plain, `{restartPolicy: Always}`),
		"volume 'data' not found":                       request(t, "", `container: {volumeMounts: [{name: data, mountPath: /d}]}`),
		"activeDeadlineSeconds: must be":                request(t, "", plain+"activeDeadlineSeconds: soon"),
		`container "main": command[1] has 131072 bytes`: request(t, "", "container: {command: [a, x"+long+"]}"),
		`container "prep": env A has 131070 bytes`:      request(t, "", plain+"initContainers: [{name: prep, env: [{name: A, value: "+long[1:]+"}]}]"),
		"command[0] holds a NUL":                        request(t, "", `container: {command: ["a\0"]}`),
		"executor.serviceAccountName must not be":       request(t, "automountServiceAccountToken: false", withOutput),
		"neither a container nor a script":              request(t, "", "suspend: {}"),
	} {
		_, err := Build(r, Settings{})
		assert.ErrorContains(t, err, want)
	}
}

func TestOnlyUsedVolumesAreAdded(t *testing.T) {
	r := request(t, `
volumes: [{name: unused, emptyDir: {}}, {name: both, secret: {secretName: wf}}, {name: config, configMap: {name: c}}]
volumeClaimTemplates: [{metadata: {name: work}}]`, `
volumes: [{name: both, secret: {secretName: own}}]
container: {volumeMounts: [{name: both, mountPath: /b}, {name: work, mountPath: /w}]}
initContainers: [{name: prep, mirrorVolumeMounts: true, volumeMounts: [{name: config, mountPath: /b}]}]`)
	r.Workflow.Status.PersistentVolumeClaims = ClaimVolumes(r.Workflow, r.Spec)
	pod := build(t, r, Settings{})
	assertYAML(t, `[{name: both, secret: {secretName: own}}, {name: config, configMap: {name: c}}, {name: work, persistentVolumeClaim: {claimName: etl-work}}]`, pod.Spec.Volumes)
	assertYAML(t, `[{name: config, mountPath: /b}, {name: work, mountPath: /w}]`, pod.Spec.InitContainers[0].VolumeMounts)
}

func TestTheShorterDeadlineWins(t *testing.T) {
	now := time.Unix(1e9, 0)
	for _, c := range []struct {
		own  string
		left time.Duration
		want int64
	}{{"30", 0, 30}, {`"30"`, time.Hour, 30}, {"30", 9500 * time.Millisecond, 10}, {"null", time.Minute, 60}, {"30", -time.Minute, 1}} {
		r := request(t, "", plain+"activeDeadlineSeconds: "+c.own)
		if c.left != 0 {
			r.Deadline = now.Add(c.left)
		}
		assert.Equal(t, &c.want, build(t, r, Settings{Now: now}).Spec.ActiveDeadlineSeconds, c)
	}
}

func TestARetryAvoidsEarlierHostsInEveryTerm(t *testing.T) {
	const rule = "{key: kubernetes.io/hostname, operator: NotIn, values: [a, b]}"
	const required = "nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: "
	for spec, want := range map[string]string{
		"": "[{matchExpressions: [" + rule + "]}]",
		"affinity: {" + required + "[{matchExpressions: [{key: k, operator: Exists}]}, {matchFields: [{key: f, operator: Exists}]}]}}}": "[{matchExpressions: [{key: k, operator: Exists}, " + rule + "]}, {matchFields: [{key: f, operator: Exists}], matchExpressions: [" + rule + "]}]",
	} {
		r := request(t, spec, plain)
		r.AvoidHosts = []string{"b", "", "a", "b"}
		assertYAML(t, required+want+"}}", build(t, r, Settings{}).Spec.Affinity)
	}
}

func TestAScriptNeedsNoInitContainer(t *testing.T) {
	r := request(t, "", "script: {image: python, command: [python], args: [-u]}")
	r.Template.Script.Source = "print('$(HOME) $$ {{x}}')\r\n"
	pod := build(t, r, Settings{})
	assert.Empty(t, pod.Spec.InitContainers)
	assert.Equal(t, r.Template.Script.Source, pod.Annotations[AnnotationScript])
	assert.Equal(t, []string{"-u", "/argo/staging/script"}, pod.Spec.Containers[0].Args)
	assert.NotNil(t, findVolume(pod.Spec.Volumes, scriptVolume).DownwardAPI)
}

// noise returns text that compresses badly.
func noise(size int) string {
	random, text := rand.New(rand.NewPCG(1, 2)), make([]byte, size)
	for i := range text {
		text[i] = byte(' ' + random.IntN(95))
	}
	return string(text)
}

func TestALargeScriptGoesThroughTheInitContainer(t *testing.T) {
	r := request(t, "", "script: {image: python, command: [python]}")
	r.Template.Script.Source = noise(limits.ParameterBytes)
	pod := build(t, r, Settings{})
	assert.NotContains(t, pod.Annotations, AnnotationScript)
	assert.NotContains(t, pod.Annotations, AnnotationReports)
	assert.Equal(t, []string{"python"}, pod.Spec.Containers[0].Command)
	assert.True(t, taskOf(t, pod).Script == r.Template.Script.Source, "the source changed")
	assert.NoError(t, (&builder{pod: pod}).checkArguments())
}

func TestTheExecutorsTask(t *testing.T) {
	r := request(t, "executor: {serviceAccountName: reporter}\nautomountServiceAccountToken: false", withOutput, "{terminationGracePeriodSeconds: 7}")
	r.CaptureResult = true
	pod := build(t, r, Settings{InstanceID: "blue", ExecutorImage: "flag", Executor: &corev1.Container{Image: "config", ImagePullPolicy: "Never"}})
	assertYAML(t, `
version: 2
report:
  name: `+r.Node.ID+`
  namespace: team
  labels: {workflows.argoproj.io/workflow: etl, workflows.argoproj.io/controller-instanceid: blue}
  ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: etl, uid: uid-1}]
captureResult: true
graceSeconds: 7
parameters: [{name: out, valueFrom: {path: /tmp/out, default: none}}]`, taskOf(t, pod))
	installer := pod.Spec.InitContainers[0]
	assert.Equal(t, "flag Never", installer.Image+" "+string(installer.ImagePullPolicy))
	assert.Equal(t, "true", pod.Annotations[AnnotationReports])
	assert.Equal(t, "reporter.service-account-token", findVolume(pod.Spec.Volumes, executorTokenVolume).Secret.SecretName)
	assert.Equal(t, []string{RelayName}, mountedBy(pod, executorTokenVolume))
	assert.Contains(t, named(t, pod, "main").Command, "--relayed")
}

func TestTheInitContainerFitsItsPod(t *testing.T) {
	pod := build(t, request(t, "securityContext: {runAsUser: 0}", `
script: {source: 'echo 1/2 > $ARGO_PROGRESS_FILE', command: [sh], resources: {limits: {cpu: 1, example.com/gpu: 1}}}
initContainers: [{name: init, image: own}]`), Settings{})
	installer := pod.Spec.InitContainers[0]
	assert.Equal(t, "sluice-init", installer.Name)
	assert.Nil(t, installer.SecurityContext.RunAsNonRoot, "the kubelet would refuse to start it as root")
	assertYAML(t, `limits: {cpu: "1"}`, installer.Resources)
	assert.Equal(t, progressPath, variable(&pod.Spec.Containers[0], progressVariable))
}

func TestListedEntrypoints(t *testing.T) {
	settings := Settings{Images: map[string]Image{"tool": {Entrypoint: []string{"run", "$(X)"}, Cmd: []string{"$$"}}, "shell": {Cmd: []string{"sh"}}}}
	for container, want := range map[string][]string{
		"{image: tool}":                 {"run", "$$(X)", "$$$$"},
		"{image: tool, args: [$(Y)]}":   {"run", "$$(X)", "$(Y)"},
		"{image: tool, command: [own]}": {"own"},
		"{image: shell}":                {"sh"},
		"{image: unlisted, args: [a]}":  {"a"},
	} {
		main := build(t, request(t, "", "container: "+container), settings).Spec.Containers[0]
		assert.Equal(t, want, append(main.Command, main.Args...), container)
	}
}

func TestPrerequisites(t *testing.T) {
	r := request(t, `
volumeClaimTemplates: [{metadata: {name: work, labels: {a: b}, annotations: {c: d}}, spec: {storageClassName: fast}}]
podDisruptionBudget: {minAvailable: 9}`, plain)
	needed := PrerequisitesOf(r.Workflow, r.Spec)
	require.Len(t, needed.Claims, 1)
	claim, budget := needed.Claims[0], needed.DisruptionBudget
	assert.Equal(t, []string{"etl-work", "team", "fast", "d"}, []string{claim.Name, claim.Namespace, *claim.Spec.StorageClassName, claim.Annotations["c"]})
	assert.Equal(t, map[string]string{"a": "b", v1alpha1.LabelWorkflow: "etl"}, claim.Labels)
	assertYAML(t, "{minAvailable: 9, selector: {matchLabels: {workflows.argoproj.io/workflow: etl}}}", budget.Spec)
	assert.True(t, metav1.IsControlledBy(claim, r.Workflow) && metav1.IsControlledBy(budget, r.Workflow))
	assert.Len(t, r.Spec.VolumeClaimTemplates[0].Labels, 1)
}

func TestExecutorError(t *testing.T) {
	message, ok := ExecutorError(&corev1.ContainerStateTerminated{ExitCode: 64, Message: "executor: no file"})
	assert.True(t, ok)
	assert.Equal(t, "no file", message)
	for _, state := range []*corev1.ContainerStateTerminated{nil, {ExitCode: 64, Message: "usage"}, {ExitCode: 1, Message: "executor: no file"}} {
		_, ok := ExecutorError(state)
		assert.False(t, ok, state)
	}
}

func BenchmarkBuild(b *testing.B) {
	for name, template := range map[string]string{"plain": plain, "outputs": withOutput} {
		r := request(b, "", template)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Build(r, Settings{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
