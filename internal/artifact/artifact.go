// Package artifact gives types to the API's opaque artifact fields, in Argo's JSON, and to the task of
// workflow-artifacts.
//
// It does no I/O and imports neither a storage client nor Kubernetes, so every program can link it. Methods never
// change their receiver or what it points to, so values may be shared.
package artifact

import (
	"errors"
	"fmt"
	"path"
	"strings"
)

// Artifact is a file or folder that a step reads or writes.
type Artifact struct {
	Name string `json:"name"`
	// Path is where the container has it.
	Path string `json:"path,omitempty"`
	// Mode replaces the permissions of an input, and with RecurseMode those of everything in it.
	Mode *int32 `json:"mode,omitempty"`
	From string `json:"from,omitempty"`

	Location `json:",inline"`

	GlobalName     string   `json:"globalName,omitempty"`
	Archive        *Archive `json:"archive,omitempty"`
	Optional       bool     `json:"optional,omitempty"`
	SubPath        string   `json:"subPath,omitempty"`
	RecurseMode    bool     `json:"recurseMode,omitempty"`
	FromExpression string   `json:"fromExpression,omitempty"`
	ArtifactGC     *GC      `json:"artifactGC,omitempty"`
	// Deleted is set in a status once garbage collection has removed the artifact.
	Deleted bool `json:"deleted,omitempty"`
}

// IsReference reports whether the artifact stands for another, which From or FromExpression names.
func (a Artifact) IsReference() bool { return a.From != "" || a.FromExpression != "" }

// Source returns the variable that From names, with or without braces. It may have tags of its own.
func (a Artifact) Source() string {
	name := strings.TrimSpace(a.From)
	if inner, braced := strings.CutPrefix(name, "{{"); braced && strings.HasSuffix(inner, "}}") {
		return strings.TrimSpace(strings.TrimSuffix(inner, "}}"))
	}
	return name
}

// Archive says how an artifact is packed. At most one field is set.
type Archive struct {
	Tar  *Tar      `json:"tar,omitempty"`
	None *struct{} `json:"none,omitempty"`
	Zip  *struct{} `json:"zip,omitempty"`
}

// Tar is a tar archive compressed with gzip.
type Tar struct {
	CompressionLevel *int32 `json:"compressionLevel,omitempty"`
}

// Format is the choice that an [Archive] makes.
type Format int

const (
	// FormatDefault packs an output as tar, and unpacks an input if it turns out to be one.
	FormatDefault Format = iota
	FormatTar
	FormatZip
	FormatNone
)

// Format returns how the artifact is packed.
func (a Artifact) Format() Format {
	switch {
	case a.Archive == nil:
	case a.Archive.None != nil:
		return FormatNone
	case a.Archive.Tar != nil:
		return FormatTar
	case a.Archive.Zip != nil:
		return FormatZip
	}
	return FormatDefault
}

// Log returns the artifact that holds a container's archived log, before it is [Artifact.Placed].
func Log(container string) Artifact {
	return Artifact{Name: container + "-logs", Path: container + ".log", Archive: &Archive{None: &struct{}{}}}
}

// Placed returns an output as a status records it. One without a key gets its file name under the key of the
// step's archive location, and nothing else of that location.
func (a Artifact) Placed(archive *Location) (Artifact, error) {
	if a.HasKey() {
		return a, nil
	}
	if archive == nil || archive.Kind() == "" {
		return a, ErrNoRepository
	}
	folder, err := archive.Key()
	if err != nil {
		return a, err
	}
	a.Location, err = emptyLocation(archive.Kind()).WithKey(path.Join(folder, a.fileName()))
	return a, err
}

func (a Artifact) fileName() string {
	switch a.Format() {
	case FormatNone:
		return path.Base(path.Clean(a.Path))
	case FormatZip:
		return a.Name + ".zip"
	default:
		return a.Name + ".tgz"
	}
}

// Below returns the artifact at subPath inside a folder that was saved with `archive: none`.
func (a Artifact) Below(subPath string) (Artifact, error) {
	if subPath == "" {
		return a, nil
	}
	if clean := path.Clean(subPath); clean == ".." || strings.HasPrefix(clean, "../") {
		return a, fmt.Errorf("%q leads out of the artifact", subPath)
	}
	var err error
	a.Location, err = a.AppendKey(subPath)
	return a, err
}

// CleanPath returns the path in its shortest form. A path may not climb out of what stands before its first "..",
// which keeps "/safe/{{a.parameter}}" inside "/safe".
func (a Artifact) CleanPath() (string, error) {
	if a.Path == "" {
		return "", errors.New("is required")
	}
	clean := path.Clean(a.Path)
	before, _, climbs := strings.Cut(a.Path+"/", "/../")
	if climbs && before != "" && !strings.HasPrefix(clean, path.Clean(before)+"/") {
		return "", fmt.Errorf("%q leads out of %q", a.Path, before)
	}
	return clean, nil
}
