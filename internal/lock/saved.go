package lock

import "time"

// Saved is what one leader leaves for the next about locks, beyond what the workflows' statuses say.
type Saved struct {
	// Limits is keyed by "<namespace>/<name>" of the ConfigMap.
	Limits map[string]GoodLimits `json:"limits,omitempty"`
}

// GoodLimits is the last valid value of each key and annotation of a ConfigMap of limits.
type GoodLimits struct {
	// UID tells the ConfigMap from a later one of the same name.
	UID string `json:"uid"`
	// Values is keyed by data key or annotation. The two cannot clash: only an annotation has a slash.
	Values map[string]string `json:"values,omitempty"`
	// Seen is when the ConfigMap was last known to be watched.
	Seen time.Time `json:"seen"`
}
