package store

import (
	"cmp"
	"encoding/json"
	"maps"

	"github.com/tidwall/gjson"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
)

// The values of [v1alpha1.LabelArchivingStatus].
const (
	ArchivePending = "Pending"
	Archived       = "Archived"
	// ArchivePersisted is on the archive's own copy.
	ArchivePersisted = "Persisted"
)

// AwaitsArchive reports whether a finished workflow belongs in the archive and is not there yet. That includes one
// that finished before there was an archive, and so has no label.
func (r *Record) AwaitsArchive(settings *config.Config) bool {
	return settings.KeepsWorkflows() && (r.Archiving == ArchivePending || r.Archiving != Archived && settings.Archives(r.labels))
}

// WithArchiving returns a shallow copy of a workflow with that value of the label.
func WithArchiving(wf *v1alpha1.Workflow, status string) *v1alpha1.Workflow {
	labelled := *wf
	labelled.Labels = make(map[string]string, len(wf.Labels)+1)
	maps.Copy(labelled.Labels, wf.Labels)
	labelled.Labels[v1alpha1.LabelArchivingStatus] = status
	return &labelled
}

// Plain returns the JSON of a version of the document with its nodes in status.nodes, whatever their size.
func (d *Document) Plain(wf *v1alpha1.Workflow) ([]byte, error) {
	return json.Marshal(struct {
		*v1alpha1.Workflow

		Spec json.RawMessage `json:"spec"`
	}{wf, json.RawMessage(cmp.Or(d.record.spec, "{}"))})
}

// labelText is the JSON of an object's labels, as a selector reads them. Most workflows share theirs with others.
type labelText string

func (l labelText) Lookup(key string) (string, bool) {
	value := gjson.Get(string(l), gjson.Escape(key))
	return value.Str, value.Exists()
}

func (l labelText) Has(key string) bool {
	_, has := l.Lookup(key)
	return has
}

func (l labelText) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}
