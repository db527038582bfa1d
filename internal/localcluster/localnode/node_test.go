package localnode_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/internal/localcluster/localnode"
	"sluice.dev/sluice/internal/localcluster/podlife"
)

// probeVariable makes the test binary, as a pod's command, ask the API server and dial the address in it.
const probeVariable = "LOCALNODE_TEST_PROBE"

func TestMain(m *testing.M) {
	if address := os.Getenv(probeVariable); address != "" {
		probe(address)
	}
	if address := os.Getenv(serveVariable); address != "" {
		serve(address)
	}
	if url := os.Getenv(fetchVariable); url != "" {
		fetch(url)
	}
	localnode.Dispatch()
	os.Setenv("LOCALNODE_TEST_HOST", "must not reach a pod")
	os.Exit(m.Run())
}

func probe(address string) {
	config, err := rest.InClusterConfig()
	if err == nil {
		_, err = discovery.NewDiscoveryClientForConfigOrDie(config).ServerVersion()
	}
	_, dialErr := net.Dial("tcp", address)
	fmt.Printf("api: %v, other: %t\n", err, dialErr == nil)
	os.Exit(0)
}

type fixture struct {
	*testing.T
	namespace string
	pods      corev1client.PodInterface
	node      *localnode.Node
}

func start(t *testing.T, options localnode.Options) *fixture {
	t.Parallel()
	options.Namespace = clustertest.Namespace(t)
	node, err := localnode.Start(t.Context(), clustertest.Shared(t), options)
	require.NoError(t, err)
	t.Cleanup(node.Stop)
	return &fixture{t, options.Namespace, clustertest.Shared(t).Kube.CoreV1().Pods(options.Namespace), node}
}

func startSandboxed(t *testing.T, options localnode.Options) *fixture {
	f := start(t, options)
	if !f.node.Sandboxed() {
		t.Skip("needs bubblewrap: ", f.node.Notice())
	}
	return f
}

func inBothModes(t *testing.T, test func(f *fixture)) {
	t.Parallel()
	t.Run("sandboxed", func(t *testing.T) { test(startSandboxed(t, localnode.Options{})) })
	t.Run("plain", func(t *testing.T) { test(start(t, localnode.Options{NoSandbox: true})) })
}

func (f *fixture) apply(manifest string) {
	_, err := clustertest.Shared(f).Apply(f.Context(), f.namespace, []byte(manifest))
	require.NoError(f, err)
}

// create makes a pod from the YAML of its spec, and gives its containers an image.
func (f *fixture) create(name, spec string) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"team": "a"}}}
	require.NoError(f, yaml.UnmarshalStrict([]byte(spec), &pod.Spec))
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			containers[i].Image = "unused"
		}
	}
	_, err := f.pods.Create(f.Context(), pod, metav1.CreateOptions{})
	require.NoError(f, err)
}

func (f *fixture) run(name, spec string) *corev1.Pod {
	f.create(name, spec)
	return f.ended(name)
}

func (f *fixture) ended(name string) *corev1.Pod {
	return clustertest.WaitFor(f, "the pod's end", f.pods, name, podlife.Ended)
}

func (f *fixture) logs(name string, options corev1.PodLogOptions) string {
	options.Container = "main"
	logs, err := f.pods.GetLogs(name, &options).DoRaw(f.Context())
	require.NoError(f, err)
	return string(logs)
}

