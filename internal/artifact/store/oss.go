package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/lifecycle"

	"sluice.dev/sluice/internal/artifact"
)

// oss is a bucket of Alibaba Cloud OSS, reached through its S3 interface.
type oss struct {
	*s3

	lifecycle artifact.OSSLifecycle
}

func (c *Client) openOSS(ctx context.Context, config artifact.OSSBucket) (*oss, error) {
	secrets := secretReader{client: c}
	identity := credentials.NewStaticV4(secrets.text(config.AccessKeySecret), secrets.text(config.SecretKeySecret), config.SecurityToken)
	if secrets.err != nil {
		return nil, secrets.err
	}
	c.conceal(config.SecurityToken)
	if config.UseSDKCreds {
		identity = credentials.New(&alibabaIdentity{ctx: context.WithoutCancel(ctx), rest: rest{http: &http.Client{Transport: c.transport(nil)}}})
	}
	// minio-go addresses a bucket by its host name at aliyuncs.com, as OSS requires.
	host, insecure := strings.CutPrefix(strings.TrimPrefix(config.Endpoint, "https://"), "http://")
	region, _, _ := strings.Cut(host, ".")
	bucket := artifact.S3Bucket{Endpoint: host, Insecure: &insecure, Bucket: config.Bucket, Region: strings.TrimSuffix(region, "-internal")}
	if config.CreateBucketIfNotPresent {
		bucket.CreateBucketIfNotPresent = &artifact.S3CreateBucket{}
	}
	s, err := c.newS3(bucket, identity, nil)
	return &oss{s, *cmp.Or(config.LifecycleRule, &artifact.OSSLifecycle{})}, err
}

// Prepare also sets the key's lifecycle rule, and keeps the bucket's other rules.
func (s *oss) Prepare(ctx context.Context, key string) error {
	if err := s.s3.Prepare(ctx, key); err != nil || s.lifecycle == (artifact.OSSLifecycle{}) {
		return err
	}
	rules, err := s.core.GetBucketLifecycle(ctx, s.config.Bucket)
	if strings.HasPrefix(minio.ToErrorResponse(err).Code, "NoSuchLifecycle") {
		rules, err = lifecycle.NewConfiguration(), nil
	}
	if err != nil {
		return fmt.Errorf("read the bucket's lifecycle rules: %w", s3Error(err))
	}
	rule := lifecycle.Rule{ID: fmt.Sprintf("%x", sha256.Sum256([]byte(key))), Prefix: key, Status: "Enabled"}
	rule.Expiration.Days = lifecycle.ExpirationDays(s.lifecycle.MarkDeletionAfterDays)
	if days := s.lifecycle.MarkInfrequentAccessAfterDays; days > 0 {
		rule.Transition = lifecycle.Transition{Days: lifecycle.ExpirationDays(days), StorageClass: "STANDARD_IA"}
	}
	rules.Rules = append(slices.DeleteFunc(rules.Rules, func(other lifecycle.Rule) bool { return other.ID == rule.ID }), rule)
	if err := s.core.SetBucketLifecycle(ctx, s.config.Bucket, rules); err != nil {
		return fmt.Errorf("set the lifecycle rule: %w", s3Error(err))
	}
	return nil
}

// alibabaIdentity is the pod's own: keys in its environment, or the RAM role of its service account (RRSA).
// It reads the variables that Alibaba's SDKs read.
type alibabaIdentity struct {
	credentials.Expiry

	ctx  context.Context
	rest rest
}

func (a *alibabaIdentity) Retrieve() (credentials.Value, error) {
	return a.RetrieveWithCredContext(nil)
}

func (a *alibabaIdentity) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	env := func(name string) string { return os.Getenv("ALIBABA_CLOUD_" + name) }
	if id := env("ACCESS_KEY_ID"); id != "" {
		return credentials.Value{AccessKeyID: id, SecretAccessKey: env("ACCESS_KEY_SECRET"), SessionToken: env("SECURITY_TOKEN"), SignerType: credentials.SignatureV4}, nil
	}
	if env("OIDC_TOKEN_FILE") == "" {
		return credentials.Value{}, errors.New("useSDKCreds needs ALIBABA_CLOUD_ACCESS_KEY_ID or ALIBABA_CLOUD_OIDC_TOKEN_FILE in the pod")
	}
	token, err := os.ReadFile(env("OIDC_TOKEN_FILE"))
	if err != nil {
		return credentials.Value{}, err
	}
	endpoint := cmp.Or(env("STS_ENDPOINT"), "sts.aliyuncs.com")
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	query := url.Values{"Action": {"AssumeRoleWithOIDC"}, "Format": {"JSON"}, "Version": {"2015-04-01"}, "Timestamp": {time.Now().UTC().Format(time.RFC3339)}}
	form := url.Values{
		"RoleArn": {env("ROLE_ARN")}, "OIDCProviderArn": {env("OIDC_PROVIDER_ARN")},
		"OIDCToken": {strings.TrimSpace(string(token))}, "RoleSessionName": {cmp.Or(env("ROLE_SESSION_NAME"), "sluice")},
	}
	reply, err := a.rest.call(a.ctx, http.MethodPost, endpoint+"/?"+query.Encode(),
		http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, []byte(form.Encode()))
	var role struct {
		Credentials struct {
			AccessKeyID, AccessKeySecret, SecurityToken string
			Expiration                                  time.Time
		}
	}
	if err == nil {
		err = json.Unmarshal(reply.body, &role)
	}
	if err != nil {
		// The cause is not wrapped: a 404 from STS must not pass for a missing object.
		return credentials.Value{}, judged{errors.New("assume the role " + env("ROLE_ARN") + ": " + err.Error()), IsTransient(err)}
	}
	granted := role.Credentials
	a.SetExpiration(granted.Expiration, credentials.DefaultExpiryWindow)
	return credentials.Value{AccessKeyID: granted.AccessKeyID, SecretAccessKey: granted.AccessKeySecret, SessionToken: granted.SecurityToken, SignerType: credentials.SignatureV4}, nil
}
