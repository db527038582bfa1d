package artifact

// KeySelector names a key of a Secret, or of a ConfigMap, in the workflow's namespace.
type KeySelector struct {
	Name     string `json:"name,omitempty"`
	Key      string `json:"key"`
	Optional *bool  `json:"optional,omitempty"`
}

// S3Bucket is a bucket of S3 or of a compatible store.
type S3Bucket struct {
	Endpoint                 string          `json:"endpoint,omitempty"`
	Bucket                   string          `json:"bucket,omitempty"`
	Region                   string          `json:"region,omitempty"`
	Insecure                 *bool           `json:"insecure,omitempty"`
	AccessKeySecret          *KeySelector    `json:"accessKeySecret,omitempty"`
	SecretKeySecret          *KeySelector    `json:"secretKeySecret,omitempty"`
	SessionTokenSecret       *KeySelector    `json:"sessionTokenSecret,omitempty"`
	RoleARN                  string          `json:"roleARN,omitempty"`
	UseSDKCreds              bool            `json:"useSDKCreds,omitempty"`
	CreateBucketIfNotPresent *S3CreateBucket `json:"createBucketIfNotPresent,omitempty"`
	EncryptionOptions        *S3Encryption   `json:"encryptionOptions,omitempty"`
	CASecret                 *KeySelector    `json:"caSecret,omitempty"`
	// AddressingStyle is "path", "virtual-hosted", or empty to choose by the endpoint.
	AddressingStyle string `json:"addressingStyle,omitempty"`
}

// S3CreateBucket says how a missing bucket is made.
type S3CreateBucket struct {
	ObjectLocking bool `json:"objectLocking,omitempty"`
}

// S3Encryption chooses SSE-C if it has a customer key, SSE-KMS if it has a KMS key, and SSE-S3 otherwise.
type S3Encryption struct {
	KMSKeyID                    string       `json:"kmsKeyId,omitempty"`
	KMSEncryptionContext        string       `json:"kmsEncryptionContext,omitempty"`
	EnableEncryption            bool         `json:"enableEncryption,omitempty"`
	ServerSideCustomerKeySecret *KeySelector `json:"serverSideCustomerKeySecret,omitempty"`
}

// S3 is a key in an [S3Bucket].
type S3 struct {
	S3Bucket `json:",inline"`

	Key string `json:"key,omitempty"`
}

// GCSBucket is a bucket of Google Cloud Storage.
type GCSBucket struct {
	Bucket                  string       `json:"bucket,omitempty"`
	ServiceAccountKeySecret *KeySelector `json:"serviceAccountKeySecret,omitempty"`
}

// GCS is a key in a [GCSBucket].
type GCS struct {
	GCSBucket `json:",inline"`

	Key string `json:"key"`
}

// AzureContainer is a container of Azure Blob Storage.
type AzureContainer struct {
	Endpoint  string `json:"endpoint"`
	Container string `json:"container"`
	// AccountKeySecret holds the account's key or a shared access signature.
	AccountKeySecret *KeySelector `json:"accountKeySecret,omitempty"`
	UseSDKCreds      bool         `json:"useSDKCreds,omitempty"`
}

// Azure is a blob in an [AzureContainer].
type Azure struct {
	AzureContainer `json:",inline"`

	Blob string `json:"blob"`
}

// OSSBucket is a bucket of Alibaba Cloud OSS.
type OSSBucket struct {
	Endpoint                 string        `json:"endpoint,omitempty"`
	Bucket                   string        `json:"bucket,omitempty"`
	AccessKeySecret          *KeySelector  `json:"accessKeySecret,omitempty"`
	SecretKeySecret          *KeySelector  `json:"secretKeySecret,omitempty"`
	CreateBucketIfNotPresent bool          `json:"createBucketIfNotPresent,omitempty"`
	SecurityToken            string        `json:"securityToken,omitempty"`
	LifecycleRule            *OSSLifecycle `json:"lifecycleRule,omitempty"`
	UseSDKCreds              bool          `json:"useSDKCreds,omitempty"`
}

// OSSLifecycle ages an output.
type OSSLifecycle struct {
	MarkInfrequentAccessAfterDays int32 `json:"markInfrequentAccessAfterDays,omitempty"`
	MarkDeletionAfterDays         int32 `json:"markDeletionAfterDays,omitempty"`
}

// OSS is a key in an [OSSBucket].
type OSS struct {
	OSSBucket `json:",inline"`

	Key string `json:"key"`
}

// BasicAuth is a user's name and password.
type BasicAuth struct {
	UsernameSecret *KeySelector `json:"usernameSecret,omitempty"`
	PasswordSecret *KeySelector `json:"passwordSecret,omitempty"`
}

