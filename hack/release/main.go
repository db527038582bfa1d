// Command release packs built binaries into OCI images and archives. The same binaries always give the same bytes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

type release struct {
	version  string
	registry string
	// source is the checkout, and output the folder for what is not pushed.
	source, output string
	builds         []build
	log            io.Writer
}

// build is a folder named OS_ARCH that holds the commands.
type build struct {
	dir      string
	platform v1.Platform
}

func main() {
	if err := run(context.Background(), os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, log io.Writer) error {
	r := release{log: log}
	flags := flag.NewFlagSet("release", flag.ContinueOnError)
	flags.StringVar(&r.version, "version", "dev", "the images' tag, and the version in the archives' names")
	flags.StringVar(&r.registry, "registry", "", "where to push the images; without one they become OCI layouts")
	flags.StringVar(&r.source, "source", ".", "the checkout")
	flags.StringVar(&r.output, "output", "dist", "the folder to write to")
	if err := flags.Parse(args); err != nil {
		return err
	}
	usage := errors.New("usage: release [flags] image|dist OS_ARCH [OS_ARCH]")
	if flags.NArg() < 2 {
		return usage
	}
	for _, dir := range flags.Args()[1:] {
		system, architecture, ok := strings.Cut(filepath.Base(dir), "_")
		if !ok {
			return fmt.Errorf("%s: the folder's name must be OS_ARCH", dir)
		}
		r.builds = append(r.builds, build{dir, v1.Platform{OS: system, Architecture: architecture}})
	}
	switch flags.Arg(0) {
	case "image":
		return r.images(ctx)
	case "dist":
		return r.archives()
	}
	return usage
}
