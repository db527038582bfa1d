package main

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

var (
	commands = []string{"sluice", "workflow-controller", "workflow-executor", "workflow-artifacts", "workflow-agent"}
	// shipped is what an archive holds beside the commands: enough to try Sluice and to install it.
	shipped = []string{"LICENSE", "README.md", "docs", "examples", "manifests", "charts"}
)

// archives writes one archive for each build, and a file that `sha256sum -c` reads.
func (r release) archives() error {
	if err := os.MkdirAll(r.output, 0o755); err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, b := range r.builds {
		root := fmt.Sprintf("sluice_%s_%s_%s", r.version, b.platform.OS, b.platform.Architecture)
		archive, err := r.archive(root, b)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(r.output, root+".tar.gz"), archive, 0o644); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s.tar.gz\n", sha256.Sum256(archive), root)
	}
	fmt.Fprint(r.log, sums.String())
	return os.WriteFile(filepath.Join(r.output, "SHA256SUMS"), sums.Bytes(), 0o644)
}

func (r release) archive(root string, b build) ([]byte, error) {
	files := map[string]file{}
	for _, command := range commands {
		content, err := os.ReadFile(filepath.Join(b.dir, command))
		if err != nil {
			return nil, err
		}
		files[path.Join(root, command)] = file{content: content, executable: true}
	}
	source := os.DirFS(r.source)
	for _, top := range shipped {
		err := fs.WalkDir(source, top, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || path.Ext(name) == ".go" {
				return err
			}
			content, err := fs.ReadFile(source, name)
			files[path.Join(root, name)] = file{content: content}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	packed, err := tarball(files)
	if err != nil {
		return nil, err
	}
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err = zipper.Write(packed)
	err = errors.Join(err, zipper.Close())
	return zipped.Bytes(), err
}
