package executor

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
)

// refusal is an answer other than success.
type refusal struct {
	status  int
	Message string `json:"message"`
}

func (r *refusal) Error() string { return r.Message }

// tooLarge also knows the two ways in which etcd's limits arrive: as a 500, with nothing but etcd's words.
func (r *refusal) tooLarge() bool {
	return r.status == http.StatusRequestEntityTooLarge ||
		strings.Contains(r.Message, "request is too large") || strings.Contains(r.Message, "message larger than max")
}

// isFinal reports whether sending the same report again cannot succeed.
func isFinal(err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	if !ok {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		return untrusted
	}
	switch refused.status {
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return false
	}
	// An admission webhook chooses the status of its denial.
	return refused.status < http.StatusInternalServerError || refused.tooLarge() || strings.Contains(refused.Message, "denied the request")
}

func hasStatus(err error, status int) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.status == status
}

// storedSize is the size of a JSON text as the API server writes it.
func storedSize(text []byte) int {
	var escaped bytes.Buffer
	json.HTMLEscape(&escaped, text)
	return escaped.Len()
}
