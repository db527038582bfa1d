// Package fault sorts the API server's errors by what can be done about them.
package fault

import (
	"errors"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Kind is a class of error.
type Kind int

const (
	// Passing errors go away by themselves. A write that met one may have landed.
	Passing Kind = iota
	// Blocked errors last until somebody makes room, grants a permission or mends a webhook.
	Blocked
	// Final errors would meet the same request again.
	Final
)

// IsDenial reports whether somebody's rule refused a request, whatever code it chose. Such a rule can be changed.
func IsDenial(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	message := status.Status().Message
	return apierrors.IsForbidden(err) || strings.Contains(message, "ValidatingAdmissionPolicy") || strings.Contains(message, "admission webhook")
}

// Of classes the error of a write.
func Of(err error) Kind {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return Passing
	}
	message := status.Status().Message
	switch status.Status().Code {
	case http.StatusForbidden:
		// Neither the quota plugin nor the authorizer gives a machine-readable cause.
		for _, sign := range []string{"exceeded quota", "status unknown for quota", "insufficient quota", `" cannot `} {
			if strings.Contains(message, sign) {
				return Blocked
			}
		}
		return Final
	case http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusRequestEntityTooLarge:
		return Final
	}
	// etcd's refusal reaches the client as a plain 500.
	if strings.Contains(message, "request is too large") || strings.Contains(message, "message larger than max") {
		return Final
	}
	// So does an admission webhook that is down, and one that denies a request may choose any code.
	if strings.Contains(message, "failed calling webhook") || strings.Contains(message, "admission webhook") {
		return Blocked
	}
	return Passing
}
