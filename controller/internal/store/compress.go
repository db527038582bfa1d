package store

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"sync"

	"github.com/klauspost/compress/flate"
)

var (
	gzipHeader = []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff}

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
