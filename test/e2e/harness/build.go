package harness

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// builds maps a command's name to the function that builds it once.
var builds sync.Map

// Build returns the path of a command of cmd/, built with the race detector if the tests are.
func Build(t testing.TB, name string) string {
	t.Helper()
	path, err := build(name)
	require.NoError(t, err)
	return path
}

// Root returns the repository's top folder.
func Root(t testing.TB) string {
	t.Helper()
	root, err := moduleRoot()
	require.NoError(t, err)
	return root
}

func build(name string) (string, error) {
	once, _ := builds.LoadOrStore(name, sync.OnceValues(func() (string, error) { return compile(name) }))
	return once.(func() (string, error))()
}

// compile builds into bin/, where an unchanged binary need not be linked again.
func compile(name string) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	dir, args := "e2e", []string{"build", "-buildvcs=false", "-ldflags=-w"}
	if raceEnabled() {
		dir, args = "e2e-race", append(args, "-race")
	}
	path := filepath.Join(root, "bin", dir, name)
	cmd := exec.Command("go", append(args, "-o", path, "./cmd/"+name)...)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", name, err, output)
	}
	return path, nil
}

func raceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

var moduleRoot = sync.OnceValues(func() (string, error) {
	output, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(output)))
	return root, statSources(root)
})

// statSources makes `go test` drop its cached result when a source of the built commands changes:
// it tracks the files that a test looks at, but not those that a child process reads.
func statSources(root string) error {
	for _, dir := range []string{"api", "cmd", "controller", "internal"} {
		err := filepath.WalkDir(filepath.Join(root, dir), func(path string, _ fs.DirEntry, err error) error {
			if err == nil {
				_, err = os.Stat(path)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
