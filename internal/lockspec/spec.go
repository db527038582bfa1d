// Package lockspec reads what a workflow or a template asks of its locks: the claims of its
// synchronization field and the policy of its sluice.dev annotations.
package lockspec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lock"
)

const (
	// MaxLocks is the most locks that one workflow or template takes together.
	MaxLocks = 100
	// maxMutexName is far above any name in use, and keeps a computed one from swelling the status.
	maxMutexName = 1024
)

// Spec is what to take, and how.
type Spec struct {
	// Claims lists the semaphores, then the mutexes. It is empty if there is nothing to take.
	Claims []lock.Claim
	Policy
}

// Problem is a fault in one field.
type Problem struct {
	// Field is a path below synchronization, such as "mutexes[0].name", or an annotation's key.
	Field   string
	Message string
}

// Error implements error.
func (p Problem) Error() string { return p.Field + ": " + p.Message }

// Resolve turns a synchronization whose tags are resolved into claims for a workflow in that namespace.
// Where several maps have an annotation, the first wins.
func Resolve(namespace string, sync *v1alpha1.Synchronization, annotations ...map[string]string) (Spec, error) {
	if sync == nil {
		return Spec{}, nil
	}
	reader := claimReader{namespace: namespace}
	reader.read(sync)
	if len(reader.problems) > 0 {
		return Spec{}, fmt.Errorf("synchronization.%w", reader.problems[0])
	}
	if len(reader.claims) == 0 {
		return Spec{}, nil
	}
	chosen, err := readSettings(annotations)
	if err == nil {
		err = cmp.Or(chosen.weights.apply(reader.claims), CheckPolicy(sync, annotations...))
	}
	if err != nil {
		return Spec{}, fmt.Errorf("annotation %w", err)
	}
	return Spec{Claims: reader.claims, Policy: chosen.Policy}, nil
}

// ResolveTemplate is [Resolve] for a template, which may carry annotations in two places.
func ResolveTemplate(namespace string, template *v1alpha1.Template) (Spec, error) {
	return Resolve(namespace, template.Synchronization, template.Annotations, template.Metadata.Annotations)
}

// Check returns every fault of a synchronization that may still hold tags. The namespace may be empty.
func Check(namespace string, sync *v1alpha1.Synchronization) []Problem {
	if sync == nil {
		return nil
	}
	reader := claimReader{namespace: namespace, allowTags: true}
	reader.read(sync)
	return reader.problems
}

type claimReader struct {
	namespace string
	allowTags bool
	claims    []lock.Claim
	problems  []Problem
}

func (r *claimReader) read(sync *v1alpha1.Synchronization) {
	if count := len(sync.Semaphores) + len(sync.Mutexes); count > MaxLocks {
		r.refuse("semaphores", fmt.Sprintf("%d locks are listed; the most is %d", count, MaxLocks))
		return
	}
	for i, ref := range sync.Semaphores {
		r.semaphore(fmt.Sprintf("semaphores[%d]", i), ref)
	}
	if sync.Semaphore != nil {
		r.semaphore("semaphore", *sync.Semaphore)
	}
	for i, mutex := range sync.Mutexes {
		r.mutex(fmt.Sprintf("mutexes[%d]", i), mutex)
	}
	if sync.Mutex != nil {
		r.mutex("mutex", *sync.Mutex)
	}
}

func (r *claimReader) semaphore(field string, ref v1alpha1.SemaphoreRef) {
	source := ref.ConfigMapKeyRef
	switch {
	case len(ref.Database) > 0 && source != nil:
		r.refuse(field+".database", "cannot stand beside configMapKeyRef")
	case len(ref.Database) > 0:
		r.databaseSemaphore(field, ref)
	case source == nil:
		r.refuse(field+".configMapKeyRef", "is required, unless database is given")
	default:
		r.checkName(field+".configMapKeyRef.name", source.Name, validation.IsDNS1123Subdomain)
		r.checkName(field+".configMapKeyRef.key", source.Key, validation.IsConfigMapKey)
		name := lock.SemaphoreName(r.namespaceOf(field, ref.Namespace), source.Name, source.Key)
		r.add(field, lock.Claim{Lock: name, Weight: 1, Optional: source.Optional != nil && *source.Optional})
	}
}

