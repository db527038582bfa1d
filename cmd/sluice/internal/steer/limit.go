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
	"sluice.dev/sluice/internal/lockspec"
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

// Stores is the [Store] of both kinds of limit.
type Stores struct {
	ConfigMaps ConfigMaps
	Database   Database
}

func (s Stores) of(name lock.Name) Store {
	if name.InDatabase() {
		return s.Database
	}
	return s.ConfigMaps
}

// Get implements [Store].
func (s Stores) Get(ctx context.Context, name lock.Name) (Limit, error) {
	return s.of(name).Get(ctx, name)
}

// Swap implements [Store].
func (s Stores) Swap(ctx context.Context, name lock.Name, before, after Setting) error {
	return s.of(name).Swap(ctx, name, before, after)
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
	switch {
	case l.Listed:
		return lock.ParseLimit(l.Text)
	case l.Default != "":
		return lock.ParseLimit(l.Default)
	}
	source, key, _ := l.Name.Semaphore()
	missing := fmt.Sprintf("there is no ConfigMap %s with a key %q", source, key)
	if l.Name.InDatabase() {
		missing = fmt.Sprintf("the database has no limit %q for namespace %s", key, source)
	}
	if hint := suggest.DidYouMean(key, l.Siblings); hint != "" {
		missing += " (" + hint + ")"
	}
	return 0, errors.New(missing)
}

// Exists reports whether the limit has a value, even an invalid one.
func (l Limit) Exists() bool { return l.Listed || l.Default != "" }

// DatabasePrefix begins the short name of a database semaphore. No ConfigMap has a capital in its name.
const DatabasePrefix = "Database/"

// ParseName reads "CONFIGMAP/KEY" or "Database/KEY" in a namespace, or a semaphore's full name.
func ParseName(namespace, text string) (lock.Name, error) {
	full := strings.TrimSpace(text)
	if strings.HasPrefix(full, DatabasePrefix) {
		full = namespace + "/" + full
	} else if strings.Count(full, "/") == 1 {
		full = namespace + "/ConfigMap/" + full
	}
	name := lock.Name(full)
	configMap, key, isConfigMap := name.Source()
	valid := len(validation.IsDNS1123Label(name.Namespace())) == 0
	switch {
	case isConfigMap:
		valid = valid && len(validation.IsDNS1123Subdomain(configMap.Name))+len(validation.IsConfigMapKey(key)) == 0
	case !name.IsMutex():
		valid = valid && name.Short() != "" && len(lockspec.DatabaseKeyFaults(name.Short())) == 0
	case name.InDatabase() || name == lock.MutexName(name.Namespace(), name.Short()):
		return "", fmt.Errorf("%.80q is a mutex, which always has one slot", text)
	default:
		valid = false
	}
	if !valid {
		return "", fmt.Errorf("%.80q does not name a limit; write CONFIGMAP/KEY, such as limits/database, or %sKEY", text, DatabasePrefix)
	}
	return name, nil
}
