package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2"

	"sluice.dev/sluice/internal/artifact"
)

// rest makes the requests of a store that is reached without a library.
type rest struct {
	http *http.Client
	// authorize signs a finished request. It is not called for a redirect, so that no other host gets a credential.
	authorize func(*http.Request) error
}

// do returns a response of 2xx or 308, which is how GCS accepts a part, and turns any other into an error.
func (r rest) do(request *http.Request) (*http.Response, error) {
	if r.authorize != nil {
		if err := r.authorize(request); err != nil {
			return nil, err
		}
	}
	response, err := r.http.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		failure.URL = artifact.RedactURL(failure.URL)
	}
	if err != nil || response.StatusCode/100 == 2 ||
		response.StatusCode == http.StatusPermanentRedirect && request.Header.Get("Content-Range") != "" {
		return response, err
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 16<<10))
	var inXML struct{ Code, Message string }
	var inJSON struct{ Error struct{ Message string } }
	_, _ = xml.Unmarshal(body, &inXML), json.Unmarshal(body, &inJSON)
	return nil, &statusError{response.StatusCode, cmp.Or(inXML.Code, response.Header.Get("X-Ms-Error-Code")), cmp.Or(inXML.Message, inJSON.Error.Message)}
}

func newRequest(ctx context.Context, method, address string, header http.Header, body io.Reader) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return nil, fmt.Errorf("%q is not a valid URL", artifact.RedactURL(address))
	}
	maps.Copy(request.Header, header)
	return request, nil
}

// answer is a response that has been read.
type answer struct {
	status int
	header http.Header
	body   []byte
}

func (r rest) call(ctx context.Context, method, address string, header http.Header, body []byte) (answer, error) {
	request, err := newRequest(ctx, method, address, header, bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	response, err := r.do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, 32<<20))
	return answer{response.StatusCode, response.Header, body}, err
}

// object is Get or Stat, by its method. The names of the object's metadata start with prefix.
func (r rest) object(ctx context.Context, method, address string, header http.Header, prefix string) (*Object, http.Header, error) {
	request, err := newRequest(ctx, method, address, header, nil)
	if err != nil {
		return nil, nil, err
	}
	response, err := r.do(request)
	if err != nil {
		return nil, nil, absence(err)
	}
	object := &Object{Attributes: readAttributes(response.Header, prefix), Body: response.Body, Size: response.ContentLength}
	object.Modified, _ = http.ParseTime(response.Header.Get("Last-Modified"))
	// A weak ETag does not promise the same bytes.
	servesSpans := response.StatusCode == http.StatusPartialContent || response.Header.Get("Accept-Ranges") == "bytes"
	if etag := response.Header.Get("ETag"); servesSpans && !strings.HasPrefix(etag, "W/") {
		object.Version = etag
	}
	if method == http.MethodHead {
		response.Body.Close()
		object.Body = nil
	}
	return object, response.Header, nil
}

// tokenContext makes the oauth2 package use the client's connections. Tokens outlive the call that opened the store.
func (c *Client) tokenContext(ctx context.Context) context.Context {
	return context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{Transport: c.transport(nil), Timeout: identityTimeout})
}

func bearer(tokens oauth2.TokenSource) func(*http.Request) error {
	return func(request *http.Request) error {
		token, err := tokens.Token()
		if err == nil {
			token.SetAuthHeader(request)
			return nil
		}
		// The cause is not wrapped: a 404 from the token's server must not pass for a missing object.
		transient := true
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
			transient = (&statusError{status: refusal.Response.StatusCode}).transient()
		} else if refusal, ok := errors.AsType[*statusError](err); ok {
			transient = refusal.transient()
		}
		return judged{errors.New("get an access token: " + strings.ReplaceAll(err.Error(), "\n", " ")), transient}
	}
}

// tokenFunc is a source of tokens.
type tokenFunc func() (*oauth2.Token, error)

func (f tokenFunc) Token() (*oauth2.Token, error) { return f() }

// escapeKey escapes a key for a URL's path.
func escapeKey(key string) string { return strings.ReplaceAll(url.PathEscape(key), "%2F", "/") }
