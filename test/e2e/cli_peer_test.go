//go:build peer

package e2e

import (
	"context"
	"flag"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
)

var peerCLI = flag.String("peer-cli", "", "Argo's command line")

// argoCLI is the real `argo` command, pointed at a namespace that Sluice runs with its own CRDs.
type argoCLI struct {
	*harness.Env

	t *testing.T
}

func newArgoCLI(t *testing.T, options harness.Options) argoCLI {
	t.Parallel()
	options.Mode = harness.Namespaced
	return argoCLI{Env: harness.New(t, options), t: t}
}

// run gives input to a command that must succeed, and returns what it prints.
func (c argoCLI) run(input string, args ...string) string {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), clustertest.Deadline)
	defer cancel()
	command := exec.CommandContext(ctx, *peerCLI, append([]string{"--kubeconfig", c.Kubeconfig, "-n", c.Namespace}, args...)...)
	command.Env, command.Stdin = []string{"HOME=" + c.t.TempDir()}, strings.NewReader(input)
	output, err := command.CombinedOutput()
	require.NoError(c.t, err, "argo %s:\n%s", strings.Join(args, " "), output)
	return string(output)
}

const cliSpec = `{entrypoint: main, onExit: work, templates: [
  {name: main, steps: [[{name: first, template: work}], [{name: second, template: work}]]},
  {name: work, container: {image: busybox, command: [echo, worked]}}]}`

func cliManifest(kind, name, spec string) string {
	return "{apiVersion: argoproj.io/v1alpha1, kind: " + kind + ", metadata: {name: " + name + "}, spec: " + spec + "}"
}

func (c argoCLI) submit(name string, flags ...string) string {
	c.t.Helper()
	return c.run("---\n"+cliManifest("Workflow", name, cliSpec), append([]string{"submit", "-"}, flags...)...)
}

func (c argoCLI) endPodOf(workflow string, exitCode int32) {
	c.t.Helper()
	c.EndPod(c.WaitPodOf(workflow).Name, exitCode)
}

func TestPeerCLIShowsARun(t *testing.T) {
	c := newArgoCLI(t, harness.Options{RealPods: true})
	assert.Contains(t, c.submit("w", "--wait"), "w Succeeded")
	assert.Regexp(t, `w +Succeeded`, c.run("", "list"))
	workflow := c.WaitPhase("w", v1alpha1.WorkflowSucceeded)
	assert.Regexp(t, `✔ second +work +`+workflow.PodName(c.Node(workflow, "second")), c.run("", "get", "w", "--no-color"))
	assert.Regexp(t, `Progress: +3/3`, c.run("", "watch", "w"))
	assert.Equal(t, 3, strings.Count(c.run("", "logs", "w"), "worked"))
	assert.Regexp(t, `Succeeded`, c.run("", "resubmit", "w", "--wait"))
	c.run("", "delete", "--all")
	c.WaitWorkflows("none", func(all []*v1alpha1.Workflow) bool { return len(all) == 0 })
}

func TestPeerCLIStopsAndTerminates(t *testing.T) {
	c := newArgoCLI(t, harness.Options{Script: harness.Hold})
	c.submit("stopped")
	c.submit("terminated")
	c.WaitRunning(2)
	c.run("", "terminate", "terminated")
	assert.Equal(t, "Stopped with strategy 'Terminate'", c.WaitPhase("terminated", v1alpha1.WorkflowFailed).Status.Message)
	c.run("", "stop", "stopped")
	c.WaitWorkflow("stopped", "its exit handler", func(w *v1alpha1.Workflow) bool {
		return w.Status.Nodes[v1alpha1.NodeID(w.Name, "stopped.onExit")] != nil
	})
	c.endPodOf("stopped", 0)
	assert.Equal(t, "Stopped with strategy 'Stop'", c.WaitPhase("stopped", v1alpha1.WorkflowFailed).Status.Message)
}

func TestPeerCLISuspendsResumesAndRetries(t *testing.T) {
	c := newArgoCLI(t, harness.Options{Script: harness.Hold})
	c.submit("w")
	c.WaitPodOf("w")
	c.run("", "suspend", "w")
	c.endPodOf("w", 0)
	c.WaitWorkflow("w", "no second step", func(w *v1alpha1.Workflow) bool { return w.Status.Progress == "1/1" })
	assert.Contains(t, c.run("", "list"), "Suspended")
	c.run("", "resume", "w")
	c.endPodOf("w", 1)
	c.endPodOf("w", 0)
	first := c.Node(c.WaitPhase("w", v1alpha1.WorkflowFailed), "first")

	c.run("", "retry", "w")
	c.endPodOf("w", 0)
	c.endPodOf("w", 0)
	assert.Equal(t, first, c.Node(c.WaitPhase("w", v1alpha1.WorkflowSucceeded), "first"))
}

func TestPeerCLIManagesTemplatesAndCronWorkflows(t *testing.T) {
	c := newArgoCLI(t, harness.Options{})
	c.run("---\n"+cliManifest("WorkflowTemplate", "library", cliSpec), "template", "create", "-")
	assert.Contains(t, c.run("", "template", "list"), "library")
	assert.Contains(t, c.run("", "submit", "--from", "workflowtemplate/library", "--wait"), "Succeeded")

	c.run("---\n"+cliManifest("CronWorkflow", "often", `{schedules: ["@every 1s"], workflowSpec: `+cliSpec+`}`), "cron", "create", "-")
	clustertest.WaitFor(t, "a run", c.Argo.CronWorkflows(c.Namespace), "often", func(c *v1alpha1.CronWorkflow) bool { return c.Status.Succeeded > 0 })
	c.run("", "cron", "suspend", "often")
	assert.Regexp(t, `often .*@every 1s +true`, c.run("", "cron", "list"))
	assert.Contains(t, c.run("", "cron", "get", "often"), "LastScheduledTime")
	c.run("", "cron", "resume", "often")
	c.run("", "cron", "delete", "often")
	c.run("", "template", "delete", "library")
}
