package artifact

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
)

// ErrNoRepository is the error for an artifact that needs a repository when there is none.
var ErrNoRepository = errors.New("no artifact repository is configured: set artifactRepository in the controller's " +
	"ConfigMap, or add an artifact-repositories ConfigMap to the namespace")

// Location is a place in at most one store. It is also the type of a template's archiveLocation.
type Location struct {
	ArchiveLogs *bool        `json:"archiveLogs,omitempty"`
	S3          *S3          `json:"s3,omitempty"`
	Git         *Git         `json:"git,omitempty"`
	HTTP        *HTTP        `json:"http,omitempty"`
	Artifactory *Artifactory `json:"artifactory,omitempty"`
	HDFS        *HDFS        `json:"hdfs,omitempty"`
	Raw         *Raw         `json:"raw,omitempty"`
	OSS         *OSS         `json:"oss,omitempty"`
	GCS         *GCS         `json:"gcs,omitempty"`
	Azure       *Azure       `json:"azure,omitempty"`
	Plugin      *Plugin      `json:"plugin,omitempty"`
}

// Kind is a kind of store, named as its field is.
type Kind string

// The kinds of store.
const (
	KindArtifactory Kind = "artifactory"
	KindAzure       Kind = "azure"
	KindGit         Kind = "git"
	KindGCS         Kind = "gcs"
	KindHDFS        Kind = "hdfs"
	KindHTTP        Kind = "http"
	KindOSS         Kind = "oss"
	KindRaw         Kind = "raw"
	KindS3          Kind = "s3"
	KindPlugin      Kind = "plugin"
)

// kinds lists the stores that are set, in Argo's order of precedence.
func (l Location) kinds() []Kind {
	var kinds []Kind
	add := func(kind Kind, set bool) {
		if set {
			kinds = append(kinds, kind)
		}
	}
	add(KindArtifactory, l.Artifactory != nil)
	add(KindAzure, l.Azure != nil)
	add(KindGit, l.Git != nil)
	add(KindGCS, l.GCS != nil)
	add(KindHDFS, l.HDFS != nil)
	add(KindHTTP, l.HTTP != nil)
	add(KindOSS, l.OSS != nil)
	add(KindRaw, l.Raw != nil)
	add(KindS3, l.S3 != nil)
	add(KindPlugin, l.Plugin != nil)
	return kinds
}

// Kind returns the location's store, or "" if it names none.
func (l Location) Kind() Kind {
	if kinds := l.kinds(); len(kinds) > 0 {
		return kinds[0]
	}
	return ""
}

func emptyLocation(kind Kind) Location {
	return map[Kind]Location{
		KindArtifactory: {Artifactory: &Artifactory{}},
		KindAzure:       {Azure: &Azure{}},
		KindGCS:         {GCS: &GCS{}},
		KindHDFS:        {HDFS: &HDFS{}},
		KindHTTP:        {HTTP: &HTTP{}},
		KindOSS:         {OSS: &OSS{}},
		KindS3:          {S3: &S3{}},
		KindPlugin:      {Plugin: &Plugin{}},
	}[kind]
}

// keyField gives l a copy of its store, and returns the field of that copy which holds the key.
func (l *Location) keyField() (field *string, isURL bool, err error) {
	switch kind := l.Kind(); kind {
	case KindArtifactory:
		return &detach(&l.Artifactory).URL, true, nil
	case KindHTTP:
		return &detach(&l.HTTP).URL, true, nil
	case KindAzure:
		return &detach(&l.Azure).Blob, false, nil
	case KindGCS:
		return &detach(&l.GCS).Key, false, nil
	case KindHDFS:
		return &detach(&l.HDFS).Path, false, nil
	case KindOSS:
		return &detach(&l.OSS).Key, false, nil
	case KindS3:
		return &detach(&l.S3).Key, false, nil
	case KindPlugin:
		return &detach(&l.Plugin).Key, false, nil
	case "":
		return nil, false, errors.New("the artifact has no location")
	default:
		return nil, false, fmt.Errorf("a %s artifact has no key", kind)
	}
}

func detach[T any](shared **T) *T {
	*shared = new(**shared)
	return *shared
}

// Key returns the key, blob name or path. Git and raw artifacts have none.
func (l Location) Key() (string, error) {
	field, isURL, err := l.keyField()
	if err != nil {
		return "", err
	}
	if !isURL {
		return *field, nil
	}
	address, err := parseURL(*field)
	if err != nil {
		return "", err
	}
	return address.Path, nil
}

