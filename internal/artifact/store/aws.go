package store

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"sluice.dev/sluice/internal/artifact"
)

const identityTimeout = 30 * time.Second

// awsIdentity returns the credentials of a location that has no keys. They are renewed as they expire.
func (c *Client) awsIdentity(config artifact.S3Bucket) *credentials.Credentials {
	region := cmp.Or(config.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	// STS is not the bucket's server, so it is not trusted by the bucket's caSecret.
	client := &http.Client{Transport: c.transport(nil), Timeout: identityTimeout}
	platform := &credentials.IAM{Client: client, Endpoint: os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT")}
	if os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "" {
		platform.Endpoint = stsEndpoint(region)
	}
	chain := &awsChain{sources: []credentials.Provider{platform}}
	if config.UseSDKCreds || config.RoleARN != "" {
		chain.sources = []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}, platform}
	}
	if config.RoleARN == "" {
		return credentials.New(chain)
	}
	return credentials.New(&awsRole{base: credentials.New(chain), STSAssumeRole: credentials.STSAssumeRole{
		Client:      client,
		STSEndpoint: stsEndpoint(region),
		Options:     credentials.STSAssumeRoleOptions{RoleARN: config.RoleARN, RoleSessionName: "sluice", Location: cmp.Or(region, "us-east-1")},
	}})
}

func stsEndpoint(region string) string {
	endpoint := "https://sts." + region + ".amazonaws.com"
	switch {
	case region == "":
		endpoint = credentials.DefaultSTSRoleEndpoint
	case strings.HasPrefix(region, "cn-"):
		endpoint += ".cn"
	}
	return cmp.Or(os.Getenv("AWS_ENDPOINT_URL_STS"), os.Getenv("AWS_ENDPOINT_URL"), endpoint)
}

// awsChain takes the first source that has credentials. minio-go's own chain goes on anonymously if none has, which
// would hide the cause behind "access denied".
type awsChain struct {
	sources []credentials.Provider
	current credentials.Provider
}

func (c *awsChain) RetrieveWithCredContext(context *credentials.CredContext) (credentials.Value, error) {
	var failure error
	for _, source := range c.sources {
		value, err := source.RetrieveWithCredContext(context)
		if err == nil && value.AccessKeyID != "" {
			c.current = source
			return value, nil
		}
		failure = cmp.Or(err, errors.New("the answer held none"))
	}
	return credentials.Value{}, fmt.Errorf("there is no accessKeySecret, and the pod has no AWS credentials of its own: %w", failure)
}

func (c *awsChain) Retrieve() (credentials.Value, error) { return c.RetrieveWithCredContext(nil) }

func (c *awsChain) IsExpired() bool { return c.current == nil || c.current.IsExpired() }

// awsRole assumes a role with whatever credentials its base has at the time.
type awsRole struct {
	credentials.STSAssumeRole

	base *credentials.Credentials
}

func (r *awsRole) RetrieveWithCredContext(context *credentials.CredContext) (credentials.Value, error) {
	base, err := r.base.GetWithContext(context)
	if err != nil {
		return base, err
	}
	r.Options.AccessKey, r.Options.SecretKey, r.Options.SessionToken = base.AccessKeyID, base.SecretAccessKey, base.SessionToken
	value, err := r.STSAssumeRole.RetrieveWithCredContext(context)
	if err != nil {
		return value, fmt.Errorf("assume the role %s: %w", r.Options.RoleARN, err)
	}
	return value, nil
}

func (r *awsRole) Retrieve() (credentials.Value, error) { return r.RetrieveWithCredContext(nil) }
