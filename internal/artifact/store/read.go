package store

import (
	"context"
	"errors"
	"io"
	"net/http"
)

// partsAhead is how many parts of a large object are fetched while an earlier one is used.
const partsAhead = 4

var errChanged = errors.New("it changed while it was read")

// Read opens an object. Where the store serves spans, the body resumes after a cut, and a bucket's large object comes
// in parallel parts. Elsewhere a cut is a transient error, after which the caller begins again.
func (c *Client) Read(ctx context.Context, s Store, key string) (*Object, error) {
	object, err := s.Get(ctx, key, Span{})
	if err != nil || object.Version == "" || object.Size <= 0 {
		return object, err
	}
	whole := spanReader{client: c, ctx: ctx, store: s, key: key, body: object.Body, rest: Span{Length: object.Size, Version: object.Version}}
	if _, isBucket := s.(Bucket); isBucket && object.Size > 2*c.options.PartBytes {
		object.Body = readInParts(whole)
	} else {
		object.Body = &whole
	}
	return object, nil
}

// spanReader reads a span, and asks for the rest of it after a cut.
type spanReader struct {
	client *Client
	ctx    context.Context
	store  Store
	key    string
	rest   Span
	body   io.ReadCloser
	err    error
}

func (r *spanReader) Read(into []byte) (int, error) {
	// Only failures in a row count, so a transfer that keeps moving is never given up.
	for attempt := 1; r.err == nil && len(into) > 0; attempt++ {
		if r.rest.Length == 0 {
			return 0, io.EOF
		}
		n, err := r.readOnce(into[:min(int64(len(into)), r.rest.Length)])
		r.rest.Offset, r.rest.Length = r.rest.Offset+int64(n), r.rest.Length-int64(n)
		switch {
		case n > 0 || err == nil:
			return n, nil
		case IsTransient(err):
			r.err = r.client.pause(r.ctx, attempt, err)
		default:
			r.err = err
		}
	}
	return 0, r.err
}

func (r *spanReader) readOnce(into []byte) (int, error) {
	if r.body == nil {
		object, err := r.store.Get(r.ctx, r.key, r.rest)
		refusal, refused := errors.AsType[*statusError](err)
		if errors.Is(err, ErrNotFound) || refused && refusal.status == http.StatusPreconditionFailed {
			return 0, errChanged
		}
		if err != nil {
			return 0, err
		}
		if object.Size != r.rest.Length || object.Version != r.rest.Version {
			object.Body.Close()
			return 0, errChanged
		}
		r.body = object.Body
	}
	n, err := r.body.Read(into)
	if err == nil {
		return n, nil
	}
	r.Close()
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, judged{err, r.ctx.Err() == nil}
}

func (r *spanReader) Close() error {
	if r.body != nil {
		r.body.Close()
		r.body = nil
	}
	return nil
}

// partsReader reads an object's parts in order, while later ones arrive.
type partsReader struct {
	parts  chan *arrivingPart
	cancel context.CancelFunc

	current *arrivingPart
	unread  []byte
	err     error
}

type arrivingPart struct {
	buffer *buffer
	err    error
	done   chan struct{}
}

func readInParts(whole spanReader) *partsReader {
	r := &partsReader{parts: make(chan *arrivingPart, partsAhead-1)}
	whole.ctx, r.cancel = context.WithCancel(whole.ctx)
	go r.fetch(whole)
	return r
}

func (r *partsReader) fetch(whole spanReader) {
	defer close(r.parts)
	defer whole.Close()
	partBytes := whole.client.options.PartBytes
	for offset := int64(0); offset < whole.rest.Length; offset += partBytes {
		part := &arrivingPart{done: make(chan struct{})}
		if part.buffer, part.err = whole.client.buffers.take(whole.ctx, partBytes); part.err != nil {
			close(part.done)
			r.parts <- part
			return
		}
		span := whole
		span.rest.Offset, span.rest.Length = offset, min(partBytes, whole.rest.Length-offset)
		whole.body = nil // The first part takes over the response that is already open.
		go func() {
			defer close(part.done)
			defer span.Close()
			part.buffer.data = part.buffer.data[:span.rest.Length]
			_, part.err = io.ReadFull(&span, part.buffer.data)
		}()
		r.parts <- part
	}
}

// advance makes sure that there is something unread, or else an error.
func (r *partsReader) advance() error {
	for len(r.unread) == 0 && r.err == nil {
		r.current.release()
		if r.current = <-r.parts; r.current == nil {
			r.err = io.EOF
			break
		}
		<-r.current.done
		if r.err = r.current.err; r.err == nil {
			r.unread = r.current.buffer.data
		}
	}
	return r.err
}

func (p *arrivingPart) release() {
	if p != nil && p.buffer != nil {
		<-p.done
		p.buffer.release()
		p.buffer = nil
	}
}

func (r *partsReader) Read(into []byte) (int, error) {
	if err := r.advance(); err != nil {
		return 0, err
	}
	n := copy(into, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// WriteTo spares a copy on the way to a file.
func (r *partsReader) WriteTo(w io.Writer) (written int64, err error) {
	for r.advance() == nil {
		n, err := w.Write(r.unread)
		written, r.unread = written+int64(n), r.unread[n:]
		if err != nil {
			return written, err
		}
	}
	if r.current == nil {
		return written, nil
	}
	return written, r.err
}

func (r *partsReader) Close() error {
	r.cancel()
	r.current.release()
	for part := range r.parts {
		part.release()
	}
	r.unread, r.err = nil, io.ErrClosedPipe
	return nil
}

// Keys calls use with each page of the keys that start with prefix.
func (c *Client) Keys(ctx context.Context, b Bucket, prefix string, use func(keys []string) error) error {
	for page := ""; ; {
		var keys []string
		var next string
		if err := c.Retry(ctx, func() (err error) { keys, next, err = b.List(ctx, prefix, page); return err }); err != nil {
			return err
		}
		if err := use(keys); err != nil || next == "" {
			return err
		}
		page = next
	}
}
