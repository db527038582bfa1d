package executor_test

import (
	"bufio"
	"bytes"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/executor"
	"sluice.dev/sluice/internal/limits"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/manifests"
)

const command = "sluice.dev/sluice/cmd/workflow-executor"

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "executor-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, executor.Name)
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, command).CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, output))
	}
	m.Run()
}

// pod stands for the files and the environment that a kubelet gives the executor.
type pod struct {
	*testing.T

	task    executor.Task
	dir     string
	config  *rest.Config
	results dynamic.ResourceInterface
}

func newPod(t *testing.T, parameters ...executor.Parameter) *pod {
	t.Parallel()
	p := newPodWithoutRole(t)
	p.task.Parameters = parameters
	role, err := manifests.FS.ReadFile("parts/executor/rbac.yaml")
	require.NoError(t, err)
	_, err = clustertest.Shared(t).Apply(t.Context(), p.task.Report.Namespace, role)
	require.NoError(t, err)
	// The authorizer learns of a role through a cache of its own.
	results := dynamic.NewForConfigOrDie(p.config).Resource(taskResults).Namespace(p.task.Report.Namespace)
	require.Eventually(t, func() bool {
		_, err := results.Create(t.Context(), &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": v1alpha1.GroupVersion.String(), "kind": v1alpha1.KindWorkflowTaskResult, "metadata": map[string]any{"name": "probe"},
		}}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err == nil
	}, time.Minute, 10*time.Millisecond)
	return p
}

var taskResults = v1alpha1.GroupVersion.WithResource(v1alpha1.ResourceWorkflowTaskResults)

func newPodWithoutRole(t *testing.T) *pod {
	cluster, namespace := clustertest.Shared(t), clustertest.Namespace(t)
	config, err := cluster.ServiceAccountConfig(t.Context(), namespace, "default")
	require.NoError(t, err)
	require.NoError(t, rest.LoadTLSFiles(config))
	return &pod{
		T: t, dir: t.TempDir(), config: config, results: cluster.Dynamic.Resource(taskResults).Namespace(namespace),
		task: executor.Task{CaptureResult: true, GraceSeconds: 300, Report: executor.Metadata{
			Name: "node", Namespace: namespace, Labels: map[string]string{v1alpha1.LabelWorkflow: "etl"},
		}},
	}
}

func (p *pod) write(name string, content []byte) {
	require.NoError(p, os.WriteFile(filepath.Join(p.dir, name), content, 0o600))
}

func (p *pod) read(name string) string {
	content, err := os.ReadFile(filepath.Join(p.dir, name))
	require.NoError(p, err)
	return string(content)
}

// install runs the init container.
func (p *pod) install() {
	p.write("token", []byte(p.config.BearerToken))
	p.write("ca.crt", p.config.CAData)
	output, err := p.helper("init", "--dir", p.dir, "--script", filepath.Join(p.dir, "script"), "--termination-log", os.DevNull).CombinedOutput()
	require.NoError(p, err, "%s", output)
}

// helper returns a container of the executor's image, which is given the task.
func (p *pod) helper(args ...string) *exec.Cmd {
	variables, err := p.task.Environment()
	require.NoError(p, err)
	helper := p.process(binary, args...)
	for _, variable := range variables {
		helper.Env = append(helper.Env, variable.Name+"="+variable.Value)
	}
	return helper
}

func (p *pod) process(program string, args ...string) *exec.Cmd {
	server, err := url.Parse(p.config.Host)
	require.NoError(p, err)
	process := exec.CommandContext(p.Context(), program, args...)
	process.Dir = p.dir
	process.Env = []string{"PATH=" + os.Getenv("PATH"), "KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port()}
	return process
}

// wrapped returns a container that the executor wraps. Its arguments are flags, then "--" and the command.
func (p *pod) wrapped(terminationLog string, args ...string) *exec.Cmd {
	p.write(terminationLog, nil)
	return p.process(filepath.Join(p.dir, executor.Name), append([]string{"run", "--dir", ".", "--termination-log", terminationLog}, args...)...)
}

// command runs the init container, and returns the main one.
func (p *pod) command(words ...string) *exec.Cmd {
	p.install()
	return p.wrapped("termination-log", append([]string{"--credentials", ".", "--"}, words...)...)
}

// sh runs a script to its end, and returns the container's exit code and standard output.
func (p *pod) sh(script string, args ...string) (int, string) {
	main := p.command(append([]string{"sh", "-c", script, "sh"}, args...)...)
	output, _ := main.Output()
	return main.ProcessState.ExitCode(), string(output)
}

// start runs a script until it prints its first line.
func (p *pod) start(script string) *exec.Cmd {
	main := p.command("sh", "-c", script)
	output, err := main.StdoutPipe()
	require.NoError(p, err)
	require.NoError(p, main.Start())
	_, err = bufio.NewReader(output).ReadString('\n')
	require.NoError(p, err)
	return main
}

func (p *pod) report() *v1alpha1.WorkflowTaskResult {
	object, err := p.results.Get(p.Context(), "node", metav1.GetOptions{})
	require.NoError(p, err)
	report := new(v1alpha1.WorkflowTaskResult)
	require.NoError(p, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, report))
	require.Equal(p, map[string]string{v1alpha1.LabelWorkflow: "etl", v1alpha1.LabelReportOutputsCompleted: "true"}, report.Labels)
	return report
}

