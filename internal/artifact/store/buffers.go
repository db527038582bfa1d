package store

import (
	"context"
	"errors"
	"io"
	"sync"

	"golang.org/x/sync/semaphore"
)

// buffers hands out memory within the budget. A buffer that is larger than the budget takes all of it.
type buffers struct {
	partBytes, budgetBytes int64
	budget                 *semaphore.Weighted
	parts                  sync.Pool
}

func newBuffers(options Options) *buffers {
	return &buffers{partBytes: options.PartBytes, budgetBytes: options.BufferBytes(), budget: semaphore.NewWeighted(options.BufferBytes())}
}

type buffer struct {
	data []byte
	from *buffers
	// shared is set if a failed request may still be reading data, which must then not be used again.
	shared bool
}

func (b *buffers) weight(size int64) int64 { return min(size, b.budgetBytes) }

func (b *buffers) take(ctx context.Context, size int64) (*buffer, error) {
	if err := b.budget.Acquire(ctx, b.weight(size)); err != nil {
		return nil, err
	}
	if size == b.partBytes {
		if used, ok := b.parts.Get().(*buffer); ok {
			used.data = used.data[:size]
			return used, nil
		}
	}
	return &buffer{data: make([]byte, size), from: b}, nil
}

func (b *buffer) release() {
	from, size := b.from, int64(cap(b.data))
	if size == from.partBytes && !b.shared {
		from.parts.Put(b)
	}
	from.budget.Release(from.weight(size))
}

// fill reads until into is full or data ends, and returns what it read. Unlike io.ReadFull, it tells a clean end,
// which is no error, from data's own io.ErrUnexpectedEOF.
func fill(into []byte, data io.Reader) ([]byte, error) {
	for filled := 0; filled < len(into); {
		n, err := data.Read(into[filled:])
		filled += n
		if errors.Is(err, io.EOF) && !IsTransient(err) {
			return into[:filled], nil
		}
		if err != nil {
			return nil, err
		}
	}
	return into, nil
}
