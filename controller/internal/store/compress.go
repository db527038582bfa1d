package store

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"sluice.dev/sluice/api/v1alpha1"
)

// maxNodeBytes bounds what compressed nodes may expand to.
const maxNodeBytes = 64 << 20

var (
	gzipHeader = []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff}
	zstdMagic  = []byte{0x28, 0xb5, 0x2f, 0xfd}

	// The braces of the JSON object, as stored deflate blocks (RFC 1951, 3.2.4). The second is marked final.
	openingBlock = []byte{0, 1, 0, 0xfe, 0xff, '{'}
	closingBlock = []byte{1, 1, 0, 0xfe, 0xff, '}'}

	deflaters = sync.Pool{New: func() any {
		writer, _ := flate.NewWriter(nil, flate.DefaultCompression) // It fails only for an unknown level.
		return writer
	}}
)

// compressed returns the nodes as one ordinary gzip stream. Each chunk is deflated alone and flushed to a byte
// boundary, so the chunks that did not change are joined as they are.
func (e *nodeEncoder) compressed() ([]byte, error) {
	parts := append(make([][]byte, 0, len(e.chunks)+4), gzipHeader, openingBlock)
	checksum := crc32.ChecksumIEEE([]byte("{"))
	for _, c := range e.chunks {
		if c.deflated == nil {
			var err error
			if c.deflated, err = deflate(c.plain); err != nil {
				return nil, err
			}
		}
		parts = append(parts, c.deflated)
		checksum = crc32.Update(checksum, crc32.IEEETable, c.plain)
	}
	trailer := binary.LittleEndian.AppendUint32(nil, crc32.Update(checksum, crc32.IEEETable, []byte("}")))
	trailer = binary.LittleEndian.AppendUint32(trailer, uint32(e.plainSize()))
	return bytes.Join(append(parts, closingBlock, trailer), nil), nil
}

func deflate(plain []byte) ([]byte, error) {
	writer := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(writer)
	var out bytes.Buffer
	writer.Reset(&out)
	if _, err := writer.Write(plain); err != nil {
		return nil, err
	}
	err := writer.Flush()
	return out.Bytes(), err
}

// expandNodes reads status.compressedNodes in any of Argo's three algorithms.
func expandNodes(encoded string) (v1alpha1.Nodes, error) {
	packed, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, err
	}
	reader, err := decompressor(packed)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	plain, err := io.ReadAll(io.LimitReader(reader, maxNodeBytes+1))
	if err != nil {
		return nil, err
	}
	if len(plain) > maxNodeBytes {
		return nil, fmt.Errorf("they expand to more than %d MiB", maxNodeBytes>>20)
	}
	var nodes v1alpha1.Nodes
	err = json.Unmarshal(plain, &nodes)
	return nodes, err
}

func decompressor(packed []byte) (io.ReadCloser, error) {
	source := bytes.NewReader(packed)
	switch {
	case bytes.HasPrefix(packed, gzipHeader[:2]):
		return gzip.NewReader(source)
	case bytes.HasPrefix(packed, zstdMagic):
		decoder, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxNodeBytes))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	default: // Brotli has no magic number.
		return io.NopCloser(brotli.NewReader(source)), nil
	}
}
