package executor_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/internal/executor"
)

func (p *pod) startRelay(flags ...string) *exec.Cmd {
	relay := p.helper(append([]string{"relay", "--dir", ".", "--credentials", ".", "--termination-log", os.DevNull}, flags...)...)
	require.NoError(p, relay.Start())
	return relay
}

// relayed returns a main container that could not reach the API server by itself.
func (p *pod) relayed(script string) *exec.Cmd {
	main := p.wrapped("termination-log", "--relayed", "--", "sh", "-c", script)
	main.Env = []string{"PATH=" + os.Getenv("PATH")}
	return main
}

func exitCode(container *exec.Cmd) int {
	if container.Process == nil {
		_ = container.Start()
	}
	_ = container.Wait()
	return container.ProcessState.ExitCode()
}

func TestTheRelayStoresTheReportOfAStoppedStep(t *testing.T) {
	p := newPod(t, file("out", nil))
	p.install()
	relay, main := p.startRelay(), p.relayed("trap 'echo last > out; exit 5' TERM; echo ready >&2; while :; do sleep 0.1; done")
	p.startLogging(main)("ready")
	require.NoError(t, relay.Process.Signal(syscall.SIGTERM))
	require.NoError(t, main.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, []int{5, 0}, []int{exitCode(main), exitCode(relay)})
	assert.Equal(t, "last", p.report().Outputs.Parameters[0].Value.String())
}

func TestTheRelayEndsWithAKilledStep(t *testing.T) {
	p := newPod(t)
	p.install()
	relay := p.startRelay()
	assert.Equal(t, []int{-1, 0}, []int{exitCode(p.relayed("kill -9 $PPID")), exitCode(relay)})
}

func TestTheRelayOutlastsRestarts(t *testing.T) {
	p := newPod(t)
	p.install()
	relay := p.startRelay("--restarts")
	assert.Equal(t, []int{3, 0, 0}, []int{exitCode(p.relayed("exit 3")), exitCode(p.relayed("echo second")), exitCode(relay)})
	assert.Equal(t, "second", *p.report().Outputs.Result)
}

func TestTheRelaysFaultsEndTheStep(t *testing.T) {
	t.Parallel()
	p := newPodWithoutRole(t)
	p.install()
	relay := p.startRelay()
	assert.Equal(t, []int{executor.ExitError, 0}, []int{exitCode(p.relayed("true")), exitCode(relay)})
	assert.Contains(t, p.read("termination-log"), "needs create and patch")

	require.NoError(t, os.Remove(filepath.Join(p.dir, "ca.crt")))
	relay = p.startRelay()
	assert.Equal(t, []int{executor.ExitError, 0}, []int{exitCode(p.relayed("touch ran")), exitCode(relay)})
	assert.Contains(t, p.read("termination-log"), "without a service account token")
	assert.NoFileExists(t, filepath.Join(p.dir, "ran"))
}
