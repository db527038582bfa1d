package main

import (
	"archive/tar"
	"bytes"
	"maps"
	"path"
	"slices"
	"time"
)

// epoch is the time of everything in a release.
var epoch = time.Unix(0, 0).UTC()

type file struct {
	content    []byte
	executable bool
}

// tarball packs files, by path, with their folders. Nothing of the machine that builds it gets in.
func tarball(files map[string]file) ([]byte, error) {
	headers := map[string]*tar.Header{}
	for name, f := range files {
		headers[name] = &tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: 0o644, Size: int64(len(f.content)), ModTime: epoch}
		if f.executable {
			headers[name].Mode = 0o755
		}
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			headers[dir] = &tar.Header{Name: dir + "/", Typeflag: tar.TypeDir, Mode: 0o755, ModTime: epoch}
		}
	}
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if err := writer.WriteHeader(headers[name]); err != nil {
			return nil, err
		}
		if _, err := writer.Write(files[name].content); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return packed.Bytes(), err
}
