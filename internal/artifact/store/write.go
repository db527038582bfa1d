package store

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// maxParts is S3's limit, and the lowest.
	maxParts = 10_000
	// CleanupTimeout bounds the removal of what a failed upload left.
	CleanupTimeout = 20 * time.Second
)

// Write stores data, whose size is an estimate.
func (c *Client) Write(ctx context.Context, s Store, key string, data io.Reader, size int64, attributes Attributes) error {
	small := min(size+1, c.options.PartBytes/8)
	head, err := fill(make([]byte, small), data)
	if err != nil {
		return err
	}
	if int64(len(head)) < small {
		return c.Retry(ctx, func() error { return s.Put(ctx, key, head, attributes) })
	}
	return s.PutStream(ctx, key, io.MultiReader(bytes.NewReader(head), data), size, attributes)
}

// WriteAhead stores data of exactly the given size, and returns once it has read it. If it fits in a part, it is
// sent by a goroutine of sending, and ctx must be the context of that group.
func (c *Client) WriteAhead(ctx context.Context, sending *errgroup.Group, s Store, key string, data io.Reader, size int64, attributes Attributes) error {
	if size > c.options.PartBytes {
		return s.PutStream(ctx, key, data, size, attributes)
	}
	whole, err := c.buffers.take(ctx, size)
	if err != nil {
		return err
	}
	if _, err := io.ReadFull(data, whole.data); err != nil {
		whole.release()
		return err
	}
	sending.Go(func() error {
		return c.send(ctx, whole, func() error { return s.Put(ctx, key, whole.data, attributes) })
	})
	return nil
}

// send retries a request that reads a buffer, and then releases the buffer.
func (c *Client) send(ctx context.Context, b *buffer, request func() error) error {
	defer b.release()
	return c.Retry(ctx, func() error {
		err := request()
		b.shared = b.shared || err != nil
		return err
	})
}

// upload is an object that is being written in parts. It cannot be seen until it is complete.
type upload interface {
	// put writes a part. The first has index 0, and only the last may be short.
	put(ctx context.Context, index int, data []byte) error
	complete(ctx context.Context, parts int) error
	abort(ctx context.Context)
}

// partedStore is a store that takes an object in parts.
type partedStore interface {
	Store
	begin(ctx context.Context, key string, partBytes int64, attributes Attributes) (upload, error)
}

// putInParts is PutStream for a store that takes so many parts at once. A part that fails is sent again alone.
func (c *Client) putInParts(ctx context.Context, s partedStore, atOnce int, key string, data io.Reader, size int64, attributes Attributes) error {
	// The estimate gets a tenth to spare, and the parts are whole multiples of the usual size.
	partBytes := c.options.PartBytes * ((size+size/10)/maxParts/c.options.PartBytes + 1)
	first, err := c.readPart(ctx, data, partBytes)
	if err != nil {
		return err
	}
	if int64(len(first.data)) < partBytes {
		return c.send(ctx, first, func() error { return s.Put(ctx, key, first.data, attributes) })
	}
	var u upload
	if err := c.Retry(ctx, func() (err error) { u, err = s.begin(ctx, key, partBytes, attributes); return err }); err != nil {
		first.release()
		return err
	}
	parts, err := c.putParts(ctx, u, atOnce, first, data)
	if err == nil {
		err = c.Retry(ctx, func() error { return u.complete(ctx, parts) })
	}
	if err != nil {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), CleanupTimeout)
		defer cancel()
		u.abort(cleanup)
	}
	if has[lostUpload](err) {
		return judged{err, true}
	}
	return err
}

// lostUpload is the failure of an upload that cannot go on, though a new one may succeed.
type lostUpload struct{ error }

func (c *Client) putParts(ctx context.Context, u upload, atOnce int, part *buffer, rest io.Reader) (parts int, err error) {
	partBytes := len(part.data)
	sending, ctx := errgroup.WithContext(ctx)
	sending.SetLimit(atOnce)
	for last := false; !last; {
		index, current := parts, part
		parts, last = parts+1, len(part.data) < partBytes
		sending.Go(func() error {
			if err := ctx.Err(); err != nil {
				current.release()
				return err
			}
			return c.send(ctx, current, func() error { return u.put(ctx, index, current.data) })
		})
		if last {
			break
		}
		if part, err = c.readPart(ctx, rest, int64(partBytes)); err != nil {
			sending.Go(func() error { return err }) // It counts only if no part failed first.
			break
		}
		if last = len(part.data) == 0; last {
			part.release()
		}
	}
	return parts, sending.Wait()
}

func (c *Client) readPart(ctx context.Context, data io.Reader, size int64) (*buffer, error) {
	part, err := c.buffers.take(ctx, size)
	if err != nil {
		return nil, err
	}
	filled, err := fill(part.data, data)
	if err != nil {
		part.release()
		return nil, err
	}
	part.data = filled
	return part, nil
}

// viaFile copies data into a temporary file, for a store that cannot take a stream.
func (c *Client) viaFile(data io.Reader, use func(file *os.File, size int64) error) error {
	file, err := os.CreateTemp(c.Scratch(), "output-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	size, err := io.Copy(file, data)
	if err := errors.Join(err, file.Chmod(0o644)); err != nil {
		return err
	}
	return use(file, size)
}

// checksum is the Content-MD5 by which a store refuses data that was damaged on the way.
func checksum(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}
