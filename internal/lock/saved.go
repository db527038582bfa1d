package lock

import "time"

// A controller keeps its [Saved] as JSON under SavedKey, in a ConfigMap named after its config with SavedSuffix appended.
const (
	SavedSuffix = "-locks"
	SavedKey    = "state.json"
)

// Saved is what one leader leaves for the next about locks, beyond what the workflows' statuses say.
type Saved struct {
	// Limits is keyed by "<namespace>/<name>" of the ConfigMap, or by "<namespace>/" for a namespace's own label.
	Limits map[string]GoodLimits `json:"limits,omitempty"`
	// Rates has the recent grants of each lock that has a rate.
	Rates map[Name]RecentGrants `json:"rates,omitempty"`
	// UnknownBefore, if set, is a time before which grants may be missing from Rates.
	UnknownBefore time.Time `json:"unknownBefore,omitzero"`
	// RatesOmitted means that Rates was too large to save.
	RatesOmitted bool `json:"ratesOmitted,omitempty"`
}

// RecentGrants is what counts against the rate of one lock.
type RecentGrants struct {
	// Window is that of the last rate in force.
	Window time.Duration `json:"window"`
	// Grants is oldest first.
	Grants []Grant `json:"grants,omitempty"`
	// Pending is the slots that are granted, but not yet known to be stored in their workflows.
	Pending int `json:"pending,omitempty"`
}

// Grant is slots that were granted at, or shortly before, one time.
type Grant struct {
	At    time.Time `json:"at"`
	Slots int       `json:"slots"`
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
