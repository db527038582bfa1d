package e2e

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
)

// sluiceCommand runs outside the checkout, and must leave nothing in its temporary folder.
func sluiceCommand(t *testing.T, input string, args ...string) *exec.Cmd {
	binary, dir := harness.Build(t, "sluice"), t.TempDir()
	ctx, cancel := context.WithTimeout(context.Background(), 2*clustertest.Deadline)
	t.Cleanup(func() {
		cancel()
		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		assert.Empty(t, left)
	})
	command := exec.CommandContext(ctx, binary, args...)
	command.Dir, command.Env, command.Stdin = dir, append(os.Environ(), "TMPDIR="+dir), strings.NewReader(input)
	return command
}

func runSluice(t *testing.T, input string, args ...string) (output string, exitCode int) {
	command := sluiceCommand(t, input, args...)
	printed, _ := command.CombinedOutput()
	return string(printed), command.ProcessState.ExitCode()
}

func commandWorkflow(name, script string) string {
	return `
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: ` + name + `}
spec:
  entrypoint: main
  arguments: {parameters: [{name: who, value: nobody}]}
  templates:
    - name: main
      container: {image: busybox, command: [sh, -c, '` + script + `', "{{workflow.parameters.who}}"]}
`
}

// The tests that start a cluster of their own are not parallel, since each takes a core for some seconds.

func TestRunShowsLogsAndExitsWithTheResult(t *testing.T) {
	output, code := runSluice(t, commandWorkflow("good", `echo "hello, $0"`)+commandWorkflow("bad", "exit 3"), "run", "-", "-p", "who=A=da")
	assert.Equal(t, 1, code, output)
	assert.Contains(t, output, "good | hello, A=da\n")
	assert.Contains(t, output, "✔ good  Succeeded")
	assert.Regexp(t, `bad  Failed .*exit code 3`, output)
}

func TestRunRunsACronWorkflowOnceAndEndsWhenNothingCanMove(t *testing.T) {
	cron := func(name, template string) string {
		return `
---
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata: {name: ` + name + `}
spec:
  schedules: ["0 3 * * *"]
  workflowSpec:
    entrypoint: main
    arguments: {parameters: [{name: who, value: nobody}]}
    templates: [{name: main, ` + template + `}]`
	}
	output, code := runSluice(t,
		cron("good", `container: {image: busybox, command: [echo, "{{workflow.parameters.who}} at {{workflow.scheduledTime}}"]}`)+
			cron("limit", `suspend: {duration: "0"}, synchronization: {semaphores: [{configMapKeyRef: {name: limits, key: db}}]}`)+
			cron("secret", `container: {image: busybox, command: ["true"], envFrom: [{secretRef: {name: absent}}]}`),
		"run", "-", "-p", "who=Ada")
	assert.Equal(t, 1, code, output)
	assert.Regexp(t, `good-\d+ \| Ada at 20\d\d-`, output)
	assert.Regexp(t, `nothing can move.*\n  limit-\d+: .*limits.*\n  secret-\d+: .*absent`, output)
}

func TestRunRefusesBadInputBeforeItStartsACluster(t *testing.T) {
	t.Parallel()
	good := commandWorkflow("w", "true")
	for want, c := range map[string]struct {
		input string
		args  []string
	}{
		`did you mean "entrypoint"`: {input: strings.Replace(good, "entrypoint", "entrypont", 1)},
		`no parameter "whom"`:       {input: good, args: []string{"-p", "whom=x"}},
		"w is defined twice":        {input: good + good},
	} {
		output, code := runSluice(t, c.input, append([]string{"run", "-"}, c.args...)...)
		assert.Equal(t, 2, code, output)
		assert.Contains(t, output, want)
		assert.NotContains(t, output, "Starting")
	}
}

func TestDevServesUntilItIsInterrupted(t *testing.T) {
	command := sluiceCommand(t, "", "dev")
	stdout, err := command.StdoutPipe()
	require.NoError(t, err)
	stderr, err := command.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	defer func() {
		assert.NoError(t, command.Process.Signal(os.Interrupt))
		assert.NoError(t, command.Wait())
	}()
	_, address, _ := strings.Cut(readUntil(t, bufio.NewReader(stderr), "are shown at "), "are shown at ")
	awaitPage(t, strings.TrimSpace(address), "There are no locks")
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	kubeconfig := strings.Trim(strings.TrimPrefix(line, "export KUBECONFIG="), "'\n")
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	require.NoError(t, err)
	client, err := localcluster.Connect(config)
	require.NoError(t, err)

	_, err = client.Apply(t.Context(), "default", []byte(commandWorkflow("endless", "sleep 600")))
	require.NoError(t, err)
	clustertest.WaitFor(t, "its pod to run", client.Argo.Workflows("default"), "endless", func(w *v1alpha1.Workflow) bool {
		return w.Status.Nodes["endless"] != nil && w.Status.Nodes["endless"].Phase == v1alpha1.NodeRunning
	})
}

func TestCheckAcceptsTheExamplesAndPointsAtAFault(t *testing.T) {
	t.Parallel()
	output, code := runSluice(t, "", "check", "--strict", filepath.Join(harness.Root(t), "examples"))
	assert.Zero(t, code, output)

	output, code = runSluice(t, strings.Replace(commandWorkflow("w", "true"), "image:", "imge:", 1), "check", "-")
	assert.Equal(t, 1, code)
	assert.Regexp(t, `:11: .*spec\.templates\[0]\.container\.imge.*"image"`, output)
}

func TestCheckReadsALiveInstallation(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Mode: harness.Namespaced, Stopped: true, Config: "persistence: {archive: true}"})
	e.SubmitAs("plain", probeSpec)
	e.SubmitAs("fetches", `{entrypoint: main, templates: [{name: main, http: {url: u}}]}`)
	output, code := runSluice(t, "", "check", "--cluster", "--kubeconfig", e.Kubeconfig, "-n", e.Namespace)
	assert.Equal(t, 1, code)
	assert.Regexp(t, `fetches.*spec\.templates\[0]\.http`, output)
	assert.Contains(t, output, "persistence")
	assert.Contains(t, output, "plain")
}