func (r *claimReader) mutex(field string, mutex v1alpha1.Mutex) {
	if mutex.Database {
		r.checkName(field+".name", mutex.Name, DatabaseKeyFaults)
		r.add(field, lock.Claim{Lock: lock.DatabaseMutexName(r.namespaceOf(field, mutex.Namespace), mutex.Name), Weight: 1})
		return
	}
	r.checkName(field+".name", mutex.Name, func(name string) []string {
		if len(name) > maxMutexName {
			return []string{validation.MaxLenError(maxMutexName)}
		}
		return nil
	})
	r.add(field, lock.Claim{Lock: lock.MutexName(r.namespaceOf(field, mutex.Namespace), mutex.Name), Weight: 1})
}

func (r *claimReader) namespaceOf(field, namespace string) string {
	if namespace == "" {
		return r.namespace
	}
	r.checkName(field+".namespace", namespace, validation.IsDNS1123Label)
	return namespace
}

func (r *claimReader) checkName(field, name string, faults func(string) []string) {
	if name == "" {
		r.refuse(field, "is required")
	} else if found := faults(name); len(found) > 0 && (!r.allowTags || !hasTag(name)) {
		r.refuse(field, fmt.Sprintf("%.64q is not valid: %s", name, found[0]))
	}
}

func (r *claimReader) add(field string, claim lock.Claim) {
	if slices.ContainsFunc(r.claims, func(other lock.Claim) bool { return other.Lock == claim.Lock }) {
		r.refuse(field, fmt.Sprintf("lock %.200q is listed twice", claim.Lock.Short()))
		return
	}
	r.claims = append(r.claims, claim)
}

func (r *claimReader) refuse(field, message string) {
	r.problems = append(r.problems, Problem{Field: field, Message: message})
}

func hasTag(text string) bool { return strings.Contains(text, "{{") }

// weights holds the slots to take of each semaphore, by key or "<ConfigMap>/<key>". The empty name is for all.
type weights map[string]int

func parseWeights(text string) (weights, error) {
	parsed := weights{}
	for entry := range strings.SplitSeq(text, ",") {
		name, number, named := strings.Cut(entry, "=")
		if !named {
			name, number = "", entry
		}
		name = strings.TrimSpace(name)
		weight, err := lock.ParseLimit(number)
		if err != nil || weight == 0 || named && name == "" {
			return nil, fmt.Errorf(`%.40q is neither a positive whole number nor "<key>=<number>"`, strings.TrimSpace(entry))
		}
		if _, repeated := parsed[name]; repeated {
			return nil, errors.New("gives a semaphore two weights")
		}
		parsed[name] = weight
	}
	return parsed, nil
}

func (w weights) apply(claims []lock.Claim) error {
	if len(w) == 0 {
		return nil
	}
	used := map[string]bool{}
	for i, claim := range claims {
		_, key, ok := claim.Lock.Semaphore()
		if !ok {
			continue
		}
		for _, name := range []string{"", key, claim.Lock.Short()} {
			if weight, given := w[name]; given {
				claims[i].Weight, used[name] = weight, true
			}
		}
	}
	if len(used) == 0 && w[""] > 0 {
		return Problem{Field: AnnotationWeight, Message: "needs a semaphore; a mutex has one slot"}
	}
	var unused []string
	for name := range w {
		if !used[name] {
			unused = append(unused, name)
		}
	}
	if len(unused) > 0 {
		return Problem{Field: AnnotationWeight, Message: fmt.Sprintf("no semaphore here has the key %.64q", slices.Min(unused))}
	}
	return nil
}
