//go:build peer

package e2e

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/localstore"
	"sluice.dev/sluice/internal/database/dbtest"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/internal/localcluster/tether"
	"sluice.dev/sluice/test/e2e/harness"
)

// argoServer is the real `argo server` beside Sluice. They share a ConfigMap, and a database whose tables Sluice made.
type argoServer struct {
	databaseEnv

	origin string
}

// newArgoServer gives the options' variables to both programs.
func newArgoServer(t *testing.T, db *dbtest.Database, options harness.Options) argoServer {
	t.Helper()
	if *peerCLI == "" {
		t.Skip("needs Argo's server: -peer-cli is not set")
	}
	requireOwnNetwork(t)
	options.Mode = harness.Namespaced
	s := argoServer{databaseEnv: newDatabaseEnv(t, db, options)}
	config := fmt.Sprintf("persistence: {%s, archive: true, nodeStatusOffLoad: true}\n", db.Connection(nil, ""))
	if options.RealPods {
		store := s.UseStore()
		config += "artifactRepository: " + string(artifact.Encode(store.Repository()))
		// The local node hands this Secret to its pods without storing it.
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: localstore.SecretName}, StringData: store.Secret()}
		_, err := s.Kube.CoreV1().Secrets(s.Namespace).Create(s.Context(), secret, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	s.SetConfig(config)
	s.Controller.WaitLog("Using the database")

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	port := listener.Addr().(*net.TCPAddr).Port
	s.origin = fmt.Sprint("http://127.0.0.1:", port)
	command := exec.Command(*peerCLI, "server", "--kubeconfig", s.Kubeconfig, "-n", s.Namespace, "--namespaced",
		"--auth-mode=server", "--secure=false", fmt.Sprint("--port=", port))
	command.Env = append([]string{"HOME=" + t.TempDir(), "FIRST_TIME_USER_MODAL=false", "FEEDBACK_MODAL=false", "NEW_VERSION_MODAL=false"}, options.Env...)
	startUntilLine(t, command, "Argo Server started successfully")
	// Each service's HTTP side dials its gRPC side before that listens, and refuses requests until it has dialled again.
	for _, service := range []string{"version", "workflows/{ns}", "archived-workflows?namespace={ns}"} {
		s.awaitSuccess(http.MethodGet, "/api/v1/"+service, "")
	}
	return s
}

const serverPoll = 50 * time.Millisecond

// startUntilLine returns once the command has printed a text. It runs as long as the test, whose failure prints its output.
func startUntilLine(t *testing.T, command *exec.Cmd, text string) {
	t.Helper()
	output, input, err := os.Pipe()
	require.NoError(t, err)
	command.Stdout, command.Stderr = input, input
	process, err := tether.Start(command)
	require.NoError(t, err)
	require.NoError(t, input.Close())
	var log strings.Builder
	printed, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		defer output.Close()
		lines := bufio.NewReader(io.TeeReader(output, &log))
		for line := ""; !strings.Contains(line, text); {
			if line, err = lines.ReadString('\n'); err != nil {
				return
			}
		}
		close(printed)
		_, _ = lines.WriteTo(io.Discard)
	}()
	t.Cleanup(func() {
		process.Kill()
		if <-ended; t.Failed() {
			t.Logf("log of Argo's server:\n%s", log.String()[max(0, log.Len()-8<<10):])
		}
	})
	select {
	case <-printed:
	case <-ended:
		t.Fatalf("the command ended before it printed %q", text)
	case <-time.After(clustertest.Deadline):
		t.Fatalf("the command did not print %q", text)
	}
}

// try sends a body that is written as YAML. In the path, "{ns}" is the test's namespace.
func (s argoServer) try(method, path, body string) (status int, answer []byte, err error) {
	content, err := yaml.YAMLToJSON([]byte(body))
	if err != nil {
		return 0, nil, err
	}
	ctx, cancel := context.WithTimeout(s.Context(), clustertest.Deadline)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, s.origin+strings.ReplaceAll(path, "{ns}", s.Namespace), strings.NewReader(string(content)))
	if err != nil {
		return 0, nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}

func (s argoServer) awaitSuccess(method, path, body string) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(c *assert.CollectT) {
		status, answer, err := s.try(method, path, body)
		require.NoError(c, err)
		assert.Equal(c, http.StatusOK, status, "%s", answer)
	}, clustertest.Deadline, serverPoll, path)
}

func (s argoServer) call(method, path, body string) []byte {
	s.t.Helper()
	status, answer, err := s.try(method, path, body)
	require.NoError(s.t, err)
	require.Equal(s.t, http.StatusOK, status, "%s %s: %s", method, path, answer)
	return answer
}

func (s argoServer) text(path string) string {
	s.t.Helper()
	return string(s.call(http.MethodGet, path, ""))
}

// workflow makes a request whose answer is a workflow.
func (s argoServer) workflow(method, path, body string) *v1alpha1.Workflow {
	s.t.Helper()
	workflow := &v1alpha1.Workflow{}
	require.NoError(s.t, json.Unmarshal(s.call(method, path, body), workflow))
	return workflow
}

func (s argoServer) post(metadata, spec string) {
	s.t.Helper()
	s.call(http.MethodPost, "/api/v1/workflows/{ns}", "{workflow: {metadata: {"+metadata+"}, spec: "+spec+"}}")
}

func (s argoServer) get(name string) *v1alpha1.Workflow {
	s.t.Helper()
	return s.workflow(http.MethodGet, "/api/v1/workflows/{ns}/"+name, "")
}

func archivePath(workflow *v1alpha1.Workflow) string {
	return "/api/v1/archived-workflows/" + string(workflow.UID)
}

// lists waits until a list has exactly these lines of name, phase and progress. It polls, since the server lists from a cache.
func (s argoServer) lists(path string, want ...string) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(c *assert.CollectT) {
		status, answer, err := s.try(http.MethodGet, path, "")
		require.NoError(c, err)
		require.Equal(c, http.StatusOK, status, "%s", answer)
		var list v1alpha1.WorkflowList
		require.NoError(c, json.Unmarshal(answer, &list))
		var got []string
		for _, w := range list.Items {
			got = append(got, fmt.Sprint(w.Name, " ", w.Status.Phase, " ", cmp.Or(w.Status.Progress, "0/0")))
		}
		assert.ElementsMatch(c, want, got)
	}, clustertest.Deadline, serverPoll, path)
}

// ends returns a workflow once it has ended so, and is archived.
func (s argoServer) ends(name string, phase v1alpha1.WorkflowPhase) *v1alpha1.Workflow {
	s.t.Helper()
	s.WaitPhase(name, phase)
	return s.labelled(name, "Archived")
}

// remove leaves a workflow only in the archive.
func (s argoServer) remove(name string) {
	s.t.Helper()
	s.call(http.MethodDelete, "/api/v1/workflows/{ns}/"+name, "")
	clustertest.Wait(s.t, "no workflow", s.Workflows(), clustertest.Named(name), func(all []*v1alpha1.Workflow) bool { return len(all) == 0 })
	clustertest.Wait(s.t, "no pods", s.Pods(), metav1.ListOptions{LabelSelector: v1alpha1.LabelWorkflow + "=" + name}, func(all []*corev1.Pod) bool { return len(all) == 0 })
}
