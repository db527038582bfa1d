//go:build linux

package main

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"sluice.dev/sluice/internal/localcluster"
)

const (
	mke2fs   = "/sbin/mke2fs"
	diskSize = "8G"
)

// guestFiles go into the guest's /node.
//
//go:embed guest
var guestFiles embed.FS

// makeDisk writes the guest's disk into dir, and returns its path.
func makeDisk(ctx context.Context, dir string, cache cache, cluster *localcluster.Cluster, o options) (string, error) {
	root, disk := filepath.Join(dir, "root"), filepath.Join(dir, "disk")
	if _, err := runTool(ctx, dir, "cp", "--archive", "--link", cache.root(), root); err != nil {
		return "", err
	}
	own := filepath.Join(root, "node")
	files, _ := fs.Sub(guestFiles, "guest") // The name is valid.
	if err := os.CopyFS(own, files); err != nil {
		return "", err
	}
	if err := errors.Join(writeCredentials(own, cluster), writeImages(ctx, filepath.Join(own, "images"), cache, o)); err != nil {
		return "", err
	}
	_, err := runTool(ctx, dir, mke2fs, "-q", "-t", "ext4", "-O", "^has_journal", "-d", root, disk, diskSize)
	return disk, err
}

// writeCredentials lets the kubelet and the API server trust each other.
func writeCredentials(dir string, cluster *localcluster.Cluster) error {
	config := cluster.Config()
	config.Host = "https://" + localcluster.ServiceIP
	kubeconfig, err := localcluster.WriteKubeconfig(dir, config, "")
	if err != nil {
		return err
	}
	serving, err := os.ReadFile(cluster.Files().Serving)
	return errors.Join(err,
		os.Rename(kubeconfig, filepath.Join(dir, "kubeconfig")),
		os.WriteFile(filepath.Join(dir, "ca.crt"), config.CAData, 0o600),
		os.WriteFile(filepath.Join(dir, "serving.pem"), serving, 0o600),
	)
}