func file(name string, fallback *string) executor.Parameter {
	return executor.Parameter{Name: name, ValueFrom: &executor.ValueFrom{Path: name, Default: fallback}}
}

func TestOutputsArriveByteForByte(t *testing.T) {
	const text = " \"quoted\" 'too' <&> {{x}} $(HOME) $$ \\ é😀\r\n\tend\n"
	p := newPod(t, file("out", new("unused")), file("absent", new("")), executor.Parameter{Name: "fixed", Value: new("7"), GlobalName: "g"})
	code, stdout := p.sh(`printf '%s\n' "$1" | tee out; echo noise >&2`, text)
	assert.Equal(t, 0, code)
	assert.Equal(t, text+"\n", stdout)
	outputs := p.report().Outputs
	assert.Equal(t, []string{text, "0"}, []string{*outputs.Result, *outputs.ExitCode})
	require.Len(t, outputs.Parameters, 3)
	for i, want := range []v1alpha1.AnyString{text, "", "7"} {
		assert.Equal(t, &want, outputs.Parameters[i].Value)
	}
	assert.Equal(t, "g", outputs.Parameters[2].GlobalName)
}

func TestAFailedCommandKeepsItsExitCodeAndOutputs(t *testing.T) {
	p := newPod(t, file("out", nil), file("absent", nil))
	code, _ := p.sh(`echo partial > out; echo own message > termination-log; exit 3`)
	report := p.report()
	assert.Equal(t, 3, code)
	assert.Equal(t, []string{"", "3", "partial"}, []string{string(report.Phase), *report.Outputs.ExitCode, report.Outputs.Parameters[0].Value.String()})
	assert.Equal(t, "own message\n", p.read("termination-log"))
}

func TestUnusableOutputsAreErrors(t *testing.T) {
	fill := func(size int, name string) string {
		return fmt.Sprintf("head -c %d /dev/zero | tr '\\0' x > %s;", size, name)
	}
	for want, c := range map[string]struct {
		script   string
		fallback *string
	}{
		`output parameter "out": open out: no such file`: {script: "echo earlier words > termination-log"},
		"is a directory":                  {script: "mkdir out"},
		"is a pipe":                       {script: "mkfifo out"},
		"larger than the limit of 262144": {fill(limits.OutputBytes+1, "out"), new("hides the value")},
		"take 1500096 bytes together, escaped as JSON; the limit is 1048576": {script: "head -c 250000 /dev/zero | tr '\\0' '<' > out"},
		"bytes together": {script: fmt.Sprintf("head -c %d /dev/zero > out", limits.OutputBytes)},
	} {
		t.Run(want, func(t *testing.T) {
			p := newPod(t, file("out", c.fallback))
			code, _ := p.sh(c.script)
			report := p.report()
			assert.Equal(t, executor.ExitError, code)
			assert.Equal(t, v1alpha1.NodeError, report.Phase)
			assert.Contains(t, report.Message, want)
			assert.Equal(t, executor.MessagePrefix+report.Message, p.read("termination-log"))

			// The node's next pod replaces the report whole.
			code, _ = p.sh("rm -rf out;" + fill(limits.OutputBytes, "out") + "echo >> out")
			report = p.report()
			assert.Equal(t, 0, code)
			assert.Empty(t, string(report.Phase)+report.Message)
			assert.Equal(t, limits.OutputBytes, len(report.Outputs.Parameters[0].Value.String()))
		})
	}
}

func TestALongResultKeepsItsEndInWholeCharacters(t *testing.T) {
	p := newPod(t)
	text := strings.Repeat("€", limits.OutputBytes) + "ok"
	p.task.Script = text + "\n"
	_, stdout := p.sh("cat script")
	assert.True(t, stdout == p.task.Script, "the log is incomplete")
	result := *p.report().Outputs.Result
	assert.True(t, strings.HasSuffix(text, result))
	assert.Equal(t, limits.OutputBytes-2, len(result))
}

