package localcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/internal/localcluster/tether"
)

const (
	apiServerName = "kube-apiserver"
	condaPackage  = "kubernetes-server=1.34.3"
)

// installer puts a kube-apiserver somewhere in an empty folder, and returns its path.
type installer func(ctx context.Context, dir string, progress io.Writer) (string, error)

// FindAPIServer returns the path of a kube-apiserver. It looks in KUBEBUILDER_ASSETS, PATH and the user's
// cache. Failing that it fills the cache, from conda-forge or else from envtest's published binaries.
func FindAPIServer(ctx context.Context, progress io.Writer) (string, error) {
	return findAPIServer(ctx, progress, installFromConda, envtestRelease().install)
}

func findAPIServer(ctx context.Context, progress io.Writer, installers ...installer) (string, error) {
	if progress == nil {
		progress = io.Discard
	}
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		path, err := exec.LookPath(filepath.Clean(assets) + "/" + apiServerName)
		if err == nil {
			return filepath.Abs(path)
		}
		fmt.Fprintf(progress, "KUBEBUILDER_ASSETS (%s) holds no %s; looking elsewhere\n", assets, apiServerName)
	}
	if path, err := exec.LookPath(apiServerName); err == nil {
		return path, nil
	}
	path, err := fromCache(ctx, progress, installers)
	if err != nil {
		return "", fmt.Errorf("no %s was found, and none could be fetched:\n%w\n"+
			"Put kube-apiserver 1.34 on PATH or in the folder that KUBEBUILDER_ASSETS names, or install micromamba", apiServerName, err)
	}
	return path, nil
}

func fromCache(ctx context.Context, progress io.Writer, installers []installer) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "sluice", "kubernetes-1.34-"+runtime.GOOS+"-"+runtime.GOARCH)
	path := filepath.Join(dir, apiServerName)
	if _, err := exec.LookPath(path); err == nil {
		return path, nil
	}
	lock, err := lockDir(ctx, dir, progress)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := exec.LookPath(path); err == nil {
		return path, nil
	}
	var failures []error
	for _, install := range installers {
		err := installAs(ctx, path, install, progress)
		if err == nil {
			fmt.Fprintf(progress, "Saved as %s\n", path)
			return path, nil
		}
		failures = append(failures, err)
	}
	return "", errors.Join(failures...)
}

// lockDir makes commands that start together fetch the binary once. Closing the result unlocks.
func lockDir(ctx context.Context, dir string, progress io.Writer) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	announced := false
	err = wait.PollUntilContextCancel(ctx, startPoll, true, func(context.Context) (bool, error) {
		err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return true, err
		}
		if !announced {
			announced = true
			fmt.Fprintf(progress, "Waiting for another command that is fetching %s\n", apiServerName)
		}
		return false, nil
	})
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// installAs moves the binary into place only when it is whole.
func installAs(ctx context.Context, path string, install installer, progress io.Writer) error {
	staging, err := tether.MkdirTemp(filepath.Dir(path), "staging-")
	if err != nil {
		return err
	}
	defer func() { _ = staging.Remove() }()
	staged, err := install(ctx, staging.Path, progress)
	if err != nil {
		return err
	}
	return os.Rename(staged, path)
}

// installFromConda leaves checksums to the package manager.
func installFromConda(ctx context.Context, dir string, progress io.Writer) (string, error) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		tool, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		fmt.Fprintf(progress, "Installing %s from conda-forge with %s (once)\n", condaPackage, name)
		prefix := filepath.Join(dir, "env")
		cmd := exec.CommandContext(ctx, tool, "create", "--yes", "--quiet", "--no-deps", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge", condaPackage)
		if output, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w: %s", name, err, output)
		}
		return exec.LookPath(filepath.Join(prefix, "bin", apiServerName))
	}
	return "", errors.New("conda-forge: none of micromamba, mamba and conda is on PATH")
}
