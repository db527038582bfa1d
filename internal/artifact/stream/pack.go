package stream

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
	"time"
)

// errShrank is the error for a file that lost bytes after its length was sent.
var errShrank = errors.New("shrank while it was read")

const bufferBytes = 256 << 10

// measure estimates the length of the archive of root, from which the uploader chooses the size of its parts.
func measure(root string) int64 {
	const headerBytes = 2048
	var size int64
	_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, _ error) error {
		size += headerBytes
		if entry != nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

// pack writes root as a tar archive, in which it is called name. A file has the length that it had when it was
// opened. What vanishes meanwhile is left out, and so are sockets, pipes and devices.
func pack(w io.Writer, root, name string) error {
	buffered := bufio.NewWriterSize(w, bufferBytes)
	p := packer{archive: tar.NewWriter(buffered), buffer: make([]byte, bufferBytes)}
	err := filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		if err == nil {
			var below string
			if below, err = filepath.Rel(root, file); err == nil {
				err = p.add(file, path.Join(name, filepath.ToSlash(below)), entry)
			}
		}
		if file != root && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(p.archive.Close(), buffered.Flush())
}

type packer struct {
	archive *tar.Writer
	buffer  []byte
}

func (p packer) add(file, name string, entry fs.DirEntry) error {
	if entry.Type().IsRegular() {
		return p.addFile(file, name)
	}
	info, err := entry.Info()
	switch {
	case err != nil:
		return err
	case entry.IsDir():
		return p.archive.WriteHeader(header(tar.TypeDir, name+"/", info))
	case entry.Type() == fs.ModeSymlink:
		link := header(tar.TypeSymlink, name, info)
		if link.Linkname, err = os.Readlink(file); err != nil {
			return err
		}
		return p.archive.WriteHeader(link)
	}
	return nil
}

func (p packer) addFile(file, name string) error {
	// The flag spares Go the calls that would set it, and keeps a pipe that took the file's place from blocking.
	content, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer content.Close()
	info, err := content.Stat()
	if err != nil {
		return err
	}
	entry := header(tar.TypeReg, name, info)
	entry.Size = info.Size()
	if err := p.archive.WriteHeader(entry); err != nil {
		return err
	}
	n, err := io.CopyBuffer(p.archive, io.LimitReader(content, entry.Size), p.buffer)
	if err == nil && n < entry.Size {
		return fmt.Errorf("%s %w", file, errShrank)
	}
	return err
}

func header(kind byte, name string, info fs.FileInfo) *tar.Header {
	// Left alone, the time would be rounded, and may come to lie in the future.
	return &tar.Header{Typeflag: kind, Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime().Truncate(time.Second)}
}
