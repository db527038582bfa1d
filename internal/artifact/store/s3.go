package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/encrypt"
	"github.com/minio/minio-go/v7/pkg/sse"

	"sluice.dev/sluice/internal/artifact"
)

const s3Metadata = "X-Amz-Meta-"

// s3 is a bucket of S3 or of a compatible store.
type s3 struct {
	client *Client
	core   *minio.Core
	config artifact.S3Bucket
	// encryption is that of every object, unless there is a customerKey from which each object's is derived.
	encryption  encrypt.ServerSide
	customerKey []byte
}

func (c *Client) openS3(config artifact.S3Bucket) (*s3, error) {
	secrets := secretReader{client: c}
	id, key, token := secrets.text(config.AccessKeySecret), secrets.text(config.SecretKeySecret), secrets.text(config.SessionTokenSecret)
	authority := secrets.bytes(config.CASecret)
	var customerKey []byte
	if config.EncryptionOptions != nil {
		customerKey = secrets.bytes(config.EncryptionOptions.ServerSideCustomerKeySecret)
	}
	if secrets.err != nil {
		return nil, secrets.err
	}
	trust := &tls.Config{}
	if len(authority) > 0 {
		if trust.RootCAs = x509.NewCertPool(); !trust.RootCAs.AppendCertsFromPEM(authority) {
			return nil, fmt.Errorf("caSecret: the key %q of the Secret %q holds no PEM certificate", config.CASecret.Key, config.CASecret.Name)
		}
	}
	identity := credentials.NewStaticV4(id, key, token)
	if id == "" {
		identity = c.awsIdentity(config)
	}
	s, err := c.newS3(config, identity, trust)
	if err != nil {
		return nil, err
	}
	s.customerKey = customerKey
	s.encryption, err = sharedEncryption(config.EncryptionOptions)
	return s, err
}

func (c *Client) newS3(config artifact.S3Bucket, identity *credentials.Credentials, trust *tls.Config) (*s3, error) {
	styles := map[string]minio.BucketLookupType{"path": minio.BucketLookupPath, "virtual-hosted": minio.BucketLookupDNS}
	core, err := minio.NewCore(config.Endpoint, &minio.Options{
		Creds:        identity,
		Secure:       config.Insecure == nil || !*config.Insecure,
		Transport:    c.transport(trust),
		Region:       config.Region,
		BucketLookup: styles[config.AddressingStyle],
		MaxRetries:   1,
	})
	return &s3{client: c, core: core, config: config}, err
}

func sharedEncryption(options *artifact.S3Encryption) (encrypt.ServerSide, error) {
	switch {
	case options == nil || !options.EnableEncryption:
		return nil, nil
	case options.KMSKeyID == "":
		return encrypt.NewSSE(), nil
	case options.KMSEncryptionContext == "":
		return encrypt.NewSSEKMS(options.KMSKeyID, nil)
	}
	return encrypt.NewSSEKMS(options.KMSKeyID, json.RawMessage(options.KMSEncryptionContext))
}

// deriving lets one key be derived at a time, since that takes 64 MiB.
var deriving sync.Mutex

// encryptionOf derives a customer key as Argo does, so that each reads what the other wrote.
func (s *s3) encryptionOf(key string) encrypt.ServerSide {
	if len(s.customerKey) == 0 {
		return s.encryption
	}
	deriving.Lock()
	defer deriving.Unlock()
	return encrypt.DefaultPBKDF(s.customerKey, []byte(s.config.Bucket+key))
}

func s3Error(err error) error {
	if refusal, ok := errors.AsType[minio.ErrorResponse](err); ok {
		return &statusError{refusal.StatusCode, refusal.Code, refusal.Message}
	}
	return err
}

func s3Object(info minio.ObjectInfo, body io.ReadCloser) *Object {
	object := &Object{Attributes: readAttributes(info.Metadata, s3Metadata), Body: body, Size: info.Size, Modified: info.LastModified}
	if info.ETag != "" {
		object.Version = `"` + info.ETag + `"`
	}
	return object
}

func (s *s3) Get(ctx context.Context, key string, span Span) (*Object, error) {
	options := minio.GetObjectOptions{ServerSideEncryption: s.encryptionOf(key)}
	for name, values := range span.header() {
		options.Set(name, values[0])
	}
	body, info, _, err := s.core.GetObject(ctx, s.config.Bucket, key, options)
	if err != nil {
		return nil, absence(s3Error(err))
	}
	return s3Object(info, body), nil
}

func (s *s3) Stat(ctx context.Context, key string) (*Object, error) {
	info, err := s.core.StatObject(ctx, s.config.Bucket, key, minio.StatObjectOptions{ServerSideEncryption: s.encryptionOf(key)})
	if err != nil {
		return nil, absence(s3Error(err))
	}
	return s3Object(info, nil), nil
}

