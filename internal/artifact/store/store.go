// Package store holds a driver for each kind of artifact store, and what they share: retries, resumed and parallel
// transfers, and one budget of memory.
//
// A driver makes one attempt at each request, and says by its error whether another may help.
package store

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"strconv"
	"time"
)

// Store reads and writes objects. A write that fails leaves nothing under its key.
type Store interface {
	// Get returns [ErrNotFound] only if the store has said that the key does not exist.
	Get(ctx context.Context, key string, span Span) (*Object, error)
	Put(ctx context.Context, key string, data []byte, attributes Attributes) error
	// PutStream writes data of roughly the given size. It retries what it can without reading data again.
	PutStream(ctx context.Context, key string, data io.Reader, size int64, attributes Attributes) error
}

// Bucket is a store that keeps [Attributes] and lists its keys, so that it can hold a folder as many objects.
// An empty object whose key ends in a slash stands for a folder itself.
type Bucket interface {
	Store
	// List returns a page of the keys that start with prefix, and the token of the next page if there is one.
	List(ctx context.Context, prefix, page string) (keys []string, next string, err error)
	// Stat is Get without a body.
	Stat(ctx context.Context, key string) (*Object, error)
	Delete(ctx context.Context, key string) error
}

// Fetcher is a store that makes a file or a folder at a path by itself, instead of answering Get.
type Fetcher interface {
	Fetch(ctx context.Context, key, path string) error
}

// Preparer is a store that has work to do before an output is written, such as to create its bucket.
type Preparer interface {
	Prepare(ctx context.Context, key string) error
}

// Span is a part of one version of an object. The zero value is all of the current version.
type Span struct {
	Offset, Length int64
	Version        string
}

// Object is what a store says of a key.
type Object struct {
	Attributes

	Body io.ReadCloser
	// Size is the length of Body, or -1 if the store did not say.
	Size int64
	// Version is empty if the store cannot serve spans.
	Version  string
	Modified time.Time
}

// Attributes are kept as an object's metadata. Both are zero for an object that another program wrote.
type Attributes struct {
	// Mode holds the permissions, and whether this is a folder or a link. A link's content is its target.
	Mode fs.FileMode
	// Workflow is the UID of the workflow that wrote the object.
	Workflow string
}

// Azure allows only letters in these names. The mode is st_mode, in octal.
const (
	modeMetadata     = "sluicemode"
	workflowMetadata = "sluiceworkflow"

	unixType, unixFile, unixFolder, unixLink = 0o170000, 0o100000, 0o040000, 0o120000
)

func (a Attributes) metadata() map[string]string {
	metadata := map[string]string{}
	if a.Mode != 0 {
		kind := map[fs.FileMode]uint64{0: unixFile, fs.ModeDir: unixFolder, fs.ModeSymlink: unixLink}[a.Mode.Type()]
		metadata[modeMetadata] = strconv.FormatUint(kind|uint64(a.Mode.Perm()), 8)
	}
	if a.Workflow != "" {
		metadata[workflowMetadata] = a.Workflow
	}
	return metadata
}

// readAttributes undoes [Attributes.metadata], from headers whose names start with prefix.
func readAttributes(header http.Header, prefix string) Attributes {
	mode, _ := strconv.ParseUint(header.Get(prefix+modeMetadata), 8, 32)
	kind := map[uint64]fs.FileMode{unixFolder: fs.ModeDir, unixLink: fs.ModeSymlink}[mode&unixType]
	return Attributes{Mode: kind | fs.FileMode(mode).Perm(), Workflow: header.Get(prefix + workflowMetadata)}
}

// header returns the HTTP headers that ask for the span.
func (s Span) header() http.Header {
	if s.Length == 0 {
		return http.Header{}
	}
	return http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", s.Offset, s.Offset+s.Length-1)}, "If-Match": {s.Version}}
}

// contentType lets a browser show what Argo's UI links to.
func contentType(key string) string {
	return cmp.Or(mime.TypeByExtension(path.Ext(key)), "application/octet-stream")
}
