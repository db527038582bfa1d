package transfer

import (
	"bytes"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"hash/crc32"
	"html"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// mockPageKeys is small, so that every listing has several pages.
const mockPageKeys = 5

// memory holds a mock's objects, and is locked for each request once its body has arrived whole.
type memory struct {
	mutex   sync.Mutex
	objects map[string]mockObject
}

type mockObject struct {
	data     []byte
	header   http.Header
	modified time.Time
}

func mock(serve func(m *memory, w http.ResponseWriter, r *http.Request, body []byte)) http.Handler {
	m := &memory{objects: map[string]mockObject{}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		m.mutex.Lock()
		defer m.mutex.Unlock()
		serve(m, w, r, body)
	})
}

func (m *memory) put(key string, data []byte, header http.Header) {
	header.Set("ETag", `"`+rand.Text()+`"`)
	m.objects[key] = mockObject{data, header, time.Now()}
}

func (m *memory) get(w http.ResponseWriter, r *http.Request, key string) bool {
	object, found := m.objects[key]
	if found {
		m.mutex.Unlock() // A client may read slowly, or wait for another response first.
		defer m.mutex.Lock()
		maps.Copy(w.Header(), object.header)
		http.ServeContent(w, r, "", object.modified, bytes.NewReader(object.data))
	}
	return found
}

func (m *memory) page(prefix, first string) (keys []string, next string) {
	keys = slices.DeleteFunc(slices.Sorted(maps.Keys(m.objects)), func(key string) bool { return !strings.HasPrefix(key, prefix) || key < first })
	if len(keys) > mockPageKeys {
		return keys[:mockPageKeys], keys[mockPageKeys]
	}
	return keys, ""
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, html.EscapeString(message))
}

// mockWeb serves GET and PUT to one user, as Artifactory or WebDAV does.
func mockWeb(user, password string) http.Handler {
	return mock(func(m *memory, w http.ResponseWriter, r *http.Request, body []byte) {
		switch gotUser, gotPassword, _ := r.BasicAuth(); {
		case gotUser != user || gotPassword != password:
			refuse(w, http.StatusUnauthorized, "", "wrong password "+gotPassword)
		case r.Method == http.MethodPut:
			m.put(r.URL.Path, body, http.Header{})
			w.WriteHeader(http.StatusCreated)
		case !m.get(w, r, r.URL.Path):
			http.NotFound(w, r)
		}
	})
}

// mockAzure follows the reference of Azure's Blob service, for a shared access signature or a token.
func mockAzure(secret string) http.Handler {
	blocks := map[string][]byte{}
	return mock(func(m *memory, w http.ResponseWriter, r *http.Request, body []byte) {
		fail := func(status int, code string) {
			w.Header().Set("X-Ms-Error-Code", code)
			refuse(w, status, code, "Refused: "+r.URL.RawQuery+"\nRequestId:1")
		}
		query, sum := r.URL.Query(), md5.Sum(body)
		container, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/account/"), "/")
		metadata := r.Header.Clone()
		maps.DeleteFunc(metadata, func(name string, _ []string) bool { return !strings.HasPrefix(name, "X-Ms-Meta-") })
		switch {
		case query.Get("sig") != secret && r.Header.Get("Authorization") != "Bearer "+secret:
			fail(http.StatusForbidden, "AuthenticationFailed")
		case r.Header.Get("X-Ms-Version") == "" || r.ContentLength < 0:
			fail(http.StatusBadRequest, "MissingRequiredHeader")
		case container != "artifacts":
			fail(http.StatusNotFound, "ContainerNotFound")
		case !slices.Contains([]string{"", base64.StdEncoding.EncodeToString(sum[:])}, r.Header.Get("Content-Md5")):
			fail(http.StatusBadRequest, "Md5Mismatch")
		case query.Get("comp") == "list":
			keys, next := m.page(query.Get("prefix"), query.Get("marker"))
			fmt.Fprint(w, "<EnumerationResults><Blobs>")
			for _, key := range keys {
				fmt.Fprintf(w, "<Blob><Name>%s</Name><Metadata><hdi_isfolder>%s</hdi_isfolder></Metadata></Blob>",
					html.EscapeString(key), m.objects[key].header.Get("X-Ms-Meta-Hdi_isfolder"))
			}
			fmt.Fprintf(w, "</Blobs><NextMarker>%s</NextMarker></EnumerationResults>", html.EscapeString(next))
		case query.Get("comp") == "block":
			blocks[key+query.Get("blockid")] = body
		case query.Get("comp") == "blocklist":
			var list struct{ Latest []string }
			_ = xml.Unmarshal(body, &list)
			var whole []byte
			for _, id := range list.Latest {
				whole = append(whole, blocks[key+id]...)
			}
			m.put(key, whole, metadata)
		case r.Method == http.MethodPut && r.Header.Get("X-Ms-Blob-Type") == "BlockBlob":
			m.put(key, body, metadata)
		case r.Method == http.MethodDelete && m.objects[key].header != nil:
			delete(m.objects, key)
		case !m.get(w, r, key):
			fail(http.StatusNotFound, "BlobNotFound")
		}
	})
}

