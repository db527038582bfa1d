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
		if err := c.pack(); err != nil {
			return nil, err
		}
		parts = append(parts, c.packed.deflated)
		checksum = checksumOfZeros(checksum, c.size) ^ c.packed.checksum
	}
	trailer := binary.LittleEndian.AppendUint32(nil, crc32.Update(checksum, crc32.IEEETable, []byte("}")))
	trailer = binary.LittleEndian.AppendUint32(trailer, uint32(e.plainSize()))
	return bytes.Join(append(parts, closingBlock, trailer), nil), nil
}

// packedChunk is all that the gzip stream needs of a chunk.
type packedChunk struct {
	deflated []byte
	// checksum is how the text's CRC differs from that of as many zeros. A CRC is linear, so the difference is the
	// same whatever comes before the text.
	checksum uint32
}

func (c *chunk) pack() error {
	if c.packed != nil {
		return nil
	}
	deflated, err := deflate(c.plain)
	if err == nil {
		c.packed = &packedChunk{deflated, crc32.ChecksumIEEE(c.plain) ^ checksumOfZeros(0, c.size)}
	}
	return err
}

var zeros [32 << 10]byte

func checksumOfZeros(checksum uint32, count int) uint32 {
	for ; count > 0; count -= len(zeros) {
		checksum = crc32.Update(checksum, crc32.IEEETable, zeros[:min(count, len(zeros))])
	}
	return checksum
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
