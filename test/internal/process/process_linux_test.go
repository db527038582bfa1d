package process

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// start returns once the shell has run setup.
func start(t *testing.T, setup string) *Process {
	t.Helper()
	dir := t.TempDir()
	ready, never := filepath.Join(dir, "ready"), filepath.Join(dir, "never")
	require.NoError(t, syscall.Mkfifo(ready, 0o600))
	require.NoError(t, syscall.Mkfifo(never, 0o600))
	script := setup + `; exec 3<>"$2"; echo >"$1"; read line <&3`
	p, err := Start(Spec{Path: "/bin/sh", Args: []string{"-c", script, "sh", ready, never}, Log: filepath.Join(dir, "log")})
	require.NoError(t, err)
	t.Cleanup(p.Kill)
	_, err = os.ReadFile(ready)
	require.NoError(t, err)
	return p
}

func TestUsageIsOfTheChild(t *testing.T) {
	idle, err := start(t, ":").Usage()
	require.NoError(t, err)
	busy, err := start(t, "s=x; i=0; while [ $i -lt 24 ]; do s=$s$s; i=$((i+1)); done").Usage()
	require.NoError(t, err)
	require.Greater(t, busy.CPU, idle.CPU)
	require.Less(t, idle.PeakMemory, int64(16<<20))
	require.Greater(t, busy.PeakMemory, int64(16<<20))
}

func TestTerminateReportsHowTheProcessEnded(t *testing.T) {
	require.Error(t, start(t, ":").Terminate(time.Minute))
	require.ErrorIs(t, start(t, "trap '' TERM").Terminate(time.Millisecond), ErrKilled)

	frozen := start(t, "trap 'exit 0' TERM")
	frozen.Freeze()
	require.ErrorIs(t, frozen.Terminate(50*time.Millisecond), ErrKilled)
}
