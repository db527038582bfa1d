package transfer

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/pgzip"

	"sluice.dev/sluice/internal/artifact"
)

const (
	// sniffBytes of an input are enough to reach the end of a tar's first header, even through gzip.
	sniffBytes = 64 << 10
	// gzipBlockBytes is compressed by one core. Each block at work takes about 2 MiB.
	gzipBlockBytes = 512 << 10
	maxGzipBlocks  = 8
)

var gzipMagic = []byte{0x1f, 0x8b}

// unpack writes an input's content into the folder staging, and returns the path of the result.
func unpack(format artifact.Format, mode fs.FileMode, content io.Reader, staging string) (string, error) {
	file, folder := filepath.Join(staging, "file"), filepath.Join(staging, "unpacked")
	var head bytes.Buffer
	if format == artifact.FormatDefault || format == artifact.FormatTar {
		if _, err := head.ReadFrom(io.LimitReader(content, sniffBytes)); err != nil {
			return "", err
		}
		content = io.MultiReader(bytes.NewReader(head.Bytes()), content)
	}
	var fill func(*tree) error
	switch {
	case format == artifact.FormatZip:
		// A zip's index is at its end, so it cannot be unpacked as it arrives.
		if err := writeFile(file, defaultFileMode, content); err != nil {
			return "", err
		}
		fill = func(t *tree) error { return unzip(t, file) }
	case format == artifact.FormatTar && !bytes.HasPrefix(head.Bytes(), gzipMagic):
		fill = func(t *tree) error { return untar(t, content) }
	case format == artifact.FormatTar || format == artifact.FormatDefault && isTarGzip(head.Bytes()):
		fill = func(t *tree) error { return untarGzip(t, content) }
	default:
		return file, writeFile(file, mode, content)
	}
	return unpackInto(folder, fill)
}

// unpackInto returns the only entry at the top of an archive, or else the folder that holds them all.
func unpackInto(folder string, fill func(*tree) error) (string, error) {
	var namesItself bool
	err := writeTree(folder, func(t *tree) error {
		err := fill(t)
		_, namesItself = t.folders["."]
		return err
	})
	if err != nil {
		return "", fmt.Errorf("unpack: %w", err)
	}
	if namesItself {
		return folder, nil
	}
	entries, err := os.ReadDir(folder)
	if err != nil || len(entries) != 1 {
		return folder, err
	}
	if entries[0].Type() == fs.ModeSymlink {
		return "", errors.New("unpack: the archive holds nothing but a link")
	}
	return filepath.Join(folder, entries[0].Name()), nil
}

func isTarGzip(head []byte) bool {
	plain, err := gzip.NewReader(bytes.NewReader(head))
	if err == nil {
		_, err = tar.NewReader(plain).Next()
	}
	return err == nil
}

// errTruncated is not io.ErrUnexpectedEOF, which stands for a cut that is worth another attempt.
var errTruncated = errors.New("the archive is incomplete")

// source tells the failure of a transfer from that of the archive that it carries.
type source struct {
	io.Reader

	err error
}

func (s *source) Read(into []byte) (int, error) {
	n, err := s.Reader.Read(into)
	if err != nil && err != io.EOF { // Only io.EOF itself is a clean end.
		s.err = err
	}
	return n, err
}

func (s *source) explain(err error) error {
	switch {
	case s.err != nil:
		return s.err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errTruncated
	}
	return err
}

func untarGzip(t *tree, content io.Reader) error {
	from := &source{Reader: content}
	plain, err := gzip.NewReader(bufio.NewReaderSize(from, 256<<10))
	if err == nil {
		// untar reads to the end, where gzip has its checksum. What is not gzip after that is padding.
		err = untar(t, &padded{plain})
	}
	return from.explain(err)
}

// padded ends where a gzip stream is followed by something else, such as the zeros with which tar fills a block.
type padded struct{ io.Reader }

