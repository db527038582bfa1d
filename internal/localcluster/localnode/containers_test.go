package localnode_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/internal/localcluster/localnode"
	"sluice.dev/sluice/internal/localcluster/podlife"
)

// These variables make the test binary, as a pod's command, a web server or its client.
const (
	serveVariable = "LOCALNODE_TEST_SERVE"
	fetchVariable = "LOCALNODE_TEST_FETCH"
)

func serve(address string) {
	http.HandleFunc("/name", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, os.Getenv("HOSTNAME")) })
	panic(http.ListenAndServe(address, nil))
}

func fetch(url string) {
	response, err := http.Get(url)
	if err != nil {
		panic(err)
	}
	_, _ = io.Copy(os.Stdout, response.Body)
	response.Body.Close()
	os.Exit(0)
}

func server(address string) string {
	return fmt.Sprintf(`command: [workflow-executor], env: [{name: %s, value: %q}], ports: [{name: web, containerPort: 8080}]`, serveVariable, address)
}

func client(host string) string {
	return fmt.Sprintf(`containers: [{name: main, command: [workflow-executor], env: [{name: %s, value: "http://%s:8080/name"}]}]`, fetchVariable, host)
}

// patiently makes a probe outlast a busy machine.
const patiently = "periodSeconds: 1, timeoutSeconds: 30, failureThreshold: 60"

func TestPodsHaveAddressesAndTheirContainersShareLocalhost(t *testing.T) {
	f := startSandboxed(t, localnode.Options{})
	f.create("a", `containers: [{name: main, `+server(":8080")+`, readinessProbe: {httpGet: {path: /name, port: web}, `+patiently+`}}]`)
	f.create("b", `containers: [{name: main, `+server(":8080")+`, readinessProbe: {tcpSocket: {port: 8080}, `+patiently+`}}]`)
	for _, name := range []string{"a", "b"} {
		f.run("to-"+name, client(clustertest.WaitFor(t, "readiness", f.pods, name, podlife.Ready).Status.PodIP))
		assert.Equal(t, name, f.logs("to-"+name, corev1.PodLogOptions{}))
	}
	f.run("own", `initContainers: [{name: web, restartPolicy: Always, `+server(":8080")+`, startupProbe: {tcpSocket: {port: web}, `+patiently+`}}]
`+client("127.0.0.1"))
	assert.Equal(t, "own", f.logs("own", corev1.PodLogOptions{}))

	f.create("wrong", `containers: [{name: main, `+server(":8080")+`, startupProbe: {tcpSocket: {port: web}, `+patiently+`},
  livenessProbe: {httpGet: {path: /absent, port: web}, failureThreshold: 1}}]`)
	assert.Equal(t, corev1.PodFailed, f.ended("wrong").Status.Phase)
}

func TestAPodMayListenOnPort80(t *testing.T) {
	const writable = 2
	if errors.Is(syscall.Access("/proc/sys/net/ipv4", writable), syscall.EROFS) {
		t.Skip("/proc/sys is read-only")
	}
	f := startSandboxed(t, localnode.Options{})
	f.create("web", `containers: [{name: main, `+server(":80")+`, readinessProbe: {tcpSocket: {port: 80}, `+patiently+`}}]`)
	clustertest.WaitFor(t, "readiness", f.pods, "web", podlife.Ready)
}

func TestReadinessFollowsAnExecProbe(t *testing.T) {
	inBothModes(t, func(f *fixture) {
		// The probe passes once: it removes the file that the container made in a folder of its own.
		f.create("pod", `
shareProcessNamespace: true
containers:
- name: main
  command: [sh, -c, 'touch "$HOME/up"; exec sleep 600']
  securityContext: {runAsUser: 1234}
  readinessProbe: {exec: {command: [sh, -c, 'rm "$HOME/up"']}, periodSeconds: 1, timeoutSeconds: 30, failureThreshold: 2}`)
		wasReady := false
		pod := clustertest.WaitFor(f, "readiness to come and go", f.pods, "pod", func(pod *corev1.Pod) bool {
			wasReady = wasReady || podlife.Ready(pod)
			return wasReady && !podlife.Ready(pod)
		})
		assert.Equal(f, corev1.PodRunning, pod.Status.Phase)
	})
}

func TestNativeSidecarsAreRestartedAndThenStopped(t *testing.T) {
	inBothModes(t, func(f *fixture) {
		pod := f.run("pod", `
shareProcessNamespace: true
volumes: [{name: shared, emptyDir: {}}]
initContainers:
- name: side
  restartPolicy: Always
  command: [sh, -c, 'mkdir "$0/first" && exit 9; touch "$0/second"; exec sleep 600', /shared]
  volumeMounts: [{name: shared, mountPath: /shared}]
containers:
- name: main
  command: [sh, -c, 'until test -e "$0/second"; do sleep 0.05; done', /shared]
  volumeMounts: [{name: shared, mountPath: /shared}]`)
		side := pod.Status.InitContainerStatuses[0]
		assert.Equal(f, corev1.PodSucceeded, pod.Status.Phase)
		assert.Equal(f, []int32{1, 9, 143}, []int32{side.RestartCount, side.LastTerminationState.Terminated.ExitCode, side.State.Terminated.ExitCode})
	})
}

func TestPID1IgnoresSIGTERMUnlessProcessesAreShared(t *testing.T) {
	f := startSandboxed(t, localnode.Options{})
	for shared, want := range map[bool]int32{false: 137, true: 143} {
		name := fmt.Sprint(shared)
		f.create(name, "terminationGracePeriodSeconds: 2\nshareProcessNamespace: "+name+"\ncontainers: [{name: main, command: [sleep, '600']}]")
		clustertest.WaitFor(t, "the start", f.pods, name, podlife.Ready)
		_, err := f.pods.Patch(t.Context(), name, types.MergePatchType, []byte(`{"spec":{"activeDeadlineSeconds":1}}`), metav1.PatchOptions{})
		require.NoError(t, err)
		assert.Equal(t, want, exit(f.ended(name)).ExitCode)
	}
}

func TestContainersThatShareProcessesCanSignalEachOther(t *testing.T) {
	f := startSandboxed(t, localnode.Options{})
	pod := f.run("pod", `
shareProcessNamespace: true
volumes: [{name: shared, emptyDir: {}}]
containers:
- {name: main, command: [sh, -c, 'echo $$$$ > /shared/pid; exec sleep 600'], volumeMounts: [{name: shared, mountPath: /shared}]}
- name: other
  command: [sh, -c, 'until test -s /shared/pid; do sleep 0.05; done; read pid < /shared/pid; test -d /proc/$pid && kill -HUP $pid']
  volumeMounts: [{name: shared, mountPath: /shared}]`)
	assert.EqualValues(t, 129, exit(pod).ExitCode)
}
