package lockview

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/internal/lock"
)

// DefaultNamespace is where the shipped manifests put the controller.
const DefaultNamespace = "argo"

// Installation is one controller, as far as its ConfigMaps tell.
type Installation struct {
	// Namespace and Name are those of its ConfigMap, which need not exist.
	Namespace, Name string
	// Config is in force. It is nil if the ConfigMap is invalid and no good version is known.
	Config *config.Config
	// Data is the text of Config.
	Data map[string]string
	// Problem says why the ConfigMap is not what is in force, if it is not.
	Problem string
	// LastRefusal is the latest refused edit that an Event still tells of, or nil.
	LastRefusal *Refusal

	// saved is nil if the controller's record of limits and rates could not be read.
	saved *lock.Saved
}

// Refusal is an edit that the controller did not accept.
type Refusal struct {
	At        time.Time
	ConfigMap string
	Message   string
}

// Stored is the objects that describe an installation. Each may be nil.
type Stored struct {
	Config, LastGood, Locks *corev1.ConfigMap
	Refusals                []*corev1.Event
}

// NewInstallation chooses the config as the controller does: the ConfigMap if it is valid, else its last good version.
func NewInstallation(namespace, name string, stored Stored) *Installation {
	in := &Installation{Namespace: namespace, Name: name}
	if stored.Config == nil {
		in.Config = config.Default()
	} else if err := in.use(stored.Config); err != nil {
		in.Problem = "The ConfigMap is invalid: " + err.Error()
	}
	if (stored.Config == nil || in.Problem != "") && stored.LastGood != nil && in.use(stored.LastGood) == nil && stored.Config == nil {
		in.Problem = "The ConfigMap was deleted."
	}
	if saved := new(lock.Saved); stored.Locks != nil && json.Unmarshal([]byte(stored.Locks.Data[lock.SavedKey]), saved) == nil {
		in.saved = saved
	}
	for _, event := range stored.Refusals {
		if at := event.LastTimestamp.Time; in.LastRefusal == nil || at.After(in.LastRefusal.At) {
			in.LastRefusal = &Refusal{At: at, ConfigMap: event.InvolvedObject.Name, Message: event.Message}
		}
	}
	return in
}

func (in *Installation) use(configMap *corev1.ConfigMap) error {
	parsed, err := config.Parse(configMap.Data)
	if err == nil {
		in.Config, in.Data = parsed, configMap.Data
	}
	return err
}

// installationOf returns the controller that runs a namespace's workflows of one instance ID, or nil if that cannot
// be told. Flags are not stored, so among several the one in that namespace is taken, and then the usual one.
func installationOf(all []*Installation, namespace, instanceID string) *Installation {
	var candidates int
	var last, usual *Installation
	for _, in := range all {
		if in.Config == nil || in.Config.InstanceID != instanceID || in.Config.Namespace != "" && in.Config.Namespace != namespace {
			continue
		}
		if in.Namespace == namespace || in.Config.Namespace == namespace {
			return in
		}
		if candidates, last = candidates+1, in; in.Namespace == DefaultNamespace {
			usual = in
		}
	}
	if candidates == 1 {
		return last
	}
	return usual
}