// WithKey returns the location with another key.
func (l Location) WithKey(key string) (Location, error) {
	field, isURL, err := l.keyField()
	if err != nil {
		return l, err
	}
	if !isURL {
		*field = key
		return l, nil
	}
	address, err := parseURL(*field)
	if err != nil {
		return l, err
	}
	address.Path = key
	*field = address.String()
	return l, nil
}

// AppendKey returns the location with a further element at the end of its key.
func (l Location) AppendKey(element string) (Location, error) {
	key, err := l.Key()
	if err != nil {
		return l, err
	}
	return l.WithKey(path.Join(key, element))
}

// HasKey reports whether the location has a key, be it complete or not.
func (l Location) HasKey() bool {
	key, _ := l.Key()
	return key != ""
}

// IsComplete reports whether the location can be used without a repository.
func (l Location) IsComplete() bool {
	switch l.Kind() {
	case KindArtifactory:
		return l.Artifactory.URL != "" && l.Artifactory.UsernameSecret != nil
	case KindAzure:
		return l.Azure.Endpoint != "" && l.Azure.Container != "" && l.Azure.Blob != ""
	case KindGit:
		return l.Git.Repo != ""
	case KindGCS:
		return l.GCS.Bucket != "" && l.GCS.Key != ""
	case KindHDFS:
		return len(l.HDFS.Addresses) > 0
	case KindHTTP:
		// An output that was placed in an HTTP archive location has only the path.
		return l.HTTP.URL != "" && !strings.HasPrefix(l.HTTP.URL, "/")
	case KindOSS:
		return l.OSS.Endpoint != "" && l.OSS.Bucket != "" && l.OSS.Key != ""
	case KindRaw:
		return true
	case KindS3:
		return l.S3.Endpoint != "" && l.S3.Bucket != "" && l.S3.Key != ""
	case KindPlugin:
		return l.Plugin.Name != "" && l.Plugin.Configuration != "" && l.Plugin.Key != ""
	}
	return false
}

// IsSupplied reports whether the location is complete or has a key. An input that is not has nothing to load.
func (l Location) IsSupplied() bool { return l.IsComplete() || l.HasKey() }

// Relocated returns a complete location as it is. Of any other only the key counts, which it looks up in the
// store of the archive location, whatever its kind.
func (l Location) Relocated(archive *Location) (Location, error) {
	if l.IsComplete() {
		return l, nil
	}
	if archive == nil || archive.Kind() == "" {
		return l, ErrNoRepository
	}
	key, err := l.Key()
	if err != nil {
		return l, err
	}
	return archive.WithKey(key)
}

// Describe names the location in a message. It leaves out whatever may be secret: a URL's user, password and
// query, headers, tokens, raw data and a plugin's configuration.
func (l Location) Describe() string {
	key, _ := l.Key()
	object := func(scheme, bucket, endpoint string) string {
		if bucket == "" {
			return fmt.Sprintf("%s key %q", l.Kind(), key)
		}
		text := scheme + "://" + bucket + "/" + strings.TrimPrefix(key, "/")
		if endpoint != "" {
			text += " at " + RedactURL(endpoint)
		}
		return text
	}
	switch l.Kind() {
	case KindArtifactory:
		return RedactURL(l.Artifactory.URL)
	case KindAzure:
		return object("azure", l.Azure.Container, l.Azure.Endpoint)
	case KindGit:
		return RedactURL(l.Git.Repo)
	case KindGCS:
		return object("gs", l.GCS.Bucket, "")
	case KindHDFS:
		return object("hdfs", strings.Join(l.HDFS.Addresses, ","), "")
	case KindHTTP:
		return RedactURL(l.HTTP.URL)
	case KindOSS:
		return object("oss", l.OSS.Bucket, l.OSS.Endpoint)
	case KindRaw:
		return "raw data"
	case KindS3:
		return object("s3", l.S3.Bucket, l.S3.Endpoint)
	case KindPlugin:
		return object("plugin", l.Plugin.Name, "")
	}
	return "no location"
}

// RedactURL drops the user, password, query and fragment of a URL, even of one that does not parse.
func RedactURL(address string) string {
	scheme, rest, found := strings.Cut(address, "://")
	if found {
		scheme += "://"
	} else {
		scheme, rest = "", address
	}
	host, _, _ := strings.Cut(rest, "/")
	if _, err := url.Parse(address); err != nil {
		host = rest // A password with a slash in it reaches into what looks like the path.
	}
	rest = rest[strings.LastIndexByte(host, '@')+1:]
	if end := strings.IndexAny(rest, "?#"); end >= 0 {
		rest = rest[:end]
	}
	return scheme + rest
}

// parseURL is url.Parse with an error that does not quote a password.
func parseURL(address string) (*url.URL, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, fmt.Errorf("%q is not a valid URL", RedactURL(address))
	}
	return parsed, nil
}
