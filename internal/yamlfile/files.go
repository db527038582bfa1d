package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sluice.dev/sluice/internal/limits"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Read returns the documents of files and directories, in order. It stops at the first error.
func Read(paths ...string) ([]Document, error) {
	var docs []Document
	for _, path := range paths {
		files, err := Files(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			found, err := ReadFile(file)
			if err != nil {
				return nil, err
			}
			docs = append(docs, found...)
		}
	}
	return docs, nil
}

// Files returns path itself, or for a directory the .yaml, .yml and .json files at any depth under it,
// sorted. Hidden files and directories are left out. The error is an [*Error].
func Files(path string) ([]string, error) {
	if info, err := os.Stat(path); path == Stdin || err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // ReadFile reports what is wrong with it.
	}
	var files []string
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		file := filepath.Join(path, name)
		hidden := err == nil && name != "." && strings.HasPrefix(entry.Name(), ".")
		switch {
		case err != nil:
			return fileError(file, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && isManifest(file):
			files = append(files, file)
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = &Error{File: path, Cause: "no .yaml, .yml or .json file in this directory"}
	}
	return files, err
}

func isManifest(file string) bool {
	if !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file))) {
		return false
	}
	// A pipe would block the reader. A broken link is kept, so that it is reported.
	info, err := os.Stat(file)
	return err != nil || info.Mode().IsRegular()
}

// ReadFile returns the documents of one file. The error is an [*Error].
func ReadFile(path string) ([]Document, error) {
	source := os.Stdin
	if path != Stdin {
		file, err := os.Open(path)
		if err != nil {
			return nil, fileError(path, err)
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Size() > limits.FileBytes {
			return nil, &Error{File: path, Cause: fmt.Sprintf("larger than the limit of %d MiB: %d bytes", limits.FileBytes>>20, info.Size())}
		}
		source = file
	}
	data, err := io.ReadAll(io.LimitReader(source, limits.FileBytes+1))
	if err != nil {
		return nil, fileError(path, err)
	}
	return Parse(path, data)
}

func fileError(path string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return &Error{File: path, Cause: err.Error()}
}
