package localstore

import (
	"crypto/rand"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
)

// upload is a multipart upload that is not complete.
type upload struct {
	key    string
	header http.Header
	parts  map[int]*object
}

var errNoSuchUpload = refuse(http.StatusNotFound, "NoSuchUpload", "The upload does not exist.")

// Uploads returns how many multipart uploads are neither complete nor aborted.
func (s *Store) Uploads() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return len(s.uploads)
}

func (s *Store) serveUpload(w http.ResponseWriter, r *http.Request, key string) error {
	id := r.URL.Query().Get("uploadId")
	switch {
	case r.Method == http.MethodPost && id == "":
		id = rand.Text()
		s.mutex.Lock()
		s.uploads[id] = &upload{key: key, header: keptHeaders(r), parts: map[int]*object{}}
		s.mutex.Unlock()
		_, err := fmt.Fprintf(w, "<InitiateMultipartUploadResult><UploadId>%s</UploadId></InitiateMultipartUploadResult>", id)
		return err
	case r.Method == http.MethodPut:
		return s.putPart(w, r, id)
	case r.Method == http.MethodPost:
		return s.complete(w, r, id)
	case r.Method == http.MethodDelete:
		s.take(id).discard()
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	return errNotImplemented
}

func (s *Store) putPart(w http.ResponseWriter, r *http.Request, id string) error {
	number, err := strconv.Atoi(r.URL.Query().Get("partNumber"))
	if err != nil {
		return refuse(http.StatusBadRequest, "InvalidArgument", "The part has no number.")
	}
	part, err := s.receive(w, r)
	if err != nil {
		return err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	u := s.uploads[id]
	if u == nil {
		os.Remove(part.file)
		return errNoSuchUpload
	}
	if previous := u.parts[number]; previous != nil {
		os.Remove(previous.file)
	}
	u.parts[number] = part
	return nil
}

// take ends an upload, and returns it if it existed.
func (s *Store) take(id string) *upload {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	defer delete(s.uploads, id)
	return s.uploads[id]
}

func (u *upload) discard() {
	if u != nil {
		for _, part := range u.parts {
			os.Remove(part.file)
		}
	}
}

type completion struct {
	Part []struct {
		PartNumber int
		ETag       string
	}
}

func (s *Store) complete(w http.ResponseWriter, r *http.Request, id string) error {
	var listed completion
	if err := xml.NewDecoder(r.Body).Decode(&listed); err != nil {
		return refuse(http.StatusBadRequest, "MalformedXML", err.Error())
	}
	u := s.take(id)
	if u == nil {
		return errNoSuchUpload
	}
	defer u.discard()
	whole, err := s.write(http.NoBody)
	if err != nil {
		return err
	}
	if whole.size, err = u.join(listed, whole.file); err != nil {
		os.Remove(whole.file)
		return err
	}
	whole.etag, whole.header = fmt.Sprintf(`"%s-%d"`, id, len(listed.Part)), u.header
	s.replace(u.key, whole)
	_, err = fmt.Fprintf(w, "<CompleteMultipartUploadResult><Bucket>%s</Bucket><ETag>%s</ETag></CompleteMultipartUploadResult>", Bucket, whole.etag)
	return err
}

func (u *upload) join(listed completion, name string) (size int64, err error) {
	file, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	for _, wanted := range listed.Part {
		part := u.parts[wanted.PartNumber]
		if part == nil || strings.Trim(part.etag, `"`) != strings.Trim(wanted.ETag, `"`) {
			return 0, refuse(http.StatusBadRequest, "InvalidPart", "A listed part was not uploaded.")
		}
		content, err := os.Open(part.file)
		if err != nil {
			return 0, err
		}
		n, err := io.Copy(file, content)
		content.Close()
		if size += n; err != nil {
			return 0, err
		}
	}
	return size, nil
}
