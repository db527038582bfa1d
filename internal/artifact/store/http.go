package store

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"sync"

	"golang.org/x/oauth2/clientcredentials"

	"sluice.dev/sluice/internal/artifact"
)

// webServer is a server that answers GET and PUT, as Artifactory does. A key is a URL's path.
type webServer struct {
	client  *Client
	rest    rest
	base    url.URL
	header  http.Header
	viaFile bool
}

func (c *Client) openHTTP(ctx context.Context, config artifact.HTTP) (*webServer, error) {
	base, err := url.Parse(config.URL)
	if err != nil {
		return nil, errors.New("it is not a valid URL")
	}
	c.concealURL(base)
	s := &webServer{client: c, base: *base, header: http.Header{}, viaFile: config.SaveStreamViaFile}
	for _, header := range config.Headers {
		s.header.Add(header.Name, header.Value)
		c.conceal(header.Value)
	}

	auth, secrets := cmp.Or(config.Auth, &artifact.HTTPAuth{}), secretReader{client: c}
	user, password := secrets.text(auth.BasicAuth.UsernameSecret), secrets.text(auth.BasicAuth.PasswordSecret)
	certificate, key := secrets.bytes(auth.ClientCert.ClientCertSecret), secrets.bytes(auth.ClientCert.ClientKeySecret)
	oauth := clientcredentials.Config{
		ClientID: secrets.text(auth.OAuth2.ClientIDSecret), ClientSecret: secrets.text(auth.OAuth2.ClientSecretSecret),
		TokenURL: secrets.text(auth.OAuth2.TokenURLSecret), Scopes: auth.OAuth2.Scopes, EndpointParams: url.Values{},
	}
	if secrets.err != nil {
		return nil, secrets.err
	}
	identity := &tls.Config{}
	if len(certificate) > 0 {
		pair, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return nil, fmt.Errorf("auth.clientCert: %w", err)
		}
		identity.Certificates = []tls.Certificate{pair}
	}
	s.rest.http = &http.Client{Transport: c.transport(identity)}
	switch {
	case oauth.TokenURL != "":
		for _, param := range auth.OAuth2.EndpointParams {
			oauth.EndpointParams.Add(param.Key, param.Value)
		}
		s.rest.authorize = bearer(oauth.TokenSource(c.tokenContext(ctx)))
	case user != "" || password != "":
		s.rest.authorize = func(request *http.Request) error { request.SetBasicAuth(user, password); return nil }
	}
	return s, nil
}

func (s *webServer) url(key string) string {
	address := s.base
	address.Path = key // RawPath, the user's own escaping, still counts if it spells this key.
	return address.String()
}

func (s *webServer) Get(ctx context.Context, key string, span Span) (*Object, error) {
	header := s.header.Clone()
	maps.Copy(header, span.header())
	object, _, err := s.rest.object(ctx, http.MethodGet, s.url(key), header, "")
	if err != nil {
		return nil, err
	}
	object.Attributes = Attributes{}
	if s.header.Get("Range") != "" {
		object.Version = "" // Offsets in the user's own range are not offsets in the file.
	}
	return object, nil
}

func (s *webServer) Put(ctx context.Context, key string, data []byte, _ Attributes) error {
	_, err := s.rest.call(ctx, http.MethodPut, s.url(key), s.header, data)
	return err
}

func (s *webServer) PutStream(ctx context.Context, key string, data io.Reader, _ int64, _ Attributes) error {
	if s.viaFile {
		return s.client.viaFile(data, func(file *os.File, size int64) error {
			return s.client.Retry(ctx, func() error {
				return s.put(ctx, key, size, func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(file, 0, size)), nil })
			})
		})
	}
	body := &streamedBody{data: data}
	err := s.put(ctx, key, -1, body.open)
	return body.finish(err)
}

func (s *webServer) put(ctx context.Context, key string, size int64, open func() (io.ReadCloser, error)) error {
	body, err := open()
	if err != nil {
		return err
	}
	request, err := newRequest(ctx, http.MethodPut, s.url(key), s.header, body)
	if err != nil {
		return err
	}
	// The server can then refuse or redirect, as WebHDFS does, before any of the body is spent.
	request.Header.Set("Expect", "100-continue")
	request.ContentLength, request.GetBody = size, open
	response, err := s.rest.do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

var errBodySpent = errors.New("the server asked for the data again after it had read some; set saveStreamViaFile: true")

// streamedBody is the body of a request that can be repeated only as long as none of it has been read.
type streamedBody struct {
	mutex    sync.Mutex
	data     io.Reader
	started  bool
	finished bool
	err      error
}

func (b *streamedBody) open() (io.ReadCloser, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.started {
		return nil, judged{error: errBodySpent}
	}
	return io.NopCloser(b), nil
}

func (b *streamedBody) Read(into []byte) (n int, err error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.finished {
		return 0, io.ErrClosedPipe
	}
	b.started = true
	n, b.err = b.data.Read(into)
	return n, b.err
}

// finish stops the transport's reading, which can outlast its request, and returns how the upload ended.
func (b *streamedBody) finish(requestErr error) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.finished = true
	switch {
	case errors.Is(b.err, io.EOF):
		return requestErr
	case b.err != nil:
		return b.err
	}
	return cmp.Or(requestErr, errors.New("the server answered before it had all the data"))
}