// follow returns the rest of a pod's log once its first line is out.
func (f *fixture) follow(name string) io.Reader {
	clustertest.WaitFor(f, "the start", f.pods, name, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
	stream, err := f.pods.GetLogs(name, &corev1.PodLogOptions{Follow: true}).Stream(f.Context())
	require.NoError(f, err)
	f.Cleanup(func() { stream.Close() })
	reader := bufio.NewReader(stream)
	_, err = reader.ReadString('\n')
	require.NoError(f, err)
	return reader
}

func exit(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	return pod.Status.ContainerStatuses[0].State.Terminated
}

const sources = `
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {colour: red, size: large}
---
apiVersion: v1
kind: Secret
metadata: {name: keys}
stringData: {key: "s3 cret"}
`

func TestVariables(t *testing.T) {
	inBothModes(t, func(f *fixture) {
		f.create("pod", `
containers:
- name: main
  command: [sh, -c, 'printf "%s|" "$CM_size" "$KEY" "$BOTH" "$TEAM" "$CPU" "${MAYBE-unset}" "${LOCALNODE_TEST_HOST-unset}" "$0"', "$(TEAM) $$(TEAM)"]
  envFrom: [{configMapRef: {name: settings}, prefix: CM_}]
  resources: {limits: {cpu: 1500m}}
  env:
  - {name: KEY, valueFrom: {secretKeyRef: {name: keys, key: key}}}
  - {name: BOTH, value: "$(CM_colour)/$(TEAM)"}
  - {name: TEAM, valueFrom: {fieldRef: {fieldPath: "metadata.labels['team']"}}}
  - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
  - {name: MAYBE, valueFrom: {configMapKeyRef: {name: absent, key: k, optional: true}}}`)
		clustertest.WaitFor(f, "the missing ConfigMap to be named", f.pods, "pod", func(pod *corev1.Pod) bool {
			return len(pod.Status.ContainerStatuses) > 0 && strings.Contains(pod.Status.ContainerStatuses[0].State.Waiting.Message, `"settings" not found`)
		})
		f.apply(sources)
		assert.Equal(f, corev1.PodSucceeded, f.ended("pod").Status.Phase)
		assert.Equal(f, "large|s3 cret|red/$(TEAM)|a|2|unset|unset|a $(TEAM)|", f.logs("pod", corev1.PodLogOptions{}))
	})
}

func TestOutcomes(t *testing.T) {
	inBothModes(t, func(f *fixture) {
		pod := f.run("message", `containers: [{name: main, command: [sh, -c, 'printf why > "$0"; exit 3', /dev/termination-log]}]`)
		assert.Equal(f, corev1.PodFailed, pod.Status.Phase)
		assert.Equal(f, []any{int32(3), "Error", "why"}, []any{exit(pod).ExitCode, exit(pod).Reason, exit(pod).Message})

		pod = f.run("fallback", `shareProcessNamespace: true
containers: [{name: main, args: [sh, -c, 'echo oops >&2; kill -9 $$$$'], terminationMessagePolicy: FallbackToLogsOnError}]`)
		assert.Equal(f, []any{int32(137), "oops\n"}, []any{exit(pod).ExitCode, exit(pod).Message})

		pod = f.run("missing", `containers: [{name: main, command: [no-such-command]}]`)
		assert.Equal(f, "StartError", exit(pod).Reason)
		assert.Contains(f, exit(pod).Message, `"no-such-command" was not found on this machine`)

		pod = f.run("init", "initContainers: [{name: init, command: ['false']}]\ncontainers: [{name: main, command: ['true']}]")
		assert.Equal(f, corev1.PodFailed, pod.Status.Phase)
		assert.Nil(f, exit(pod), "main must not start")

		assert.Contains(f, f.run("entrypoint", `containers: [{name: main}]`).Status.Message, "names no command")
		pod = f.run("nfs", "volumes: [{name: data, nfs: {server: none, path: /}}]\ncontainers: [{name: main, command: ['true']}]")
		assert.Contains(f, pod.Status.Message, `volume "data"`)
	})
}

func TestVolumesByArgument(t *testing.T) {
	inBothModes(t, func(f *fixture) {
		f.apply(sources + `---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: claim}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}`)
		f.run("writer", `
volumes: [{name: claim, persistentVolumeClaim: {claimName: claim}}]
containers: [{name: main, command: [sh, -c, 'printf kept > file'], workingDir: /data/new, volumeMounts: [{name: claim, mountPath: /data, subPath: a}]}]`)
		f.run("reader", `
volumes:
- {name: claim, persistentVolumeClaim: {claimName: claim}}
- {name: shared, emptyDir: {}}
- {name: settings, configMap: {name: settings}}
- name: all
  projected:
    sources:
    - secret: {name: keys, items: [{key: key, path: deep/key}]}
    - downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}
initContainers:
- {name: init, command: [cp, /in/size, /out], volumeMounts: [{name: settings, mountPath: /in}, {name: shared, mountPath: /out}]}
containers:
- name: main
  command: [cat, /mnt/claim/a/new/file, /var/run/shared/size, /etc/colour, /etc/all/deep/key, /etc/all/labels]
  volumeMounts:
  - {name: claim, mountPath: /mnt/claim}
  - {name: shared, mountPath: /var/run/shared}
  - {name: settings, mountPath: /etc/colour, subPath: colour}
  - {name: all, mountPath: /etc/all}`)
		assert.Equal(f, `keptlargereds3 cretteam="a"`, f.logs("reader", corev1.PodLogOptions{}))
	})
}

func TestStopping(t *testing.T) {
	inBothModes(t, func(f *fixture) {
		f.create("polite", `containers: [{name: main, command: [sh, -c, 'trap "echo bye; kill \$!; exit 7" TERM; sleep 600 & echo up; wait']}]`)
		f.create("stubborn", `
activeDeadlineSeconds: 1
terminationGracePeriodSeconds: 0
containers: [{name: main, command: [sh, -c, 'trap "" TERM; sleep 600']}]`)

		rest := f.follow("polite")
		require.NoError(f, f.pods.Delete(f.Context(), "polite", metav1.DeleteOptions{}))
		last, err := io.ReadAll(rest)
		require.NoError(f, err)
		assert.Equal(f, "bye\n", string(last))
		clustertest.Wait(f, "the pod to go", f.pods, clustertest.Named("polite"), func(pods []*corev1.Pod) bool { return len(pods) == 0 })

		pod := f.ended("stubborn")
		assert.Equal(f, []any{corev1.PodFailed, podlife.ReasonDeadline}, []any{pod.Status.Phase, pod.Status.Reason})
	})
}

func TestLogs(t *testing.T) {
	f := start(t, localnode.Options{})
	long := strings.Repeat("x", 40000)
	f.run("pod", `containers: [{name: main, command: [printf, '`+long+`\na\r\n\nb\nc']}]`)
	assert.Equal(t, long+"\na\r\n\nb\nc", f.logs("pod", corev1.PodLogOptions{Follow: true}))
	assert.Equal(t, "b\nc", f.logs("pod", corev1.PodLogOptions{TailLines: ptr.To[int64](2)}))
	assert.Equal(t, "xxx", f.logs("pod", corev1.PodLogOptions{LimitBytes: ptr.To[int64](3), SinceSeconds: ptr.To[int64](600)}))
	assert.Regexp(t, `^\d{4}-\S+Z x+\n\d{4}-\S+Z a\r\n`, f.logs("pod", corev1.PodLogOptions{Timestamps: true}))

	node, err := clustertest.Shared(t).Kube.CoreV1().Nodes().Get(t.Context(), "local-"+f.namespace, metav1.GetOptions{})
	require.NoError(t, err)
	anonymous := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: clustertest.Shared(t).NodeTLS().ClientCAs}}}
	response, err := anonymous.Get(fmt.Sprintf("https://127.0.0.1:%d/containerLogs/%s/pod/main", node.Status.DaemonEndpoints.KubeletEndpoint.Port, f.namespace))
	if !assert.Error(t, err, "only the API server may read logs") {
		response.Body.Close()
	}
}

