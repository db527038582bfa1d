package lockspec

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lock"
)

func (r *claimReader) databaseSemaphore(field string, ref v1alpha1.SemaphoreRef) {
	var source struct {
		Key string `json:"key"`
	}
	decoder := json.NewDecoder(bytes.NewReader(ref.Database))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&source) != nil {
		r.refuse(field+".database", "must have one field, key, which is a string")
		return
	}
	r.checkName(field+".database.key", source.Key, DatabaseKeyFaults)
	r.add(field, lock.Claim{Lock: lock.DatabaseSemaphoreName(r.namespaceOf(field, ref.Namespace), source.Key), Weight: 1})
}

// DatabaseKeyFaults allows only what every database stores and compares alike. MySQL ignores accents and trailing spaces.
func DatabaseKeyFaults(key string) []string {
	switch {
	case len(key) > lock.MaxDatabaseKey:
		return []string{validation.MaxLenError(lock.MaxDatabaseKey)}
	case strings.HasSuffix(key, " ") || strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }):
		return []string{"a lock in the database needs a name of printable ASCII that does not end in a space"}
	}
	return nil
}

// UsesDatabase reports whether a synchronization, which may hold tags, lists a database lock.
func UsesDatabase(sync *v1alpha1.Synchronization) bool {
	reader := claimReader{allowTags: true}
	reader.read(sync)
	return slices.ContainsFunc(reader.claims, func(c lock.Claim) bool { return c.Lock.InDatabase() })
}

// CheckPolicy returns the fault of a policy that the locks of a synchronization cannot follow, if there is one.
// Where several maps have the annotation, the first wins.
func CheckPolicy(sync *v1alpha1.Synchronization, annotations ...map[string]string) error {
	chosen, _ := readSettings(annotations) // A bad value is reported for itself.
	if policy := chosen.WhenBusy; (policy == Replace || policy == ReplaceWaiting) && UsesDatabase(sync) {
		return Problem{Field: AnnotationPolicy, Message: policy.String() + " does not work with a database lock, since another controller's workflows cannot be ended"}
	}
	return nil
}