func TestSignals(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		signal syscall.Signal
		grace  int64
		code   int
		out    string
	}{
		"handled":  {"trap 'echo handled > out; exit 5' TERM; echo ready; while :; do sleep 0.1; done", syscall.SIGTERM, 300, 5, "handled"},
		"fatal":    {"echo early > out; echo ready; exec sleep 600", syscall.SIGHUP, 300, 129, "early"},
		"ignored":  {"trap '' TERM; echo early > out; echo ready; sleep 600", syscall.SIGTERM, 1, 137, "early"},
		"to child": {"trap : USR1; sh -c 'echo ready; exec sleep 600'; echo after > out", syscall.SIGUSR1, 300, 0, "after"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t, file("out", nil))
			p.task.GraceSeconds = c.grace
			main := p.start(c.script)
			require.NoError(t, main.Process.Signal(c.signal))
			_ = main.Wait()
			assert.Equal(t, c.code, main.ProcessState.ExitCode())
			assert.Equal(t, c.out, p.report().Outputs.Parameters[0].Value.String())
		})
	}
}

func TestChildrenThatItDidNotStartAreReaped(t *testing.T) {
	p := newPod(t)
	// A zombie still answers kill -0, so the loop ends only when the executor has reaped it.
	main := p.command("sh", "-c", `kill $ORPHAN; while kill -0 $ORPHAN; do sleep 0.01; done`)
	main.Path, main.Args = "/bin/sh", append([]string{"sh", "-c", `sleep 600 & ORPHAN=$! exec "$@"`, "sh"}, main.Args...)
	assert.NoError(t, main.Run())
}

func TestABackgroundProcessDoesNotHoldTheStep(t *testing.T) {
	p := newPod(t)
	code, _ := p.sh(`sleep 600 2>/dev/null & echo $!`)
	assert.Equal(t, 0, code)
	assert.NoError(t, exec.Command("sh", "-c", "kill "+*p.report().Outputs.Result).Run())
}

func TestAMissingCommand(t *testing.T) {
	p := newPod(t)
	main := p.command("no-such-program")
	require.Error(t, main.Run())
	assert.Equal(t, 127, main.ProcessState.ExitCode())
	assert.Contains(t, p.read("termination-log"), `"no-such-program": executable file not found`)
}

func TestProgressIsReportedWhileTheStepRuns(t *testing.T) {
	p := newPod(t)
	changes, err := p.results.Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0", TimeoutSeconds: new(int64(60))})
	require.NoError(t, err)
	defer changes.Stop()
	main := p.start(`mkfifo go; printf '0/3\n 1/3\r\n' > progress; echo ready; read _ < go; echo 3/3 >> progress`)
	interim, ok := (<-changes.ResultChan()).Object.(*unstructured.Unstructured)
	require.True(t, ok)
	assert.Equal(t, "1/3", interim.Object["progress"])
	assert.Equal(t, "false", interim.GetLabels()[v1alpha1.LabelReportOutputsCompleted])
	p.write("go", []byte("\n"))
	require.NoError(t, main.Wait())
	assert.EqualValues(t, "3/3", p.report().Progress)
}

func TestReportingOutlastsFaults(t *testing.T) {
	p := newPod(t)
	server, err := url.Parse(p.config.Host)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(p.config))
	require.NoError(t, err)
	var requests atomic.Int32
	faulty := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1) {
		case 1:
			w.WriteHeader(http.StatusTooManyRequests)
		case 2:
			w.WriteHeader(http.StatusBadGateway)
		case 3: // The write succeeds, and its reply is lost.
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	defer faulty.Close()
	p.config = rest.CopyConfig(p.config)
	p.config.Host, p.config.CAData = faulty.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: faulty.Certificate().Raw})

	code, _ := p.sh("echo kept")
	assert.Equal(t, 0, code)
	assert.Equal(t, "kept", *p.report().Outputs.Result)
	assert.EqualValues(t, 5, requests.Load())
}

func TestAMissingPermissionIsNamed(t *testing.T) {
	t.Parallel()
	p := newPodWithoutRole(t)
	code, _ := p.sh("true")
	assert.Equal(t, executor.ExitError, code)
	assert.Regexp(t, `^executor: cannot report outputs: .*cannot create resource "workflowtaskresults".*needs create and patch`, p.read("termination-log"))
}

func TestWithoutATokenTheCommandDoesNotStart(t *testing.T) {
	t.Parallel()
	p := newPodWithoutRole(t)
	main := p.command("touch", "ran")
	require.NoError(t, os.Remove(filepath.Join(p.dir, "ca.crt")))
	require.Error(t, main.Run())
	assert.Contains(t, p.read("termination-log"), "set automountServiceAccountToken")
	assert.NoFileExists(t, filepath.Join(p.dir, "ran"))
}

func TestTheExecutorLinksNoKubernetesLibrary(t *testing.T) {
	imports, err := exec.Command("go", "list", "-deps", command).Output()
	require.NoError(t, err)
	assert.False(t, bytes.Contains(imports, []byte("k8s.io/")), "%s", imports)
}
