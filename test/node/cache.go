//go:build linux

package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/tether"
)

// kernelPackage depends on the current kernel.
const kernelPackage = "linux-image-cloud-amd64"

var (
	// debianPackages are unpacked into the guest. None is installed on this machine.
	debianPackages = []string{
		"busybox-static", "catatonit", "containerd", "containernetworking-plugins", "runc",
		"mount", // The kubelet uses options that busybox's lacks.
		"libblkid1", "libc6", "libgcc-s1", "libmount1", "libpcre2-8-0", "libseccomp2", "libselinux1",
	}
	condaPackages = []string{"kubernetes-node=1.34.3", "kubernetes-server=1.34.3"}
)

// cache holds all that is downloaded.
type cache struct{ dir string }

// root is the guest's file system, less what changes from run to run.
func (c cache) root(path ...string) string {
	return filepath.Join(c.dir, "root", filepath.Join(path...))
}

func (c cache) kubernetes(program string) string {
	return filepath.Join(c.dir, "conda", "bin", program)
}

func (c cache) kernel() string { return filepath.Join(c.dir, "vmlinuz") }

// fillCache downloads the packages once for each list of them.
func fillCache(ctx context.Context) (cache, error) {
	for program, from := range map[string]string{qemu: "qemu-system-x86", mke2fs: "e2fsprogs"} {
		if _, err := exec.LookPath(program); err != nil {
			return cache{}, fmt.Errorf("%w: install Debian's package %s", err, from)
		}
	}
	if _, err := localcluster.FindAPIServer(ctx, os.Stderr); err != nil {
		return cache{}, err
	}
	home, err := os.UserCacheDir()
	if err != nil {
		return cache{}, err
	}
	sum := sha256.Sum256(fmt.Append(nil, debianPackages, condaPackages))
	c := cache{filepath.Join(home, "sluice", fmt.Sprintf("node-%x", sum[:4]))}
	if _, err := os.Stat(c.dir); err == nil {
		return c, nil
	}
	log.Printf("downloading the guest's packages into %s (once)", c.dir)
	if err := os.MkdirAll(filepath.Dir(c.dir), 0o700); err != nil {
		return c, err
	}
	staging, err := tether.MkdirTemp(filepath.Dir(c.dir), "staging-")
	if err != nil {
		return c, err
	}
	defer func() { _ = staging.Remove() }()
	staged := cache{filepath.Join(staging.Path, "node")}
	for _, step := range []func(context.Context) error{staged.unpackDebian, staged.prepareKernel, staged.installKubernetes} {
		if err := step(ctx); err != nil {
			return c, err
		}
	}
	return c, os.Rename(staged.dir, c.dir)
}

var kernelDependency = regexp.MustCompile(`Depends: (linux-image-\S+)`)

func (c cache) unpackDebian(ctx context.Context) error {
	downloads := filepath.Join(c.dir, "downloads")
	if err := errors.Join(os.MkdirAll(downloads, 0o700), os.MkdirAll(c.root(), 0o755)); err != nil {
		return err
	}
	dependencies, err := runTool(ctx, downloads, "apt-cache", "depends", kernelPackage)
	kernel := kernelDependency.FindStringSubmatch(dependencies)
	if kernel == nil {
		return errors.Join(fmt.Errorf("apt does not know %s: this needs Debian on amd64, after apt-get update", kernelPackage), err)
	}
	if _, err := runTool(ctx, downloads, append([]string{"apt-get", "download", kernel[1]}, debianPackages...)...); err != nil {
		return err
	}
	archives, err := os.ReadDir(downloads)
	if err != nil {
		return err
	}
	for _, archive := range archives {
		if _, err := runTool(ctx, downloads, "dpkg-deb", "--extract", archive.Name(), c.root()); err != nil {
			return err
		}
	}
	return os.RemoveAll(downloads)
}

// prepareKernel takes the kernel out of the guest's files, and indexes its modules.
func (c cache) prepareKernel(ctx context.Context) error {
	kernels, _ := filepath.Glob(c.root("boot", "vmlinuz-*")) // The pattern is valid.
	if len(kernels) != 1 {
		return fmt.Errorf("%s brought %d kernels, not one", kernelPackage, len(kernels))
	}
	version := strings.TrimPrefix(filepath.Base(kernels[0]), "vmlinuz-")
	_, err := runTool(ctx, c.dir, c.root("bin", "busybox"), "depmod", "-b", c.root(), version)
	return errors.Join(err, os.Rename(kernels[0], c.kernel()))
}

func (c cache) installKubernetes(ctx context.Context) error {
	create := []string{"micromamba", "create", "--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge",
		"--prefix", filepath.Join(c.dir, "conda")}
	if _, err := runTool(ctx, c.dir, append(create, condaPackages...)...); err != nil {
		return err
	}
	return os.Link(c.kubernetes("kubelet"), c.root("usr", "bin", "kubelet"))
}
