package sandbox

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// privateDirs are the sandbox's own. They hide the host's sockets and the local cluster's credentials.
var privateDirs = sync.OnceValue(func() []string {
	dirs := []string{"/dev", "/proc", "/run", "/tmp"}
	for _, dir := range []string{"/var/tmp", os.TempDir()} {
		dir, err := filepath.EvalSymlinks(dir)
		if err == nil && filepath.IsAbs(dir) && dir != "/" && !withinAny(dir, dirs) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
})

func isPrivate(path string) bool { return withinAny(path, privateDirs()) }

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

// rootArgs returns bubblewrap's arguments for a root that shows the host read-only, under the mounts.
func rootArgs(mounts []Mount, workingDir string) []string {
	mounts = slices.Clone(mounts)
	var missing []string
	for i, mount := range mounts {
		mounts[i].Target = resolve(mount.Target)
		if !sameKind(mount.Source, mounts[i].Target) {
			missing = append(missing, mounts[i].Target)
		}
	}
	slices.SortStableFunc(mounts, func(a, b Mount) int { return cmp.Compare(len(a.Target), len(b.Target)) })
	if workingDir = resolve(workingDir); !sameKind("/", workingDir) {
		missing = append(missing, workingDir)
	}

	args := mirror("/", slices.DeleteFunc(missing, isPrivate))
	for _, dir := range privateDirs() {
		args = append(args, cmp.Or(map[string]string{"/dev": "--dev", "/proc": "--proc"}[dir], "--tmpfs"), dir)
	}
	for _, mount := range mounts {
		args = append(args, "--bind", mount.Source, mount.Target)
	}
	args = append(args, "--dir", workingDir, "--chdir", workingDir)
	for _, mount := range mounts { // Last, since a mount point may have to be made inside another mount.
		if mount.ReadOnly {
			args = append(args, "--remount-ro", mount.Target)
		}
	}
	return args
}

// mirror shows each entry of a host's folder. No mount point can be made inside a read-only folder,
// so one that must hold a missing path is rebuilt entry by entry.
func mirror(dir string, missing []string) (args []string) {
	entries, _ := os.ReadDir(dir) // What cannot be read is left out.
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case isPrivate(path) || slices.Contains(missing, path):
		case entry.Type()&fs.ModeSymlink != 0:
			if target, err := os.Readlink(path); err == nil {
				args = append(args, "--symlink", target, path)
			}
		case slices.ContainsFunc(missing, func(wanted string) bool { return within(wanted, path) }):
			args = append(append(args, "--dir", path), mirror(path, missing)...)
		default:
			args = append(args, "--ro-bind-try", path, path)
		}
	}
	return args
}

// resolve follows the host's links that the sandbox shares, such as /var/run to /run.
func resolve(path string) string {
	resolved := "/"
	for part := range strings.SplitSeq(filepath.Join("/", path), "/") {
		if resolved = filepath.Join(resolved, part); isPrivate(resolved) {
			continue
		}
		if target, err := filepath.EvalSymlinks(resolved); err == nil {
			resolved = target
		}
	}
	return resolved
}

// sameKind reports whether two paths are both folders or both files.
func sameKind(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && infoA.IsDir() == infoB.IsDir()
}
