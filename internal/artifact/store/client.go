package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"sluice.dev/sluice/internal/artifact"
)

// Concurrency is how many requests for small objects are worth having under way at once.
const Concurrency = 64

// Options are a client's settings. Zero values are the usual ones.
type Options struct {
	// Credentials is the folder that holds each [artifact.Credential].
	Credentials string
	// Scratch is a folder for what a store can only take from a file.
	Scratch string
	// Plugins is the folder that holds NAME/socket for each plugin.
	Plugins string
	// RetryDelay is the pause after a first failure. It doubles with each further one.
	RetryDelay time.Duration
	// StallTimeout is how long a connection may carry nothing before it counts as cut.
	StallTimeout time.Duration
	// PartBytes is the usual size of a part of a large object, a multiple of 256 KiB.
	PartBytes int64
	// Parts is how many of that size may be in memory at once, over all transfers.
	Parts int
}

func (o Options) withDefaults() Options {
	o.RetryDelay = cmp.Or(o.RetryDelay, 200*time.Millisecond)
	o.StallTimeout = cmp.Or(o.StallTimeout, 2*time.Minute)
	o.PartBytes, o.Parts = cmp.Or(o.PartBytes, 8<<20), cmp.Or(o.Parts, 6)
	o.Plugins = cmp.Or(o.Plugins, "/tmp/artifact-plugins")
	return o
}

// BufferBytes is the memory that a client's transfers share.
func (o Options) BufferBytes() int64 {
	o = o.withDefaults()
	return int64(o.Parts) * o.PartBytes
}

// Client opens stores. They share its budget of memory.
type Client struct {
	options Options
	buffers *buffers

	mutex    sync.Mutex
	secrets  []string
	closings []func()
}

// NewClient returns a client, which must be closed.
func NewClient(options Options) *Client {
	options = options.withDefaults()
	return &Client{options: options, buffers: newBuffers(options)}
}

// Scratch returns the folder for temporary files.
func (c *Client) Scratch() string { return cmp.Or(c.options.Scratch, os.TempDir()) }

// Close ends the connections of the stores that were opened.
func (c *Client) Close() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, closing := range c.closings {
		closing()
	}
	c.closings = nil
}

func (c *Client) onClose(closing func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.closings = append(c.closings, closing)
}

// Open returns the store of a complete location.
func (c *Client) Open(ctx context.Context, l artifact.Location) (Store, error) {
	if faults := l.Validate(); len(faults) > 0 {
		return nil, faults[0]
	}
	switch l.Kind() {
	case artifact.KindS3:
		return c.openS3(l.S3.S3Bucket)
	case artifact.KindOSS:
		return c.openOSS(ctx, l.OSS.OSSBucket)
	case artifact.KindGCS:
		return c.openGCS(ctx, l.GCS.GCSBucket)
	case artifact.KindAzure:
		return c.openAzure(ctx, l.Azure.AzureContainer)
	case artifact.KindHTTP:
		return c.openHTTP(ctx, *l.HTTP)
	case artifact.KindArtifactory:
		return c.openHTTP(ctx, artifact.HTTP{URL: l.Artifactory.URL, Auth: &artifact.HTTPAuth{BasicAuth: l.Artifactory.BasicAuth}})
	case artifact.KindHDFS:
		return c.openHDFS(*l.HDFS)
	case artifact.KindGit:
		return c.openGit(*l.Git)
	case artifact.KindPlugin:
		return c.openPlugin(ctx, *l.Plugin)
	case artifact.KindRaw:
		return raw{data: l.Raw.Data}, nil
	}
	return nil, errors.New("it names no store")
}

// secretReader reads a store's credentials, and keeps the first error.
type secretReader struct {
	client *Client
	err    error
}

// text returns a Secret's value without the spaces and newline that are often saved with it, or "" for nil.
func (r *secretReader) text(selector *artifact.KeySelector) string {
	return string(bytes.TrimSpace(r.bytes(selector)))
}

func (r *secretReader) bytes(selector *artifact.KeySelector) []byte {
	if selector == nil || selector.Name == "" {
		return nil
	}
	value := r.read(selector.Secret(), "Secret")
	r.client.conceal(string(bytes.TrimSpace(value)))
	return value
}

func (r *secretReader) read(credential artifact.Credential, kind string) []byte {
	value, err := os.ReadFile(filepath.Join(r.client.options.Credentials, credential.File()))
	switch {
	case r.err != nil || credential.Optional && errors.Is(err, fs.ErrNotExist):
	case errors.Is(err, fs.ErrNotExist):
		r.err = fmt.Errorf("the %s %q does not exist or has no key %q", kind, credential.Name, credential.Key)
	case err != nil:
		r.err = err
	case len(bytes.TrimSpace(value)) == 0 && !credential.Optional:
		r.err = fmt.Errorf("the key %q of the %s %q is empty", credential.Key, kind, credential.Name)
	}
	return value
}

// conceal keeps values out of [Client.Redact]'s messages. One of a few letters would only garble them.
func (c *Client) conceal(values ...string) {
	const shortest = 4
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, value := range values {
		if len(value) >= shortest && !slices.Contains(c.secrets, value) {
			c.secrets = append(c.secrets, value)
		}
	}
	slices.SortFunc(c.secrets, func(a, b string) int { return len(b) - len(a) }) // One may contain another.
}

func (c *Client) concealURL(address *url.URL) {
	password, _ := address.User.Password()
	c.conceal(address.User.String(), password, address.RawQuery)
}

// Redact returns an error's message without any credential that was read, since a server or a library may quote one.
func (c *Client) Redact(err error) string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	message := err.Error()
	for _, secret := range c.secrets {
		message = strings.ReplaceAll(message, secret, "***")
	}
	return message
}

// transport returns connections for one store. They speak HTTP/1.1, as parallel transfers want one each.
func (c *Client) transport(config *tls.Config) *http.Transport {
	transport := &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           c.dial,
		TLSClientConfig:       config,
		TLSHandshakeTimeout:   30 * time.Second,
		ExpectContinueTimeout: 5 * time.Second,
		MaxIdleConnsPerHost:   2 * Concurrency,
		DisableCompression:    true,
		ReadBufferSize:        16 << 10,
		WriteBufferSize:       32 << 10,
	}
	c.onClose(transport.CloseIdleConnections)
	return transport
}

func (c *Client) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 15 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return watchedConn{conn, c.options.StallTimeout}, nil
}

// watchedConn fails when it has been stalled, in both directions, for its timeout.
type watchedConn struct {
	net.Conn

	timeout time.Duration
}

func (c watchedConn) Read(into []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Read(into)
}

func (c watchedConn) Write(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Write(data)
}

// readOnly is the writing half of a store that can only be an input.
type readOnly struct{}

var errReadOnly = errors.New("it can only be an input")

func (readOnly) Put(context.Context, string, []byte, Attributes) error { return errReadOnly }

func (readOnly) PutStream(context.Context, string, io.Reader, int64, Attributes) error {
	return errReadOnly
}

// raw is the text of a raw artifact.
type raw struct {
	readOnly

	data string
}

func (r raw) Get(context.Context, string, Span) (*Object, error) {
	return &Object{Body: io.NopCloser(strings.NewReader(r.data)), Size: int64(len(r.data))}, nil
}
