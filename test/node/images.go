//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// standIn is an image that a cluster would pull, made here from Debian's programs.
type standIn struct {
	name, tag string
	// fill puts the image's files into an empty folder.
	fill func(ctx context.Context, cache cache, root string) error
	cmd  []string
}

var standIns = []standIn{
	{name: "busybox", tag: "1.37", fill: fillBusybox, cmd: []string{"sh"}},
	{name: "pause", tag: "1", fill: fillPause, cmd: []string{"/pause", "-P"}},
}

// writeImages packs each image as NAME.tar, an OCI layout that the guest imports under that name.
func writeImages(ctx context.Context, dir string, cache cache, o options) error {
	layouts, _ := filepath.Glob(filepath.Join(o.images, "*", "oci-layout")) // The pattern is valid.
	if len(layouts) == 0 {
		return fmt.Errorf("%s holds no images: run make image", o.images)
	}
	pack := func(layout string) error {
		_, err := runTool(ctx, layout, "tar", "--create", "--file", filepath.Join(dir, filepath.Base(layout)+".tar"), ".")
		return err
	}
	work := filepath.Join(dir, "work")
	if err := os.MkdirAll(work, 0o755); err != nil {
		return err
	}
	for _, marker := range layouts {
		if err := pack(filepath.Dir(marker)); err != nil {
			return err
		}
	}
	for _, image := range standIns {
		layout := filepath.Join(work, image.name)
		if err := image.write(ctx, cache, layout); err != nil {
			return fmt.Errorf("image %s: %w", image.name, err)
		}
		if err := pack(layout); err != nil {
			return err
		}
	}
	return os.RemoveAll(work)
}

func (s standIn) write(ctx context.Context, cache cache, dir string) error {
	root, packed := dir+"-root", dir+"-layer.tar"
	if err := os.Mkdir(root, 0o755); err != nil {
		return err
	}
	if err := s.fill(ctx, cache, root); err != nil {
		return err
	}
	if _, err := runTool(ctx, root, "tar", "--create", "--file", packed, "."); err != nil {
		return err
	}
	layer, err := tarball.LayerFromFile(packed)
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: "amd64", RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{Cmd: s.cmd, Env: []string{"PATH=/bin"}},
	})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return err
	}
	written, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	return written.AppendImage(image, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": s.tag}))
}

func fillBusybox(ctx context.Context, cache cache, root string) error {
	busybox, bin, tmp := cache.root("bin", "busybox"), filepath.Join(root, "bin"), filepath.Join(root, "tmp")
	commands, err := runTool(ctx, root, busybox, "--list")
	err = errors.Join(err, os.Mkdir(bin, 0o755), os.Mkdir(tmp, 0o755), os.Chmod(tmp, os.ModeSticky|0o777))
	for command := range strings.FieldsSeq(commands) {
		err = errors.Join(err, os.Link(busybox, filepath.Join(bin, command)))
	}
	return err
}

// fillPause uses catatonit, which with -P does what Kubernetes' pause does: it reaps orphans and waits.
func fillPause(_ context.Context, cache cache, root string) error {
	return os.Link(cache.root("usr", "bin", "catatonit"), filepath.Join(root, "pause"))
}
