package store

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	"sluice.dev/sluice/internal/artifact"
)

const (
	azureVersion  = "2021-12-02"
	azureMetadata = "X-Ms-Meta-"
	// azureFolder marks the blob, named without a final slash, that stands for a folder. Accounts with a hierarchical
	// namespace have one for every folder, and allow no other form.
	azureFolder = azureMetadata + "Hdi_isfolder"
)

// azure is a container of Azure Blob Storage.
type azure struct {
	client    *Client
	rest      rest
	container string
}

func (c *Client) openAzure(ctx context.Context, config artifact.AzureContainer) (*azure, error) {
	endpoint, err := url.Parse(config.Endpoint)
	if err != nil {
		return nil, errors.New("the endpoint is not a valid URL")
	}
	authorize, err := c.azureAuthorizer(ctx, config, endpoint)
	if err != nil {
		return nil, err
	}
	return &azure{client: c, container: endpoint.JoinPath(config.Container).String(), rest: rest{
		http: &http.Client{Transport: c.transport(nil)},
		authorize: func(request *http.Request) error {
			request.Header.Set("X-Ms-Version", azureVersion)
			request.Header.Set("X-Ms-Date", time.Now().UTC().Format(http.TimeFormat))
			return authorize(request)
		},
	}}, nil
}

func (s *azure) url(key string) string {
	return s.container + "/" + escapeKey(strings.TrimSuffix(key, "/"))
}

func (s *azure) object(ctx context.Context, method, key string, span Span) (*Object, error) {
	object, header, err := s.rest.object(ctx, method, s.url(key), span.header(), azureMetadata)
	if err == nil && header.Get(azureFolder) == "true" && object.Mode == 0 {
		object.Mode = fs.ModeDir | 0o755
	}
	return object, err
}

func (s *azure) Get(ctx context.Context, key string, span Span) (*Object, error) {
	return s.object(ctx, http.MethodGet, key, span)
}

func (s *azure) Stat(ctx context.Context, key string) (*Object, error) {
	return s.object(ctx, http.MethodHead, key, Span{})
}

func (s *azure) Delete(ctx context.Context, key string) error {
	_, err := s.rest.call(ctx, http.MethodDelete, s.url(key), nil, nil)
	return absence(err)
}

func (s *azure) List(ctx context.Context, prefix, page string) ([]string, string, error) {
	query := url.Values{"restype": {"container"}, "comp": {"list"}, "include": {"metadata"}}
	for name, value := range map[string]string{"prefix": prefix, "marker": page} {
		if value != "" {
			query.Set(name, value)
		}
	}
	reply, err := s.rest.call(ctx, http.MethodGet, s.container+"?"+strings.ReplaceAll(query.Encode(), "+", "%20"), nil, nil)
	if err != nil {
		return nil, "", err
	}
	var list struct {
		Blobs []struct {
			Name struct {
				Text    string `xml:",chardata"`
				Encoded bool   `xml:",attr"`
			}
			Metadata struct {
				Entries []struct {
					XMLName xml.Name
					Value   string `xml:",chardata"`
				} `xml:",any"`
			}
		} `xml:"Blobs>Blob"`
		NextMarker string
	}
	if err := xml.Unmarshal(reply.body, &list); err != nil {
		return nil, "", err
	}
	keys := make([]string, len(list.Blobs))
	for i, blob := range list.Blobs {
		if keys[i] = blob.Name.Text; blob.Name.Encoded {
			if keys[i], err = url.PathUnescape(keys[i]); err != nil {
				return nil, "", err
			}
		}
		for _, entry := range blob.Metadata.Entries {
			if strings.EqualFold(azureMetadata+entry.XMLName.Local, azureFolder) && entry.Value == "true" {
				keys[i] += "/"
			}
		}
	}
	return keys, list.NextMarker, nil
}

func azureHeader(key string, attributes Attributes) http.Header {
	header := http.Header{"X-Ms-Blob-Content-Type": {contentType(key)}}
	for name, value := range attributes.metadata() {
		header.Set(azureMetadata+name, value)
	}
	if attributes.Mode.IsDir() {
		header[strings.ToLower(azureFolder)] = []string{"true"} // Other tools expect this case.
	}
	return header
}

func (s *azure) Put(ctx context.Context, key string, data []byte, attributes Attributes) error {
	header := azureHeader(key, attributes)
	header.Set("X-Ms-Blob-Type", "BlockBlob")
	header.Set("Content-Md5", checksum(data))
	_, err := s.rest.call(ctx, http.MethodPut, s.url(key), header, data)
	return err
}

func (s *azure) PutStream(ctx context.Context, key string, data io.Reader, size int64, attributes Attributes) error {
	return s.client.putInParts(ctx, s, s.client.options.Parts, key, data, size, attributes)
}

type azureUpload struct {
	rest   rest
	url    string
	header http.Header
	// id keeps these blocks apart from those of another upload to the same blob.
	id string
}

func (s *azure) begin(_ context.Context, key string, _ int64, attributes Attributes) (upload, error) {
	return azureUpload{s.rest, s.url(key), azureHeader(key, attributes), rand.Text()}, nil
}

// block has 64 bytes, as in Azure's own client, since all block IDs of a blob must have one length.
func (u azureUpload) block(index int) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%.26s%038d", u.id, index))
}

func (u azureUpload) put(ctx context.Context, index int, data []byte) error {
	address := u.url + "?comp=block&blockid=" + url.QueryEscape(u.block(index))
	_, err := u.rest.call(ctx, http.MethodPut, address, http.Header{"Content-Md5": {checksum(data)}}, data)
	return err
}

func (u azureUpload) complete(ctx context.Context, parts int) error {
	list := []byte(xml.Header + "<BlockList>")
	for index := range parts {
		list = fmt.Appendf(list, "<Latest>%s</Latest>", u.block(index))
	}
	_, err := u.rest.call(ctx, http.MethodPut, u.url+"?comp=blocklist", u.header, append(list, "</BlockList>"...))
	return err
}

// abort has nothing to call: blocks that were never committed cannot be read, and Azure drops them after a week.
func (azureUpload) abort(context.Context) {}
