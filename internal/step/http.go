package step

import (
	"errors"
	"fmt"
	"net/url"

	"golang.org/x/net/http/httpguts"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

// HTTP is one request. The reply's body is the step's result.
type HTTP struct {
	// Method is GET if it is empty.
	Method  string       `json:"method,omitempty"`
	URL     string       `json:"url"`
	Headers []HTTPHeader `json:"headers,omitempty"`
	// TimeoutSeconds covers the whole exchange. Without it there is no limit.
	TimeoutSeconds *int64 `json:"timeoutSeconds,omitempty"`
	// SuccessCondition is an expression over request and response. Without it, a 2xx status succeeds.
	SuccessCondition string `json:"successCondition,omitempty"`
	Body             string `json:"body,omitempty"`
	// BodyFrom wins over Body.
	BodyFrom           *HTTPBodySource `json:"bodyFrom,omitempty"`
	InsecureSkipVerify bool            `json:"insecureSkipVerify,omitempty"`
}

// HTTPHeader is one header of a request. ValueFrom wins over Value.
type HTTPHeader struct {
	Name      string            `json:"name"`
	Value     string            `json:"value,omitempty"`
	ValueFrom *HTTPHeaderSource `json:"valueFrom,omitempty"`
}

// HTTPHeaderSource names a key of a Secret in the workflow's namespace.
type HTTPHeaderSource struct {
	SecretKeyRef *corev1.SecretKeySelector `json:"secretKeyRef,omitempty"`
}

// HTTPBodySource is a body that is not text.
type HTTPBodySource struct {
	Bytes []byte `json:"bytes,omitempty"`
}

// Secret returns where the header's value is, or nil if that is Value.
func (h HTTPHeader) Secret() *corev1.SecretKeySelector {
	if h.ValueFrom == nil {
		return nil
	}
	return h.ValueFrom.SecretKeyRef
}

// HTTPOf returns a template's request, or nil if it has none. An error starts with the field's path within the
// template.
func HTTPOf(template *v1alpha1.Template) (*HTTP, error) {
	return bodyOf("http", template.HTTP, (*HTTP).Check)
}

// Check finds what no server could be sent. A field with a tag is checked once that is filled. An error starts with
// the field's name, and quotes neither the URL nor a value, which may hold a password.
func (h *HTTP) Check() error {
	if !hasTag(h.URL) {
		address, err := url.Parse(h.URL)
		if failure, is := errors.AsType[*url.Error](err); is {
			return fmt.Errorf("url: %w", failure.Err)
		} else if address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
			return errors.New("url: must start with http:// or https:// and a host")
		}
	}
	// Methods and header names are both tokens.
	if h.Method != "" && !hasTag(h.Method) && !httpguts.ValidHeaderFieldName(h.Method) {
		return fmt.Errorf("method: %q is not a word such as GET or POST", h.Method)
	}
	if h.TimeoutSeconds != nil && *h.TimeoutSeconds < 1 {
		return fmt.Errorf("timeoutSeconds: must be at least 1, not %d", *h.TimeoutSeconds)
	}
	for i, header := range h.Headers {
		switch secret := header.Secret(); {
		case !hasTag(header.Name) && !httpguts.ValidHeaderFieldName(header.Name):
			return fmt.Errorf("headers[%d].name: %q is not the name of a header", i, header.Name)
		case secret != nil && (secret.Name == "" || secret.Key == ""):
			return fmt.Errorf("headers[%d].valueFrom.secretKeyRef: needs a name and a key", i)
		}
	}
	return nil
}
