// Package compressednodes reads the nodes of a large workflow from status.compressedNodes.
package compressednodes

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/limits"
)

// MaxBytes bounds what compressed nodes may expand to. It lies above the limit on a workflow's nodes, so that one
// which has reached that can still store its end.
const MaxBytes = limits.NodeBytes + limits.NodeBytes/4

// MaxOffloadedBytes is the same for nodes in a database.
const MaxOffloadedBytes = limits.OffloadFactor * MaxBytes

var (
	gzipMagic = []byte{0x1f, 0x8b}
	zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}
)

// Size returns the most that compressed nodes expand to. A gzip stream states that, and is held to it.
func Size(encoded string) int {
	const gzipStart, tail = "H4s", 12 // In base64, of which the tail has the last four bytes whatever the padding.
	if encoded == "" {
		return 0
	}
	if strings.HasPrefix(encoded, gzipStart) && len(encoded) >= tail {
		if end, err := base64.StdEncoding.DecodeString(encoded[len(encoded)-tail:]); err == nil && len(end) >= 4 {
			return int(min(binary.LittleEndian.Uint32(end[len(end)-4:]), MaxBytes))
		}
	}
	return MaxBytes
}

// Expand reads status.compressedNodes in any of Argo's three algorithms. It holds the text of one node at a time.
func Expand(encoded string) (v1alpha1.Nodes, error) {
	packed, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, err
	}
	reader, err := decompressor(packed)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return decode(reader, Size(encoded), false)
}

// DecodeOffloaded reads the JSON of nodes from a database.
func DecodeOffloaded(text []byte) (v1alpha1.Nodes, error) {
	return decode(bytes.NewReader(text), min(len(text), MaxOffloadedBytes), true)
}

// decode reads the JSON of nodes, which may be that many bytes long.
func decode(reader io.Reader, size int, offloaded bool) (v1alpha1.Nodes, error) {
	decoder := json.NewDecoder(&boundedReader{source: reader, limit: size})
	if start, err := decoder.Token(); err != nil || start == nil {
		return nil, err
	} else if start != json.Delim('{') {
		return nil, errors.New("they are not a JSON object")
	}
	nodes, most := v1alpha1.Nodes{}, limits.SizeWith(offloaded).Nodes
	for decoder.More() {
		if len(nodes) == 2*most {
			return nil, fmt.Errorf("there are more than %d, and the limit is %d", 2*most, most)
		}
		key, err := decoder.Token()
		id, _ := key.(string)
		var node *v1alpha1.NodeStatus
		if err == nil {
			err = decoder.Decode(&node)
		}
		if err != nil {
			return nil, err
		}
		nodes[id] = node
	}
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	// Reading on to the end verifies the checksum.
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, cmp.Or(err, errors.New("text follows their end"))
	}
	return nodes, nil
}

// boundedReader ends JSON that is longer than its limit, or that would take far more memory than real nodes do.
type boundedReader struct {
	source      io.Reader
	limit, read int
	structure   limits.Structure
}

func (b *boundedReader) Read(text []byte) (int, error) {
	const objectBytes, memberBytes, maxGrowth = 128, 16, 12
	count, err := b.source.Read(text)
	_, _ = b.structure.Write(text[:count])
	if b.read += count; b.read > b.limit {
		return 0, fmt.Errorf("they expand to more than %d KiB, which is their stated size or the limit", b.limit>>10)
	}
	if memory, most := objectBytes*b.structure.Objects+memberBytes*b.structure.Commas, min(maxGrowth*b.limit+1<<20, 3*max(MaxBytes, b.limit)); memory > most {
		return 0, fmt.Errorf("they need %d KiB of memory or more, which is over the limit of %d KiB for their size", memory>>10, most>>10)
	}
	return count, err
}

func decompressor(packed []byte) (io.ReadCloser, error) {
	source := bytes.NewReader(packed)
	switch {
	case bytes.HasPrefix(packed, gzipMagic):
		return gzip.NewReader(source)
	case bytes.HasPrefix(packed, zstdMagic):
		decoder, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxBytes))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	default: // Brotli has no magic number.
		return io.NopCloser(brotli.NewReader(source)), nil
	}
}