func (p *padded) Read(into []byte) (int, error) {
	n, err := p.Reader.Read(into)
	if errors.Is(err, gzip.ErrHeader) {
		err = io.EOF
	}
	return n, err
}

func untar(t *tree, content io.Reader) error {
	from := &source{Reader: content}
	return from.explain(eachEntry(from, func(header *tar.Header, content io.Reader) error {
		switch header.Typeflag {
		case tar.TypeDir:
			return t.folder(header.Name, fs.FileMode(header.Mode))
		case tar.TypeReg, tar.TypeGNUSparse:
			return t.file(header.Name, fs.FileMode(header.Mode), header.ModTime, content)
		case tar.TypeSymlink:
			return t.symlink(header.Name, header.Linkname)
		case tar.TypeLink:
			return t.hardLink(header.Name, header.Linkname)
		}
		return nil // Devices, pipes and the header in which git records a commit.
	}))
}

// eachEntry reads data to its very end, since only that shows whether it was complete.
func eachEntry(data io.Reader, use func(*tar.Header, io.Reader) error) error {
	for archive := tar.NewReader(data); ; {
		header, err := archive.Next()
		if err == io.EOF { //nolint:errorlint // Only io.EOF itself is a clean end.
			return copyData(io.Discard, struct{ io.Reader }{data})
		}
		if err == nil {
			err = use(header, archive)
		}
		if err != nil {
			return err
		}
	}
}

func unzip(t *tree, file string) error {
	archive, err := zip.OpenReader(file)
	if err != nil {
		return err
	}
	defer archive.Close()
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	for _, entry := range archive.File {
		if err := unzipEntry(t, entry); err != nil {
			return new(source).explain(err)
		}
	}
	return nil
}

func unzipEntry(t *tree, entry *zip.File) error {
	const madeOnUnix, madeOnMacOS = 3, 19
	mode := entry.Mode()
	if system := entry.CreatorVersion >> 8; system != madeOnUnix && system != madeOnMacOS || mode.Perm() == 0 {
		if mode = defaultFileMode; strings.HasSuffix(entry.Name, "/") {
			mode = fs.ModeDir | defaultFolderMode
		}
	}
	if mode.IsDir() {
		return t.folder(entry.Name, mode)
	}
	content, err := entry.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if mode.Type() == fs.ModeSymlink {
		return t.symlinkFrom(entry.Name, content)
	}
	return t.file(entry.Name, mode, entry.Modified, content)
}

// writeGzip compresses a tar archive on all cores, into one ordinary gzip stream.
func writeGzip(to io.Writer, archive io.Reader, level int) error {
	zipper, err := pgzip.NewWriterLevel(to, level)
	if err != nil {
		return err
	}
	if err := zipper.SetConcurrency(gzipBlockBytes, min(runtime.GOMAXPROCS(0)+1, maxGzipBlocks)); err != nil {
		return err
	}
	if err := copyData(zipper, archive); err != nil {
		_ = zipper.Close()
		return err
	}
	return zipper.Close()
}

// writeZip turns a tar archive into a zip.
func writeZip(to io.Writer, archive io.Reader) error {
	zipper := zip.NewWriter(to)
	deflater, err := flate.NewWriter(nil, flate.DefaultCompression)
	if err != nil {
		return err
	}
	zipper.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { deflater.Reset(w); return deflater, nil })
	err = eachEntry(archive, func(header *tar.Header, content io.Reader) error {
		entry := &zip.FileHeader{Name: header.Name, Modified: header.ModTime, Method: zip.Deflate}
		entry.SetMode(header.FileInfo().Mode())
		if header.Typeflag == tar.TypeSymlink {
			content, entry.Method = strings.NewReader(header.Linkname), zip.Store
		}
		w, err := zipper.CreateHeader(entry)
		if err != nil {
			return err
		}
		return copyData(w, content)
	})
	if err != nil {
		return err
	}
	return zipper.Close()
}