type gcsResource struct {
	Name, CRC32C string
	Metadata     map[string]string
	data         []byte
}

// mockGCS follows the reference of Cloud Storage's JSON API, and of its XML API for reads.
func mockGCS(token string) http.Handler {
	sessions := map[string]*gcsResource{}
	return mock(func(m *memory, w http.ResponseWriter, r *http.Request, body []byte) {
		query := r.URL.Query()
		path, isJSON := strings.CutPrefix(strings.TrimPrefix(r.URL.Path, "/upload"), "/storage/v1/b")
		bucket, key, _ := strings.Cut(path[1:], "/")
		fail := func(status int, code, message string) {
			if !isJSON {
				refuse(w, status, code, message)
				return
			}
			w.WriteHeader(status)
			fmt.Fprintf(w, `{"error":{"code":%d,"message":%q}}`, status, message)
		}
		commit := func(object *gcsResource) {
			sum := binary.BigEndian.AppendUint32(nil, crc32.Checksum(object.data, crc32.MakeTable(crc32.Castagnoli)))
			if object.CRC32C != base64.StdEncoding.EncodeToString(sum) {
				fail(http.StatusBadRequest, "", "The CRC32C does not match.")
				return
			}
			header := http.Header{}
			for name, value := range object.Metadata {
				header.Set("X-Goog-Meta-"+name, value)
			}
			m.put(object.Name, object.data, header)
		}
		switch session := sessions[query.Get("upload_id")]; {
		case r.Header.Get("Authorization") != "Bearer "+token:
			fail(http.StatusUnauthorized, "AuthenticationRequired", "Invalid Credentials")
		case bucket != "artifacts":
			fail(http.StatusNotFound, "NoSuchBucket", "The specified bucket does not exist.")
		case !isJSON:
			if !m.get(w, r, key) {
				fail(http.StatusNotFound, "NoSuchKey", "The specified key does not exist.")
			}
		case session != nil && r.Method == http.MethodDelete:
			delete(sessions, query.Get("upload_id"))
			w.WriteHeader(499)
		case session != nil:
			span, total, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Content-Range"), "bytes "), "/")
			start := len(session.data)
			_, _ = fmt.Sscanf(span, "%d-", &start)
			if start > len(session.data) || total == "*" && len(body)%(256<<10) != 0 {
				fail(http.StatusBadRequest, "", "Invalid Content-Range.")
				return
			}
			session.data = append(session.data, body[min(len(body), len(session.data)-start):]...)
			if total == fmt.Sprint(len(session.data)) {
				session.CRC32C = strings.TrimPrefix(r.Header.Get("X-Goog-Hash"), "crc32c=")
				commit(session)
				return
			}
			w.Header().Set("Range", fmt.Sprintf("bytes=0-%d", len(session.data)-1))
			w.WriteHeader(http.StatusPermanentRedirect)
		case query.Get("uploadType") == "resumable":
			id := rand.Text()
			sessions[id] = new(gcsResource)
			_ = json.Unmarshal(body, sessions[id])
			w.Header().Set("Location", "http://"+r.Host+r.URL.Path+"?upload_id="+id)
		case query.Get("uploadType") == "multipart":
			_, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
			parts := multipart.NewReader(bytes.NewReader(body), params["boundary"])
			var object gcsResource
			if part, err := parts.NextPart(); err == nil {
				_ = json.NewDecoder(part).Decode(&object)
			}
			if part, err := parts.NextPart(); err == nil {
				object.data, _ = io.ReadAll(part)
			}
			commit(&object)
		case r.Method == http.MethodDelete:
			delete(m.objects, strings.TrimPrefix(key, "o/"))
			w.WriteHeader(http.StatusNoContent)
		default:
			keys, next := m.page(query.Get("prefix"), query.Get("pageToken"))
			var items []map[string]string
			for _, key := range keys {
				items = append(items, map[string]string{"name": key})
			}
			_ = json.NewEncoder(w).Encode(map[string]any{"items": items, "nextPageToken": next})
		}
	})
}

// mockTokens grants a token to each request that admit accepts.
func mockTokens(token string, admit func(*http.Request) bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if !admit(r) {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"error":"invalid_grant"}`)
			return
		}
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600,"expires_on":"%d"}`, token, time.Now().Unix()+3600)
	})
}