func (s *s3) List(ctx context.Context, prefix, page string) ([]string, string, error) {
	if err := ctx.Err(); err != nil {
		return nil, "", err
	}
	result, err := s.core.ListObjectsV2(s.config.Bucket, prefix, "", page, "", 1000)
	if err != nil {
		return nil, "", s3Error(err)
	}
	keys := make([]string, len(result.Contents))
	for i, object := range result.Contents {
		keys[i] = object.Key
	}
	if !result.IsTruncated {
		return keys, "", nil
	}
	return keys, result.NextContinuationToken, nil
}

func (s *s3) Delete(ctx context.Context, key string) error {
	return absence(s3Error(s.core.RemoveObject(ctx, s.config.Bucket, key, minio.RemoveObjectOptions{})))
}

// putOptions leave the body out of the signature, which covers its Content-MD5. That saves hashing it twice.
func (s *s3) putOptions(key string, attributes Attributes) minio.PutObjectOptions {
	return minio.PutObjectOptions{
		UserMetadata:         attributes.metadata(),
		ContentType:          contentType(key),
		ServerSideEncryption: s.encryptionOf(key),
		DisableContentSha256: true,
	}
}

func (s *s3) Put(ctx context.Context, key string, data []byte, attributes Attributes) error {
	_, err := s.core.PutObject(ctx, s.config.Bucket, key, bytes.NewReader(data), int64(len(data)), checksum(data), "", s.putOptions(key, attributes))
	return s3Error(err)
}

func (s *s3) PutStream(ctx context.Context, key string, data io.Reader, size int64, attributes Attributes) error {
	return s.client.putInParts(ctx, s, s.client.options.Parts, key, data, size, attributes)
}

// Prepare makes the bucket if the location asks for that. It looks first, since few who may write may create.
func (s *s3) Prepare(ctx context.Context, _ string) error {
	create := s.config.CreateBucketIfNotPresent
	if create == nil {
		return nil
	}
	if exists, err := s.core.BucketExists(ctx, s.config.Bucket); err == nil && exists {
		return nil
	}
	err := s.core.MakeBucket(ctx, s.config.Bucket, minio.MakeBucketOptions{Region: s.config.Region, ObjectLocking: create.ObjectLocking})
	if strings.HasPrefix(minio.ToErrorResponse(err).Code, "BucketAlready") {
		return nil
	}
	if encryption := cmp.Or(s.config.EncryptionOptions, &artifact.S3Encryption{}); err == nil && encryption.EnableEncryption {
		rule := sse.NewConfigurationSSES3()
		if encryption.KMSKeyID != "" {
			rule = sse.NewConfigurationSSEKMS(encryption.KMSKeyID)
		}
		err = s.core.SetBucketEncryption(ctx, s.config.Bucket, rule)
	}
	if err != nil {
		return fmt.Errorf("create the bucket: %w", s3Error(err))
	}
	return nil
}

type s3Upload struct {
	store   *s3
	key, id string
	// encryption is set only for a customer key, which each part must carry.
	encryption encrypt.ServerSide

	mutex sync.Mutex
	etags map[int]string
}

func (s *s3) begin(ctx context.Context, key string, _ int64, attributes Attributes) (upload, error) {
	options := s.putOptions(key, attributes)
	id, err := s.core.NewMultipartUpload(ctx, s.config.Bucket, key, options)
	u := &s3Upload{store: s, key: key, id: id, etags: map[int]string{}}
	if len(s.customerKey) > 0 {
		u.encryption = options.ServerSideEncryption
	}
	return u, s3Error(err)
}

func (u *s3Upload) put(ctx context.Context, index int, data []byte) error {
	part, err := u.store.core.PutObjectPart(ctx, u.store.config.Bucket, u.key, u.id, index+1, bytes.NewReader(data), int64(len(data)),
		minio.PutObjectPartOptions{Md5Base64: checksum(data), SSE: u.encryption, DisableContentSha256: true})
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.etags[index] = part.ETag
	return s3Error(err)
}

func (u *s3Upload) complete(ctx context.Context, count int) error {
	parts := make([]minio.CompletePart, count)
	for i := range parts {
		parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: u.etags[i]}
	}
	_, err := u.store.core.CompleteMultipartUpload(ctx, u.store.config.Bucket, u.key, u.id, parts, minio.PutObjectOptions{ServerSideEncryption: u.encryption})
	err = s3Error(err)
	if refusal, ok := errors.AsType[*statusError](err); ok && refusal.status == http.StatusNotFound && refusal.code == "NoSuchUpload" {
		// An attempt whose answer was lost may have completed it, or a lifecycle rule may have dropped it. Only
		// sending it all again is right in both cases.
		return lostUpload{err}
	}
	return err
}

func (u *s3Upload) abort(ctx context.Context) {
	_ = u.store.core.AbortMultipartUpload(ctx, u.store.config.Bucket, u.key, u.id)
}
