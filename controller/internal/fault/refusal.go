package fault

import (
	"errors"
	"net/http"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Refusal is a failed attempt to create something, which the workflow's owner must hear of.
type Refusal struct {
	Message string
	// Final means that trying again cannot help. Otherwise the controller keeps trying.
	Final bool
}

func (r Refusal) Error() string { return r.Message }

// RefusalOf returns the refusal that an error stands for. It reports false for one that says nothing about the
// request, such as a broken connection. An error that matches transient, which may be nil, is never final.
func RefusalOf(err error, transient *regexp.Regexp) (Refusal, bool) {
	refusal, isRefusal := errors.AsType[Refusal](err)
	if !isRefusal {
		var status apierrors.APIStatus
		kind := Of(err)
		if !errors.As(err, &status) || kind == Passing && status.Status().Code < http.StatusInternalServerError {
			return Refusal{}, false
		}
		refusal = Refusal{Message: err.Error(), Final: kind == Final}
	}
	refusal.Final = refusal.Final && (transient == nil || !transient.MatchString(refusal.Message))
	return refusal, true
}
