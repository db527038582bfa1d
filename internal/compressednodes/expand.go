// Package compressednodes reads the nodes of a large workflow from status.compressedNodes.
package compressednodes

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/limits"
)

// MaxBytes bounds what compressed nodes may expand to. It lies above the limit on a workflow's nodes, so that one
// which has reached that can still store its end.
const MaxBytes = limits.NodeBytes + limits.NodeBytes/4

var (
	gzipMagic = []byte{0x1f, 0x8b}
	zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}
)

// Expand reads status.compressedNodes in any of Argo's three algorithms.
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
	plain, err := io.ReadAll(io.LimitReader(reader, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(plain) > MaxBytes {
		return nil, fmt.Errorf("they expand to more than %d MiB", MaxBytes>>20)
	}
	var nodes v1alpha1.Nodes
	err = json.Unmarshal(plain, &nodes)
	return nodes, err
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
