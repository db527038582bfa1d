package localstore

import (
	"encoding/xml"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const pageKeys = 1000

func (s *Store) serveBucket(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	switch {
	case r.Method == http.MethodHead:
		return nil
	case r.Method == http.MethodPut && len(query) == 0:
		return refuse(http.StatusConflict, "BucketAlreadyOwnedByYou", "The bucket exists.")
	case r.Method == http.MethodGet && query.Has("location"):
		_, err := io.WriteString(w, "<LocationConstraint>"+region+"</LocationConstraint>")
		return err
	case r.Method == http.MethodGet && query.Get("list-type") == "2":
		return xml.NewEncoder(w).Encode(s.list(query))
	}
	return errNotImplemented
}

type listing struct {
	XMLName               xml.Name `xml:"ListBucketResult"`
	EncodingType          string   `xml:",omitempty"`
	IsTruncated           bool
	NextContinuationToken string `xml:",omitempty"`
	Contents              []listedObject
	CommonPrefixes        []struct{ Prefix string }
}

type listedObject struct {
	Key, ETag    string
	Size         int64
	LastModified time.Time
}

// list answers ListObjectsV2. A page's token is its first key, escaped.
func (s *Store) list(query url.Values) listing {
	prefix, delimiter := query.Get("prefix"), query.Get("delimiter")
	first, _ := url.QueryUnescape(query.Get("continuation-token"))
	limit, err := strconv.Atoi(query.Get("max-keys"))
	if err != nil || limit < 1 || limit > pageKeys {
		limit = pageKeys
	}
	page, encode := listing{EncodingType: query.Get("encoding-type")}, func(key string) string { return key }
	if page.EncodingType == "url" {
		encode = url.QueryEscape
	}

	s.mutex.Lock()
	defer s.mutex.Unlock()
	folder := ""
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		rest, matches := strings.CutPrefix(key, prefix)
		if !matches || key < first || key <= query.Get("start-after") || folder != "" && strings.HasPrefix(key, folder) {
			continue
		}
		if len(page.Contents)+len(page.CommonPrefixes) == limit {
			page.IsTruncated, page.NextContinuationToken = true, url.QueryEscape(key)
			break
		}
		if name, _, inFolder := strings.Cut(rest, delimiter); inFolder && delimiter != "" {
			folder = prefix + name + delimiter
			page.CommonPrefixes = append(page.CommonPrefixes, struct{ Prefix string }{encode(folder)})
			continue
		}
		found := s.objects[key]
		page.Contents = append(page.Contents, listedObject{encode(key), found.etag, found.size, found.modified})
	}
	return page
}
