// Package savedcopy names the marks on a saved copy of a ConfigMap's last good version. The controller writes such
// copies, and the command line reads them to tell what is in force.
package savedcopy

const (
	// LabelKind marks a copy, and says what its source is used for.
	LabelKind = "sluice.dev/last-good"
	// AnnotationSource is the source's "<namespace>/<name>".
	AnnotationSource = "sluice.dev/source"
)