func TestSandboxGuardsTheHost(t *testing.T) {
	f := startSandboxed(t, localnode.Options{})
	visible, err := filepath.Abs("node_test.go")
	require.NoError(t, err)
	f.run("files", fmt.Sprintf(`
containers:
- name: main
  securityContext: {runAsUser: 1234}
  command: [sh, -c, 'id -u; touch /tmp/own && echo tmp; test -w "$0" || echo read-only; test -e "$1" || echo hidden', %q, %q]`,
		visible, clustertest.Shared(t).Kubeconfig))
	assert.Equal(t, "1234\ntmp\nread-only\nhidden\n", f.logs("files", corev1.PodLogOptions{}))
}

func TestNetwork(t *testing.T) {
	t.Parallel()
	for _, hostNetwork := range []bool{false, true} {
		t.Run(fmt.Sprint("host network ", hostNetwork), func(t *testing.T) {
			f := startSandboxed(t, localnode.Options{HostNetwork: hostNetwork})
			other, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(t, err)
			defer other.Close()
			f.run("pod", fmt.Sprintf(`containers: [{name: main, command: [workflow-executor], env: [{name: %s, value: %q}]}]`, probeVariable, other.Addr()))
			assert.Equal(t, fmt.Sprintf("api: <nil>, other: %t\n", hostNetwork), f.logs("pod", corev1.PodLogOptions{}))
		})
	}
}
