package artifact

import (
	"cmp"
	"slices"
)

// Credential is a key of a Secret or a ConfigMap that a store needs.
type Credential struct {
	ConfigMap bool
	Name, Key string
	Optional  bool
}

// File is where workflow-artifacts looks for the value, inside its folder of credentials.
func (c Credential) File() string {
	if c.ConfigMap {
		return "configmap_" + c.Name + "/" + c.Key // No Secret's name has an underscore.
	}
	return c.Name + "/" + c.Key
}

// Secret returns the key of a Secret that s selects.
func (s KeySelector) Secret() Credential {
	return Credential{Name: s.Name, Key: s.Key, Optional: s.Optional != nil && *s.Optional}
}

// ConfigMap returns the key of a ConfigMap that s selects.
func (s KeySelector) ConfigMap() Credential {
	credential := s.Secret()
	credential.ConfigMap = true
	return credential
}

// Credentials returns what the locations need, sorted and with each file once.
func Credentials(locations ...Location) []Credential {
	var all []Credential
	for _, l := range locations {
		for _, selector := range l.secrets() {
			if selector != nil && selector.Name != "" && selector.Key != "" {
				all = append(all, selector.Secret())
			}
		}
		if l.Kind() == KindHDFS && l.HDFS.KrbConfigConfigMap != nil {
			all = append(all, l.HDFS.KrbConfigConfigMap.ConfigMap())
		}
	}
	// Of two uses of one key, the required one sorts first and stays.
	rank := map[bool]int{true: 1}
	slices.SortFunc(all, func(a, b Credential) int {
		return cmp.Or(cmp.Compare(a.File(), b.File()), rank[a.Optional]-rank[b.Optional])
	})
	return slices.CompactFunc(all, func(a, b Credential) bool { return a.File() == b.File() })
}

// secrets returns the store's selectors by their field. Those that are not set are nil.
func (l Location) secrets() map[string]*KeySelector {
	type fields = map[string]*KeySelector
	switch l.Kind() {
	case KindArtifactory:
		return fields{"usernameSecret": l.Artifactory.UsernameSecret, "passwordSecret": l.Artifactory.PasswordSecret}
	case KindAzure:
		return fields{"accountKeySecret": l.Azure.AccountKeySecret}
	case KindGit:
		return fields{
			"usernameSecret": l.Git.UsernameSecret, "passwordSecret": l.Git.PasswordSecret,
			"sshPrivateKeySecret": l.Git.SSHPrivateKeySecret,
		}
	case KindGCS:
		return fields{"serviceAccountKeySecret": l.GCS.ServiceAccountKeySecret}
	case KindHDFS:
		return fields{"krbCCacheSecret": l.HDFS.KrbCCacheSecret, "krbKeytabSecret": l.HDFS.KrbKeytabSecret}
	case KindHTTP:
		auth := cmp.Or(l.HTTP.Auth, &HTTPAuth{})
		return fields{
			"auth.basicAuth.usernameSecret":    auth.BasicAuth.UsernameSecret,
			"auth.basicAuth.passwordSecret":    auth.BasicAuth.PasswordSecret,
			"auth.clientCert.clientCertSecret": auth.ClientCert.ClientCertSecret,
			"auth.clientCert.clientKeySecret":  auth.ClientCert.ClientKeySecret,
			"auth.oauth2.clientIDSecret":       auth.OAuth2.ClientIDSecret,
			"auth.oauth2.clientSecretSecret":   auth.OAuth2.ClientSecretSecret,
			"auth.oauth2.tokenURLSecret":       auth.OAuth2.TokenURLSecret,
		}
	case KindOSS:
		return fields{"accessKeySecret": l.OSS.AccessKeySecret, "secretKeySecret": l.OSS.SecretKeySecret}
	case KindS3:
		secrets := fields{
			"accessKeySecret": l.S3.AccessKeySecret, "secretKeySecret": l.S3.SecretKeySecret,
			"sessionTokenSecret": l.S3.SessionTokenSecret, "caSecret": l.S3.CASecret,
		}
		if encryption := l.S3.EncryptionOptions; encryption != nil && encryption.EnableEncryption {
			secrets["encryptionOptions.serverSideCustomerKeySecret"] = encryption.ServerSideCustomerKeySecret
		}
		return secrets
	}
	return nil
}
