// Package request carries out an http step.
package request

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/limits"
	"sluice.dev/sluice/internal/step"
	"sluice.dev/sluice/internal/template"
)

const maxRedirects = 10

// Secrets reads a Secret of the workflow's namespace.
type Secrets func(ctx context.Context, name string) (*corev1.Secret, error)

// Sender sends requests. It is safe for concurrent use.
type Sender struct {
	secrets             Secrets
	verifying, trusting *http.Transport
}

// NewSender returns a sender that trusts the given authorities. Nil is the system's.
func NewSender(secrets Secrets, roots *x509.CertPool) *Sender {
	transport := func(config *tls.Config) *http.Transport {
		t := http.DefaultTransport.(*http.Transport).Clone()
		t.TLSClientConfig = config
		return t
	}
	return &Sender{secrets: secrets, verifying: transport(&tls.Config{RootCAs: roots}), trusting: transport(&tls.Config{InsecureSkipVerify: true})}
}

// Close ends the idle connections.
func (s *Sender) Close() {
	s.verifying.CloseIdleConnections()
	s.trusting.CloseIdleConnections()
}

// Repeatable reports whether sending a request twice does no more than sending it once, by RFC 9110.
func Repeatable(h *step.HTTP) bool {
	return slices.Contains([]string{"", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete}, h.Method)
}

// Send makes one request, and judges its reply.
func (s *Sender) Send(ctx context.Context, h *step.HTTP) v1alpha1.NodeResult {
	if h.TimeoutSeconds != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(min(*h.TimeoutSeconds, math.MaxInt32))*time.Second)
		defer cancel()
	}
	response, err := s.exchange(ctx, h)
	if err != nil {
		return v1alpha1.NodeResult{Phase: v1alpha1.NodeFailed, Message: err.Error()}
	}
	result := v1alpha1.NodeResult{Phase: v1alpha1.NodeSucceeded, Outputs: &v1alpha1.Outputs{Result: &response.body}}
	if err := judge(h, response); err != nil {
		result.Phase, result.Message = v1alpha1.NodeFailed, err.Error()
	}
	return result
}

type reply struct {
	status  int
	headers http.Header
	body    string
}

func (s *Sender) exchange(ctx context.Context, h *step.HTTP) (reply, error) {
	request, err := s.build(ctx, h)
	if err != nil {
		return reply{}, err
	}
	client := http.Client{Transport: s.verifying, CheckRedirect: keepSecretsHome(h)}
	if h.InsecureSkipVerify {
		client.Transport = s.trusting
	}
	response, err := client.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, limits.ReplyBytes+1))
	if err != nil {
		return reply{}, fmt.Errorf("reading the reply: %w", err)
	} else if len(body) > limits.ReplyBytes {
		return reply{}, fmt.Errorf("the reply, with status %d, is over the limit of %d KiB; fetch it as an http artifact instead", response.StatusCode, limits.ReplyBytes>>10)
	}
	return reply{response.StatusCode, response.Header, string(body)}, nil
}

func (s *Sender) build(ctx context.Context, h *step.HTTP) (*http.Request, error) {
	body := []byte(h.Body)
	if h.BodyFrom != nil {
		body = h.BodyFrom.Bytes
	}
	request, err := http.NewRequestWithContext(ctx, h.Method, h.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	for _, header := range h.Headers {
		value, found, err := s.valueOf(ctx, header)
		switch {
		case err != nil:
			return nil, fmt.Errorf("header %q: %w", header.Name, err)
		case !found:
		case strings.EqualFold(header.Name, "Host"):
			request.Host = value
		default:
			request.Header.Add(header.Name, value)
		}
	}
	return request, nil
}

// valueOf drops the space around a value, such as the newline that ends many a Secret.
func (s *Sender) valueOf(ctx context.Context, header step.HTTPHeader) (value string, found bool, err error) {
	ref := header.Secret()
	if ref == nil {
		return strings.TrimSpace(header.Value), true, nil
	}
	optional := ptr.Deref(ref.Optional, false)
	secret, err := s.secrets(ctx, ref.Name)
	if apierrors.IsNotFound(err) && optional {
		return "", false, nil
	} else if err != nil {
		return "", false, err
	}
	data, found := secret.Data[ref.Key]
	if !found && !optional {
		return "", false, fmt.Errorf("secret %q has no key %q", ref.Name, ref.Key)
	}
	return strings.TrimSpace(string(data)), found, nil
}

// keepSecretsHome withholds the headers from Secrets from any other host, and from an unencrypted connection that
// follows an encrypted one. Go does that only for the few headers that it knows.
func keepSecretsHome(h *step.HTTP) func(*http.Request, []*http.Request) error {
	return func(next *http.Request, earlier []*http.Request) error {
		if len(earlier) >= maxRedirects {
			return fmt.Errorf("stopped after %d redirects", maxRedirects)
		}
		if first := earlier[0].URL; next.URL.Host == first.Host && (next.URL.Scheme == first.Scheme || next.URL.Scheme == "https") {
			return nil
		}
		for _, header := range h.Headers {
			if header.Secret() != nil {
				next.Header.Del(header.Name)
			}
		}
		return nil
	}
}

// judge returns why a reply is a failure, in Argo's words.
func judge(h *step.HTTP, response reply) error {
	if h.SuccessCondition == "" {
		if response.status/100 != 2 {
			return fmt.Errorf("received non-2xx response code: %d", response.status)
		}
		return nil
	}
	written := http.Header{}
	for _, header := range h.Headers {
		if header.ValueFrom == nil {
			written[header.Name] = append(written[header.Name], header.Value)
		}
	}
	holds, err := template.EvalBool(h.SuccessCondition, template.Map{
		"request.method": cmp.Or(h.Method, http.MethodGet), "request.url": h.URL, "request.headers": map[string][]string(written),
		"request.body": h.Body, "request.bodyBytes": ptr.Deref(h.BodyFrom, step.HTTPBodySource{}).Bytes,
		"response.statusCode": response.status, "response.headers": map[string][]string(response.headers), "response.body": response.body,
	})
	if err != nil {
		return fmt.Errorf("successCondition: %w", err)
	} else if !holds {
		return errors.New("successCondition '" + h.SuccessCondition + "' evaluated false")
	}
	return nil
}
