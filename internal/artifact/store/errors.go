package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// ErrNotFound is a store's word that a key does not exist. A missing bucket, a refusal and an outage are other errors.
var ErrNotFound = errors.New("it does not exist")

// statusError is a store's refusal over HTTP.
type statusError struct {
	status        int
	code, message string
}

func (e *statusError) Error() string {
	message, _, _ := strings.Cut(e.message, "\n")
	parts := []string{fmt.Sprintf("%d %s", e.status, http.StatusText(e.status)), e.code, strings.TrimSpace(message)}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// transientCodes are S3's passing failures that come with the status 200 or 400.
var transientCodes = []string{"RequestTimeout", "InternalError", "SlowDown", "IncompleteBody", "BadDigest", "OperationAborted"}

func (e *statusError) transient() bool {
	return e.status == http.StatusRequestTimeout || e.status == http.StatusTooManyRequests ||
		e.status >= 500 && e.status != http.StatusNotImplemented || slices.Contains(transientCodes, e.code)
}

// absence turns the answer to a request for one key into [ErrNotFound], if that is what it says.
func absence(err error) error {
	refusal, ok := errors.AsType[*statusError](err)
	if ok && refusal.status == http.StatusNotFound && slices.Contains([]string{"", "NoSuchKey", "BlobNotFound"}, refusal.code) {
		return ErrNotFound
	}
	return err
}

// judged is an error of which it is known whether it may pass.
type judged struct {
	error

	transient bool
}

func (e judged) Unwrap() error { return e.error }

// IsTransient reports whether another attempt may succeed. It is false for what [Client.Retry] gave up on.
func IsTransient(err error) bool {
	if known, ok := errors.AsType[judged](err); ok {
		return known.transient
	}
	if refusal, ok := errors.AsType[*statusError](err); ok {
		return refusal.transient()
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return !lookup.IsNotFound
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, http.ErrSchemeMismatch) ||
		has[*tls.CertificateVerificationError](err) || has[tls.RecordHeaderError](err) {
		return false
	}
	return has[*url.Error](err) || has[*net.OpError](err) || errors.Is(err, io.ErrUnexpectedEOF)
}

func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// attempts is how often a request is made. With the usual first delay, that spans 25 to 50 seconds.
const attempts = 9

// Retry calls try until it succeeds, fails for good, or has used its attempts.
func (c *Client) Retry(ctx context.Context, try func() error) error {
	for attempt := 1; ; attempt++ {
		err := try()
		if err == nil || !IsTransient(err) {
			return err
		}
		if err := c.pause(ctx, attempt, err); err != nil {
			return err
		}
	}
}

// pause waits after a failed attempt, or returns the error with which to give up.
func (c *Client) pause(ctx context.Context, attempt int, failure error) error {
	if attempt >= attempts {
		return judged{error: fmt.Errorf("%w (gave up after %d attempts)", failure, attempt)}
	}
	delay := c.options.RetryDelay << (attempt - 1)
	select {
	case <-ctx.Done():
		return judged{error: failure}
	case <-time.After(delay/2 + rand.N(delay/2+1)):
		return nil
	}
}
