package executor_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/internal/executor"
)

// container is one of a set. The one called main reports.
type container struct {
	name, script string
	dependencies []string
}

func (p *pod) installSet(set executor.Set, containers ...container) []*exec.Cmd {
	for _, c := range containers {
		set.Containers = append(set.Containers, executor.SetContainer{Name: c.name, Dependencies: c.dependencies})
		p.task.Wrapped = append(p.task.Wrapped, c.name)
	}
	p.task.Set = &set
	p.install()
	var processes []*exec.Cmd
	for _, c := range containers {
		flags := []string{"--container", c.name}
		if c.name == "main" {
			flags = []string{"--credentials", "."}
		}
		processes = append(processes, p.wrapped(c.name+".message", append(flags, "--", "sh", "-c", c.script)...))
	}
	return processes
}

// runSet starts the last container first, and returns their exit codes.
func (p *pod) runSet(set executor.Set, containers ...container) []int {
	processes := p.installSet(set, containers...)
	for _, process := range slices.Backward(processes) {
		require.NoError(p, process.Start())
	}
	var codes []int
	for _, process := range processes {
		codes = append(codes, exitCode(process))
	}
	return codes
}

func TestASetRunsInTheOrderOfItsDependencies(t *testing.T) {
	p := newPod(t, file("order", nil))
	// b and c meet at a pipe, which they can only do if they run at the same time.
	codes := p.runSet(executor.Set{},
		container{"a", "mkfifo meet; echo a >> order; echo not the result", nil},
		container{"b", "echo b >> order; echo > meet", []string{"a"}},
		container{"c", "read _ < meet; echo c >> order", []string{"a"}},
		container{"main", "echo main | tee -a order", []string{"b", "c"}},
	)
	assert.Equal(t, []int{0, 0, 0, 0}, codes)
	outputs := p.report().Outputs
	assert.Equal(t, []string{"a\nb\nc\nmain", "main"}, []string{outputs.Parameters[0].Value.String(), *outputs.Result})
}

func TestAFailedDependencyEndsItsDependants(t *testing.T) {
	for script, want := range map[string]string{"exit 7": "7", "kill -9 $PPID": "137"} {
		t.Run(script, func(t *testing.T) {
			p := newPod(t, file("out", nil))
			codes := p.runSet(executor.Set{},
				container{"a", script, nil}, container{"b", "touch ran", []string{"a"}}, container{"main", "touch ran", []string{"b"}})
			assert.Equal(t, []int{executor.ExitError, executor.ExitError}, codes[1:])
			assert.Equal(t, `executor: dependency "b" exited with non-zero code: `+want, p.read("main.message"))
			assert.NoFileExists(t, filepath.Join(p.dir, "ran"))
			assert.Empty(t, p.report().Phase, "the missing output is not what went wrong")
		})
	}
}

func TestEachCommandOfASetIsRetried(t *testing.T) {
	p := newPod(t)
	codes := p.runSet(executor.Set{Attempts: 3, RetryDelay: time.Millisecond},
		container{"never", "echo x >> never; exit 4", nil},
		container{"second", "echo x >> second; test $(wc -l < second) = 2", nil},
		container{"main", "echo x", []string{"second"}},
	)
	assert.Equal(t, []int{4, 0, 0}, codes)
	assert.Equal(t, []string{"x\nx\nx\n", "x\nx\n", "x"}, []string{p.read("never"), p.read("second"), *p.report().Outputs.Result})
}

func TestTheReportWaitsForContainersThatFollowMain(t *testing.T) {
	p := newPod(t, file("out", nil))
	p.task.ArchiveLogs = true
	u := p.startUploader()
	codes := p.runSet(executor.Set{ReportsLast: true},
		container{"main", "echo first", nil}, container{"later", "echo second | tee out", []string{"main"}})
	assert.Equal(t, []int{0, 0}, codes)
	report := p.report()
	assert.Equal(t, "second", report.Outputs.Parameters[0].Value.String())
	assert.Equal(t, map[string]string{"main-logs": "first\n", "later-logs": "second\n"}, u.reported(t, report))
}

func TestAStopEndsEveryWaitOfASet(t *testing.T) {
	for moment, c := range map[string]struct {
		main container
		code int
	}{
		"waiting for absent":   {container{"main", "true", []string{"absent"}}, 143},
		"the next starts in":   {container{"main", "exit 4", nil}, 4},
		"the other containers": {container{"main", "true", nil}, 0},
		"running":              {container{"main", "echo running >&2; exec sleep 600", nil}, 143},
	} {
		t.Run(moment, func(t *testing.T) {
			p := newPod(t)
			main := p.installSet(executor.Set{Attempts: 2, RetryDelay: time.Hour, ReportsLast: true}, c.main, container{name: "absent"})[0]
			p.startLogging(main)(moment)
			require.NoError(t, main.Process.Signal(syscall.SIGTERM))
			assert.Equal(t, c.code, exitCode(main))
		})
	}
}
