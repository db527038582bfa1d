package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"golang.org/x/oauth2/google"

	"sluice.dev/sluice/internal/artifact"
)

const gcsScope = "https://www.googleapis.com/auth/devstorage.read_write"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// gcs is a bucket of Google Cloud Storage. It uses the JSON API, but reads through the XML API as Google's own
// client does, since only that returns an object and its metadata at once.
type gcs struct {
	client           *Client
	rest             rest
	endpoint, bucket string
}

func (c *Client) openGCS(ctx context.Context, config artifact.GCSBucket) (*gcs, error) {
	secrets := secretReader{client: c}
	key := secrets.bytes(config.ServiceAccountKeySecret)
	if secrets.err != nil {
		return nil, secrets.err
	}
	s := &gcs{client: c, endpoint: "https://storage.googleapis.com", bucket: url.PathEscape(config.Bucket)}
	s.rest.http = &http.Client{Transport: c.transport(nil)}
	emulator := os.Getenv("STORAGE_EMULATOR_HOST")
	if emulator != "" {
		if s.endpoint = strings.TrimSuffix(emulator, "/"); !strings.Contains(emulator, "://") {
			s.endpoint = "http://" + s.endpoint
		}
	}
	switch {
	case len(key) > 0:
		account, err := google.JWTConfigFromJSON(key, gcsScope)
		if err != nil {
			return nil, fmt.Errorf("serviceAccountKeySecret holds no service account's key: %w", err)
		}
		s.rest.authorize = bearer(account.TokenSource(c.tokenContext(ctx)))
	case emulator == "":
		// Workload identity federation needs the wider scope.
		tokens, err := google.DefaultTokenSource(c.tokenContext(ctx), "https://www.googleapis.com/auth/cloud-platform")
		if err != nil {
			return nil, fmt.Errorf("there is no serviceAccountKeySecret, and the pod has no Google credentials of its own: %w", err)
		}
		s.rest.authorize = bearer(tokens)
	}
	return s, nil
}

func (s *gcs) object(ctx context.Context, method, key string, span Span) (*Object, error) {
	object, _, err := s.rest.object(ctx, method, s.endpoint+"/"+s.bucket+"/"+escapeKey(key), span.header(), "X-Goog-Meta-")
	return object, err
}

func (s *gcs) Get(ctx context.Context, key string, span Span) (*Object, error) {
	return s.object(ctx, http.MethodGet, key, span)
}

func (s *gcs) Stat(ctx context.Context, key string) (*Object, error) {
	return s.object(ctx, http.MethodHead, key, Span{})
}

func (s *gcs) objectsURL() string { return s.endpoint + "/storage/v1/b/" + s.bucket + "/o" }

func (s *gcs) uploadURL(kind string) string {
	return s.endpoint + "/upload/storage/v1/b/" + s.bucket + "/o?uploadType=" + kind
}

func (s *gcs) List(ctx context.Context, prefix, page string) ([]string, string, error) {
	query := url.Values{"prefix": {prefix}, "fields": {"items(name),nextPageToken"}}
	if page != "" {
		query.Set("pageToken", page)
	}
	reply, err := s.rest.call(ctx, http.MethodGet, s.objectsURL()+"?"+query.Encode(), nil, nil)
	if err != nil {
		return nil, "", err
	}
	var list struct {
		Items         []struct{ Name string }
		NextPageToken string
	}
	err = json.Unmarshal(reply.body, &list)
	keys := make([]string, len(list.Items))
	for i, item := range list.Items {
		keys[i] = item.Name
	}
	return keys, list.NextPageToken, err
}

func (s *gcs) Delete(ctx context.Context, key string) error {
	_, err := s.rest.call(ctx, http.MethodDelete, s.objectsURL()+"/"+url.PathEscape(key), nil, nil)
	return absence(err)
}

// gcsResource is the JSON that describes a new object.
func gcsResource(key, crc string, attributes Attributes) []byte {
	resource, _ := json.Marshal(struct {
		Name        string            `json:"name"`
		ContentType string            `json:"contentType"`
		CRC32C      string            `json:"crc32c,omitempty"`
		Metadata    map[string]string `json:"metadata"`
	}{key, contentType(key), crc, attributes.metadata()})
	return resource
}

func encodeCRC(crc uint32) string {
	return base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, crc))
}

func (s *gcs) Put(ctx context.Context, key string, data []byte, attributes Attributes) error {
	// The two parts are framed here, since mime/multipart would copy the data.
	boundary := rand.Text()
	head := fmt.Sprintf("--%s\r\nContent-Type: application/json\r\n\r\n%s\r\n--%[1]s\r\nContent-Type: %[3]s\r\n\r\n",
		boundary, gcsResource(key, encodeCRC(crc32.Checksum(data, castagnoli)), attributes), contentType(key))
	tail := "\r\n--" + boundary + "--\r\n"
	request, err := newRequest(ctx, http.MethodPost, s.uploadURL("multipart"), http.Header{"Content-Type": {"multipart/related; boundary=" + boundary}},
		io.MultiReader(strings.NewReader(head), bytes.NewReader(data), strings.NewReader(tail)))
	if err != nil {
		return err
	}
	request.ContentLength = int64(len(head) + len(data) + len(tail))
	response, err := s.rest.do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// PutStream sends one part at a time, as a resumable upload requires.
func (s *gcs) PutStream(ctx context.Context, key string, data io.Reader, size int64, attributes Attributes) error {
	return s.client.putInParts(ctx, s, 1, key, data, size, attributes)
}

type gcsUpload struct {
	rest      rest
	session   string
	partBytes int64

	sent     int64
	crc      uint32
	finished bool
}

func (s *gcs) begin(ctx context.Context, key string, partBytes int64, attributes Attributes) (upload, error) {
	reply, err := s.rest.call(ctx, http.MethodPost, s.uploadURL("resumable"), http.Header{"Content-Type": {"application/json"}}, gcsResource(key, "", attributes))
	return &gcsUpload{rest: s.rest, session: reply.header.Get("Location"), partBytes: partBytes}, err
}

// put may send bytes that an earlier attempt delivered, which GCS skips. A short part completes the object.
func (u *gcsUpload) put(ctx context.Context, _ int, data []byte) error {
	end, crc, last := u.sent+int64(len(data)), crc32.Update(u.crc, castagnoli, data), int64(len(data)) < u.partBytes
	span, total, header := "*", "*", http.Header{}
	if len(data) > 0 {
		span = fmt.Sprintf("%d-%d", u.sent, end-1)
	}
	if last {
		total = fmt.Sprint(end)
		header.Set("X-Goog-Hash", "crc32c="+encodeCRC(crc))
	}
	header.Set("Content-Range", "bytes "+span+"/"+total)
	reply, err := u.rest.call(ctx, http.MethodPut, u.session, header, data)
	if err != nil {
		return err
	}
	if reply.status == http.StatusPermanentRedirect && (last || reply.header.Get("Range") != fmt.Sprintf("bytes=0-%d", end-1)) {
		return judged{errors.New("the store kept only some of a part"), true}
	}
	u.sent, u.crc, u.finished = end, crc, last
	return nil
}

func (u *gcsUpload) complete(ctx context.Context, parts int) error {
	if u.finished {
		return nil
	}
	return u.put(ctx, parts, nil)
}

func (u *gcsUpload) abort(ctx context.Context) {
	_, _ = u.rest.call(ctx, http.MethodDelete, u.session, nil, nil)
}