// Artifactory is a file in JFrog Artifactory. Its key is the URL's path.
type Artifactory struct {
	URL string `json:"url"`

	BasicAuth `json:",inline"`
}

// HTTP is a file that is read with GET and written with PUT. Its key is the URL's path.
type HTTP struct {
	URL     string    `json:"url"`
	Headers []Header  `json:"headers,omitempty"`
	Auth    *HTTPAuth `json:"auth,omitempty"`
	// SaveStreamViaFile stages an output on disk, for a server that needs its length or reads it before it redirects.
	SaveStreamViaFile bool `json:"saveStreamViaFile,omitempty"`
}

// Header is a header of an HTTP request.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// HTTPAuth holds the ways to sign in to an HTTP server.
type HTTPAuth struct {
	ClientCert ClientCert `json:"clientCert"`
	OAuth2     OAuth2     `json:"oauth2"`
	BasicAuth  BasicAuth  `json:"basicAuth"`
}

// ClientCert is a TLS client certificate.
type ClientCert struct {
	ClientCertSecret *KeySelector `json:"clientCertSecret,omitempty"`
	ClientKeySecret  *KeySelector `json:"clientKeySecret,omitempty"`
}

// OAuth2 is the client credentials flow.
type OAuth2 struct {
	ClientIDSecret     *KeySelector    `json:"clientIDSecret,omitempty"`
	ClientSecretSecret *KeySelector    `json:"clientSecretSecret,omitempty"`
	TokenURLSecret     *KeySelector    `json:"tokenURLSecret,omitempty"`
	Scopes             []string        `json:"scopes,omitempty"`
	EndpointParams     []EndpointParam `json:"endpointParams,omitempty"`
}

// EndpointParam is a further parameter of the request for a token.
type EndpointParam struct {
	Key   string `json:"key"`
	Value string `json:"value,omitempty"`
}

// Git is a checkout. It can only be an input.
type Git struct {
	Repo     string   `json:"repo"`
	Revision string   `json:"revision,omitempty"`
	Depth    *uint64  `json:"depth,omitempty"`
	Fetch    []string `json:"fetch,omitempty"`

	BasicAuth `json:",inline"`

	SSHPrivateKeySecret   *KeySelector `json:"sshPrivateKeySecret,omitempty"`
	InsecureIgnoreHostKey bool         `json:"insecureIgnoreHostKey,omitempty"`
	DisableSubmodules     bool         `json:"disableSubmodules,omitempty"`
	SingleBranch          bool         `json:"singleBranch,omitempty"`
	Branch                string       `json:"branch,omitempty"`
	InsecureSkipTLS       bool         `json:"insecureSkipTLS,omitempty"`
}

// Raw is a file whose text stands in the workflow. It can only be an input.
type Raw struct {
	Data string `json:"data"`
}

// HDFSCluster is a Hadoop file system and the way to sign in to it.
type HDFSCluster struct {
	KrbCCacheSecret         *KeySelector `json:"krbCCacheSecret,omitempty"`
	KrbKeytabSecret         *KeySelector `json:"krbKeytabSecret,omitempty"`
	KrbUsername             string       `json:"krbUsername,omitempty"`
	KrbRealm                string       `json:"krbRealm,omitempty"`
	KrbConfigConfigMap      *KeySelector `json:"krbConfigConfigMap,omitempty"`
	KrbServicePrincipalName string       `json:"krbServicePrincipalName,omitempty"`
	Addresses               []string     `json:"addresses,omitempty"`
	HDFSUser                string       `json:"hdfsUser,omitempty"`
	DataTransferProtection  string       `json:"dataTransferProtection,omitempty"`
}

// HDFS is a file in an [HDFSCluster].
type HDFS struct {
	HDFSCluster `json:",inline"`

	Path string `json:"path"`
	// Force lets an output replace a file.
	Force bool `json:"force,omitempty"`
}

// Plugin is a key in the store of an artifact plugin.
type Plugin struct {
	Name                     string `json:"name,omitempty"`
	Configuration            string `json:"configuration,omitempty"`
	ConnectionTimeoutSeconds int32  `json:"connectionTimeoutSeconds,omitempty"`
	Key                      string `json:"key"`
}

// Driver is an element of the config's artifactDrivers: the image that serves a [Plugin].
type Driver struct {
	Name                     string `json:"name"`
	Image                    string `json:"image"`
	ConnectionTimeoutSeconds int32  `json:"connectionTimeoutSeconds,omitempty"`
}
