// Package steer changes limits and priorities. A change is first planned, so that it can be shown, and is then
// applied only if what it was planned from is still there.
package steer

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/suggest"
)

// ErrChanged means that somebody else made a change after this one was planned. Nothing was written.
var ErrChanged = errors.New("somebody else changed it meanwhile, so nothing was written")

// Store is where limits are kept.
type Store interface {
	// Get returns a limit, whether or not it is set.
	Get(context.Context, lock.Name) (Limit, error)
	// Swap stores a setting in place of another. It returns [ErrChanged] if the one stored is not that other.
	Swap(ctx context.Context, name lock.Name, before, after Setting) error
}

// Setting is what is stored for one limit. It is comparable.
type Setting struct {
	// Listed means that the limit has a value of its own. Text is that value, as it was written.
	Listed bool   `json:"listed"`
	Text   string `json:"text"`
	// Remembered means that closing it recorded how to open it again: with Earlier, or if that is empty by
	// removing its value.
	Remembered bool   `json:"remembered"`
	Earlier    string `json:"earlier"`
}

// Limit is a setting with what surrounds it.
type Limit struct {
	Setting

	Name lock.Name
	// Default applies unless the limit is listed. It is empty for none.
	Default string
	Rate    lock.Rate
	// Siblings are the keys that are listed in the same place.
	Siblings []string
}

// Slots returns the limit as it is written, or says why there is none.
func (l Limit) Slots() (int, error) {
	configMap, key, _ := l.Name.Source()
	switch {
	case l.Listed:
		return lock.ParseLimit(l.Text)
	case l.Default != "":
		return lock.ParseLimit(l.Default)
	}
	if hint := suggest.DidYouMean(key, l.Siblings); hint != "" {
		return 0, fmt.Errorf("ConfigMap %s has no key %q (%s)", configMap, key, hint)
	}
	return 0, fmt.Errorf("there is no ConfigMap %s with a key %q", configMap, key)
}

// Exists reports whether the limit has a value, even an invalid one.
func (l Limit) Exists() bool { return l.Listed || l.Default != "" }

// ParseName reads "CONFIGMAP/KEY" in a namespace, or a semaphore's full name.
func ParseName(namespace, text string) (lock.Name, error) {
	parts := strings.Split(strings.TrimSpace(text), "/")
	switch {
	case len(parts) > 2 && parts[1] == "Database":
		return "", fmt.Errorf("%.80q is a database lock, and those are not supported", text)
	case len(parts) > 2 && parts[1] == "Mutex":
		return "", fmt.Errorf("%.80q is a mutex, which always has one slot", text)
	case len(parts) == 4 && parts[1] == "ConfigMap":
		namespace, parts = parts[0], parts[2:]
	}
	if len(parts) != 2 || len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(parts[0]))+len(validation.IsConfigMapKey(parts[1])) > 0 {
		return "", fmt.Errorf("%.80q does not name a limit; write CONFIGMAP/KEY, such as limits/database", text)
	}
	return lock.SemaphoreName(namespace, parts[0], parts[1]), nil
}
