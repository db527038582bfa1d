// Package localstore is a small S3 server for `sluice run`, `sluice dev` and the tests. It has one bucket, which lasts
// as long as the process, and serves the requests that workflow-artifacts makes. It links no storage client.
package localstore

import (
	"cmp"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"encoding/xml"
	"errors"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"sluice.dev/sluice/internal/artifact"
)

const (
	// Bucket is the name of the bucket.
	Bucket = "artifacts"
	// SecretName is the Secret that [Repository] expects in each namespace, with the data of [Store.Secret].
	SecretName = "sluice-local-artifacts"

	region = "us-east-1"
)

// Store is an http.Handler. It admits only requests that are signed with its own random keys.
type Store struct {
	dir                  string
	accessKey, secretKey string

	mutex   sync.Mutex
	objects map[string]*object
	uploads map[string]*upload
}

// object has its content in a file whose name has nothing to do with its key.
type object struct {
	file     string
	size     int64
	etag     string
	modified time.Time
	header   http.Header
}

// New returns an empty store that keeps its data in dir, which must exist and which the caller removes.
func New(dir string) *Store {
	return &Store{dir: dir, accessKey: rand.Text(), secretKey: rand.Text(), objects: map[string]*object{}, uploads: map[string]*upload{}}
}

// Secret returns the data of the Secret [SecretName].
func (s *Store) Secret() map[string]string {
	return map[string]string{"accessKey": s.accessKey, "secretKey": s.secretKey}
}

// Repository returns the artifactRepository of a store that pods reach by plain HTTP at address, a host and port.
func Repository(address string) *artifact.Repository {
	return &artifact.Repository{S3: &artifact.S3Repository{S3Bucket: artifact.S3Bucket{
		Endpoint: address, Bucket: Bucket, Region: region, Insecure: new(true),
		AccessKeySecret: &artifact.KeySelector{Name: SecretName, Key: "accessKey"},
		SecretKeySecret: &artifact.KeySelector{Name: SecretName, Key: "secretKey"},
	}}}
}

// refusal is an error in S3's form.
type refusal struct {
	XMLName xml.Name `xml:"Error"`
	Code    string
	Message string
	status  int
}

func (r *refusal) Error() string { return r.Message }

func refuse(status int, code, message string) error {
	return &refusal{Code: code, Message: message, status: status}
}

var errNotImplemented = refuse(http.StatusNotImplemented, "NotImplemented", "The local store does not serve this request.")

func (s *Store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := s.serve(w, r); err != nil {
		reply, ok := errors.AsType[*refusal](err)
		if !ok {
			reply = &refusal{Code: "InternalError", Message: err.Error(), status: http.StatusInternalServerError}
		}
		w.WriteHeader(reply.status)
		_ = xml.NewEncoder(w).Encode(reply)
	}
}

func (s *Store) serve(w http.ResponseWriter, r *http.Request) error {
	if err := s.authenticate(r); err != nil {
		return err
	}
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	query := r.URL.Query()
	switch {
	case bucket != Bucket:
		return refuse(http.StatusNotFound, "NoSuchBucket", "The local store has only the bucket "+Bucket+".")
	case key == "":
		return s.serveBucket(w, r)
	case query.Has("uploads") || query.Has("uploadId"):
		return s.serveUpload(w, r, key)
	case len(query) > 0 || r.Header.Get("X-Amz-Copy-Source") != "":
		return errNotImplemented
	}
	switch r.Method {
	case http.MethodGet, http.MethodHead:
		return s.get(w, r, key)
	case http.MethodPut:
		received, err := s.receive(w, r)
		if err == nil {
			s.replace(key, received)
		}
		return err
	case http.MethodDelete:
		s.replace(key, nil)
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	return errNotImplemented
}

func (s *Store) get(w http.ResponseWriter, r *http.Request, key string) error {
	s.mutex.Lock()
	found := s.objects[key]
	if found == nil {
		s.mutex.Unlock()
		return refuse(http.StatusNotFound, "NoSuchKey", "The specified key does not exist.")
	}
	content, err := os.Open(found.file)
	s.mutex.Unlock()
	if err != nil {
		return err
	}
	defer content.Close()
	maps.Copy(w.Header(), found.header)
	w.Header().Set("ETag", found.etag)
	http.ServeContent(w, r, "", found.modified, content)
	return nil
}

// receive stores the body of a request, if it is whole and undamaged.
func (s *Store) receive(w http.ResponseWriter, r *http.Request) (*object, error) {
	if strings.HasPrefix(r.Header.Get("X-Amz-Content-Sha256"), "STREAMING-") {
		return nil, errNotImplemented
	}
	sum := md5.New()
	received, err := s.write(io.TeeReader(r.Body, sum))
	if err != nil {
		return nil, err
	}
	if want := r.Header.Get("Content-Md5"); want != "" && want != base64.StdEncoding.EncodeToString(sum.Sum(nil)) {
		os.Remove(received.file)
		return nil, refuse(http.StatusBadRequest, "BadDigest", "The Content-MD5 does not match the data.")
	}
	received.etag, received.header = `"`+hex.EncodeToString(sum.Sum(nil))+`"`, keptHeaders(r)
	w.Header().Set("ETag", received.etag)
	return received, nil
}

func (s *Store) write(content io.Reader) (*object, error) {
	file, err := os.CreateTemp(s.dir, "object-")
	if err != nil {
		return nil, err
	}
	size, err := io.Copy(file, content)
	if err := errors.Join(err, file.Close()); err != nil {
		os.Remove(file.Name())
		return nil, err
	}
	return &object{file: file.Name(), size: size, modified: time.Now().UTC()}, nil
}

func keptHeaders(r *http.Request) http.Header {
	kept := r.Header.Clone()
	maps.DeleteFunc(kept, func(name string, _ []string) bool { return !strings.HasPrefix(name, "X-Amz-Meta-") })
	kept.Set("Content-Type", cmp.Or(r.Header.Get("Content-Type"), "application/octet-stream"))
	return kept
}

// Keys returns the sorted keys of all objects.
func (s *Store) Keys() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Sorted(maps.Keys(s.objects))
}

// Get returns an object's content.
func (s *Store) Get(key string) ([]byte, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.objects[key] == nil {
		return nil, os.ErrNotExist
	}
	return os.ReadFile(s.objects[key].file)
}

// Put stores an object without metadata.
func (s *Store) Put(key string, content io.Reader) error {
	written, err := s.write(content)
	if err == nil {
		written.etag = `"` + rand.Text() + `"`
		s.replace(key, written)
	}
	return err
}

// replace deletes the key if next is nil.
func (s *Store) replace(key string, next *object) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if previous := s.objects[key]; previous != nil {
		os.Remove(previous.file)
	}
	if s.objects[key] = next; next == nil {
		delete(s.objects, key)
	}
}
