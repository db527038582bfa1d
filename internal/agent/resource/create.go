package resource

import (
	"context"
	"crypto/sha256"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	// annotationCreator tells the step's own object from another of the same name.
	annotationCreator = "resource.sluice.dev/created-by"
	// These are the API server's own rules for a generateName.
	suffixLength  = 5
	longestPrefix = 63 - suffixLength
	nameAttempts  = 8
)

// createOnce creates the object, unless this very run of the step has: in a request whose reply was lost, or in
// a container that was restarted. A generateName is therefore completed here, and always in the same way.
func (a *actor) createOnce(ctx context.Context, t target) (*object, error) {
	a.created++
	annotate(t.object, annotationCreator, a.task.Attempt)
	generated := t.object.GetName() == ""
	for attempt := 1; ; attempt++ {
		if generated {
			t.object.SetName(generateName(t.object.GetGenerateName(), fmt.Sprintln(a.task.Attempt, a.created, attempt)))
		}
		created, err := retry(ctx, isTransient, func() (*object, error) { return t.client.Create(ctx, t.object, a.createOptions()) })
		if !apierrors.IsAlreadyExists(err) {
			return created, err
		}
		existing, readErr := retry(ctx, isTransient, func() (*object, error) { return t.client.Get(ctx, t.object.GetName(), metav1.GetOptions{}) })
		switch {
		case readErr != nil:
			return nil, fmt.Errorf("%w, and whether this step made it cannot be told: %w", err, readErr)
		case existing.GetAnnotations()[annotationCreator] == a.task.Attempt:
			return existing, nil
		case !generated || attempt == nameAttempts:
			return nil, err
		}
	}
}

func generateName(prefix, seed string) string {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	sum := sha256.Sum256([]byte(seed))
	suffix := sum[:suffixLength]
	for i, b := range suffix {
		suffix[i] = alphabet[int(b)%len(alphabet)]
	}
	return prefix[:min(len(prefix), longestPrefix)] + string(suffix)
}

// annotate leaves annotations that are not a map as they are, for the API server to refuse.
func annotate(o *object, key, value string) {
	if annotations, _, _ := unstructured.NestedFieldNoCopy(o.Object, "metadata", "annotations"); annotations == nil {
		o.SetAnnotations(map[string]string{})
	}
	_ = unstructured.SetNestedField(o.Object, value, "metadata", "annotations", key)
}
