package main

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

// workload is what a step leaves at its output's path: one file, or a folder of them.
type workload struct {
	files, fileBytes int
	// packed is saved as tar.gz, and is text, which compresses. The others are random and saved with `archive: none`.
	packed bool
}

var workloads = map[string]workload{
	"file":  {files: 1, fileBytes: 1 << 30},
	"small": {files: 10_000, fileBytes: 10 << 10},
	"tar":   {files: 256, fileBytes: 4 << 20, packed: true},
}

func (w workload) generate(path string, shrink int) error {
	random := rand.NewChaCha8([32]byte{})
	if w.files == 1 {
		return create(path, io.LimitReader(random, int64(w.fileBytes/shrink)))
	}
	var content io.Reader = random
	if w.packed {
		content = newText(rand.New(random))
	}
	for i := range max(w.files/shrink, 1) {
		if err := create(filepath.Join(path, fmt.Sprintf("%02d/%05d.dat", i/100, i)), io.LimitReader(content, int64(w.fileBytes))); err != nil {
			return err
		}
	}
	return nil
}

func create(name string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// text is an endless run of made-up words.
type text struct {
	random *rand.Rand
	words  [1024]string
}

func newText(random *rand.Rand) *text {
	t := &text{random: random}
	for i := range t.words {
		for range 3 + random.IntN(8) {
			t.words[i] += string(rune('a' + random.IntN(26)))
		}
		t.words[i] += " "
	}
	return t
}

func (t *text) Read(into []byte) (n int, err error) {
	for n < len(into) {
		n += copy(into[n:], t.words[t.random.IntN(len(t.words))])
	}
	return n, nil
}

// digest sums the names and the content of the files at path.
func digest(path string) (uint32, error) {
	sum, buffered := crc32.NewIEEE(), bufio.NewReaderSize(nil, 1<<20)
	err := filepath.WalkDir(path, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		fmt.Fprintln(sum, strings.TrimPrefix(name, path))
		buffered.Reset(struct{ io.Reader }{file})
		_, err = buffered.WriteTo(sum)
		return err
	})
	return sum.Sum32(), err
}
