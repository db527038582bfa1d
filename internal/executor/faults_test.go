package executor_test

import (
	"bufio"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/executor"
)

// reportTo gives the pod a server of the test's own in place of the API server.
func (p *pod) reportTo(handler http.HandlerFunc) {
	server := httptest.NewTLSServer(handler)
	p.Cleanup(server.Close)
	p.config = rest.CopyConfig(p.config)
	p.config.Host, p.config.CAData = server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

func TestAReportThatCanNeverBeStoredEndsTheStep(t *testing.T) {
	const tooLarge = `the report of \d+ bytes is more than the cluster stores: `
	for _, c := range []struct {
		status        int
		message, want string
	}{
		{500, "etcdserver: request is too large", tooLarge + "etcdserver"},
		{500, "rpc error: code = ResourceExhausted desc = trying to send message larger than max (3000 vs. 2097152)", tooLarge + ".*2097152"},
		{413, "Request entity too large: limit is 3145728", tooLarge + ".*3145728"},
		{500, `admission webhook "policy" denied the request: no`, "denied the request: no$"},
		{403, "exceeded quota: results", "exceeded quota: results$"},
		{422, "is invalid: " + strings.Repeat("é", 4000) + " the cause", `is invalid: é{200,300} \.\.\. é{200,300} the cause$`},
	} {
		p := newPodWithoutRole(t)
		var requests atomic.Int32
		p.reportTo(func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.WriteHeader(c.status)
			fmt.Fprintf(w, `{"message": %q}`, c.message)
		})
		code, _ := p.sh("true")
		assert.Equal(t, executor.ExitError, code)
		assert.Regexp(t, "^executor: cannot report outputs: .*"+c.want, p.read("termination-log"))
		assert.EqualValues(t, 1, requests.Load())
	}
}

func TestAnUntrustedServerEndsTheStep(t *testing.T) {
	t.Parallel()
	p := newPodWithoutRole(t)
	authority := p.config.CAData
	p.reportTo(http.NotFound)
	p.config.CAData = authority
	code, _ := p.sh("true")
	assert.Equal(t, executor.ExitError, code)
	assert.Contains(t, p.read("termination-log"), "certificate")
}

// startLogging starts a container, and returns a function that waits for a text in its standard error.
func (p *pod) startLogging(container *exec.Cmd) func(text string) {
	log, err := container.StderrPipe()
	require.NoError(p, err)
	require.NoError(p, container.Start())
	lines := bufio.NewScanner(log)
	return func(text string) {
		for lines.Scan() {
			if strings.Contains(lines.Text(), text) {
				return
			}
		}
		require.Fail(p, "the log ended", "waiting for %q", text)
	}
}

func TestDebugPauses(t *testing.T) {
	p := newPod(t, file("out", nil))
	main := p.command("sh", "-c", "echo early > out; exit 3")
	main.Env = append(main.Env, "ARGO_DEBUG_PAUSE_BEFORE=true", "ARGO_DEBUG_PAUSE_AFTER=true")
	waitFor := p.startLogging(main)
	waitFor("create ctr/main/before")
	assert.NoFileExists(t, filepath.Join(p.dir, "out"))
	p.write("ctr/main/before", nil)
	waitFor("create ctr/main/after")
	p.write("out", []byte("mended"))
	p.write("ctr/main/after", nil)
	_ = main.Wait()
	assert.Equal(t, 3, main.ProcessState.ExitCode())
	assert.Equal(t, "mended", p.report().Outputs.Parameters[0].Value.String())
}

func TestAStopEndsEveryPause(t *testing.T) {
	for variable, moment := range map[string]string{"ARGO_DEBUG_PAUSE_BEFORE": "paused", "ARGO_DEBUG_PAUSE_AFTER": "running"} {
		t.Run(variable, func(t *testing.T) {
			p := newPod(t)
			main := p.command("sh", "-c", "echo running >&2; exec sleep 600")
			main.Env = append(main.Env, variable+"=true")
			p.startLogging(main)(moment)
			require.NoError(t, main.Process.Signal(syscall.SIGTERM))
			_ = main.Wait()
			assert.Equal(t, 143, main.ProcessState.ExitCode())
		})
	}
}

func TestTasksOfVersion1OpenWhole(t *testing.T) {
	for name, script := range map[string]string{"plain": "", "compressed": strings.Repeat("echo '<a line>'\n", 20000)} {
		text, err := os.ReadFile("testdata/task-v1-" + name + ".env")
		require.NoError(t, err)
		key, value, _ := strings.Cut(strings.TrimSpace(string(text)), "=")
		task, err := executor.TaskFromEnvironment(func(name string) string { return map[string]string{key: value}[name] })
		require.NoError(t, err)
		assert.Equal(t, &executor.Task{
			Report: executor.Metadata{
				Name: "etl-1", Namespace: "team", Labels: map[string]string{"workflows.argoproj.io/workflow": "etl"},
				OwnerReferences: []executor.Owner{{APIVersion: "argoproj.io/v1alpha1", Kind: "Workflow", Name: "etl", UID: "uid-1"}},
			},
			CaptureResult: true, GraceSeconds: 30, Script: script,
			Parameters: []executor.Parameter{
				{Name: "out", GlobalName: "g", ValueFrom: &executor.ValueFrom{Path: "/tmp/out", Default: new("none")}},
				{Name: "fixed", Value: new("7")},
			},
		}, task)
	}
}

func TestALaterTaskIsRefusedByVersion(t *testing.T) {
	variables, err := (&executor.Task{Version: executor.TaskVersion + 1}).Environment()
	require.NoError(t, err)
	_, err = executor.TaskFromEnvironment(func(name string) string { return map[string]string{variables[0].Name: variables[0].Value}[name] })
	assert.ErrorContains(t, err, "use the executor image of the controller's release")
}
