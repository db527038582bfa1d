package artifact

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// faults collects what is wrong with a value.
type faults []FieldError

func (f *faults) check(ok bool, field, cause string) {
	if !ok {
		*f = append(*f, FieldError{field, cause})
	}
}

func (f *faults) require(field, value string) { f.check(value != "", field, "is required") }

// together requires all of some selectors, or none.
func (f *faults) together(field, names string, selectors ...*KeySelector) {
	none := cmp.Or(selectors...) == nil
	f.check(none || !slices.Contains(selectors, nil), field, "needs all of "+names+", or none")
}

func (f *faults) oneOf(field, value string, allowed ...string) {
	f.check(value == "" || hasVariable(value) || slices.Contains(allowed, value), field,
		fmt.Sprintf("%q is not one of %s", value, strings.Join(allowed, ", ")))
}

// hasVariable reports whether a value can be judged only after substitution.
func hasVariable(value string) bool { return strings.Contains(value, "{{") }

// Validate returns the faults that an artifact has wherever it stands. It may be key-only, and may hold variables.
// Whether its name, path and from suit its place is for the caller to say.
func (a Artifact) Validate() []FieldError {
	f := faults(a.Location.Validate())
	if a.Path != "" {
		if _, err := a.CleanPath(); err != nil {
			f.check(false, "path", err.Error())
		}
	}
	f.check(a.Mode == nil || *a.Mode >= 0 && *a.Mode <= 0o777, "mode", "must be between 0 and 0777 (511); write octal with a leading 0")
	f.check(a.From == "" || a.FromExpression == "", "fromExpression", "cannot be set together with from")
	if archive := a.Archive; archive != nil {
		several := archive.Tar != nil && cmp.Or(archive.Zip, archive.None) != nil || archive.Zip != nil && archive.None != nil
		f.check(!several, "archive", "takes only one of tar, zip and none")
		if archive.Tar != nil && archive.Tar.CompressionLevel != nil {
			level := *archive.Tar.CompressionLevel
			f.check(level >= -2 && level <= 9, "archive.tar.compressionLevel", "must be between -2 and 9")
		}
	}
	if a.ArtifactGC != nil {
		f.strategy("artifactGC.strategy", a.ArtifactGC.Strategy)
	}
	return f
}

// ValidateOutput is [Artifact.Validate] for an artifact that a pod saves.
func (a Artifact) ValidateOutput() []FieldError {
	f := faults(a.Validate())
	f.check(a.Kind() != KindGit && a.Kind() != KindRaw, string(a.Kind()), "can only be an input")
	return f
}

// Validate returns the faults of spec.artifactGC.
func (gc WorkflowGC) Validate() []FieldError {
	var f faults
	f.strategy("strategy", gc.Strategy)
	return f
}

func (f *faults) strategy(field string, strategy GCStrategy) {
	f.oneOf(field, string(strategy), string(GCOnWorkflowCompletion), string(GCOnWorkflowDeletion), string(GCNever))
}

// Validate returns the faults of a repository. One that names no store has none.
func (r Repository) Validate() []FieldError {
	l := r.Location()
	f := faults(l.Validate())
	for i := range f {
		renamed := map[string]string{"hdfs.path": "hdfs.pathFormat", "artifactory.url": "artifactory.repoURL"}
		f[i].Field = cmp.Or(renamed[f[i].Field], f[i].Field)
	}
	switch l.Kind() {
	case KindAzure:
		f.require("azure.endpoint", l.Azure.Endpoint)
		f.require("azure.container", l.Azure.Container)
	case KindGCS:
		f.require("gcs.bucket", l.GCS.Bucket)
	case KindHDFS:
		f.check(len(l.HDFS.Addresses) > 0, "hdfs.addresses", "is required")
	case KindOSS:
		f.require("oss.endpoint", l.OSS.Endpoint)
		f.require("oss.bucket", l.OSS.Bucket)
	case KindS3:
		f.require("s3.endpoint", l.S3.Endpoint)
		f.require("s3.bucket", l.S3.Bucket)
	case KindPlugin:
		f.require("plugin.name", l.Plugin.Name)
	case KindArtifactory:
		f.require("artifactory.repoURL", r.Artifactory.RepoURL)
	}
	return f
}

// Validate returns the faults of a location, which may be empty or key-only, and may hold variables.
func (l Location) Validate() []FieldError {
	var f faults
	if kinds := l.kinds(); len(kinds) > 1 {
		f.check(false, string(kinds[1]), fmt.Sprintf("cannot be set together with %s", kinds[0]))
	}
	secrets := l.secrets()
	for _, field := range slices.Sorted(maps.Keys(secrets)) {
		if selector := secrets[field]; selector != nil {
			f.check((selector.Name == "") == (selector.Key == ""), string(l.Kind())+"."+field, "needs a name and a key")
		}
	}
	switch l.Kind() {
	case KindArtifactory:
		f.url("artifactory.url", l.Artifactory.URL)
	case KindAzure:
		if l.Azure.Endpoint != "" {
			f.url("azure.endpoint", l.Azure.Endpoint)
			f.check(l.Azure.AccountKeySecret != nil || l.Azure.UseSDKCreds, "azure", "needs accountKeySecret or useSDKCreds")
		}
	case KindGit:
		f.require("git.repo", l.Git.Repo)
		f.check(!l.Git.SingleBranch || l.Git.Branch != "", "git.branch", "is required with singleBranch")
	case KindHDFS:
		f.hdfs(l.HDFS)
	case KindHTTP:
		f.http(l.HTTP)
	case KindOSS:
		f.together("oss", "accessKeySecret and secretKeySecret", l.OSS.AccessKeySecret, l.OSS.SecretKeySecret)
		if rule := l.OSS.LifecycleRule; rule != nil && rule.MarkDeletionAfterDays != 0 {
			f.check(rule.MarkInfrequentAccessAfterDays <= rule.MarkDeletionAfterDays,
				"oss.lifecycleRule.markInfrequentAccessAfterDays", "cannot be more than markDeletionAfterDays")
		}
	case KindS3:
		f.s3(l.S3)
	}
	return f
}

// url accepts a bare path too, which is how a status records a key.
func (f *faults) url(field, address string) {
	if hasVariable(address) || strings.HasPrefix(address, "/") {
		return
	}
	parsed, err := parseURL(address)
	f.check(err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Host != "", field,
		fmt.Sprintf("%q is not an http:// or https:// URL", RedactURL(address)))
}

func (f *faults) http(h *HTTP) {
	f.url("http.url", h.URL)
	for i, header := range h.Headers {
		f.require(fmt.Sprintf("http.headers[%d].name", i), header.Name)
	}
	if auth := h.Auth; auth != nil {
		f.together("http.auth.clientCert", "clientCertSecret and clientKeySecret", auth.ClientCert.ClientCertSecret, auth.ClientCert.ClientKeySecret)
		f.together("http.auth.oauth2", "clientIDSecret, clientSecretSecret and tokenURLSecret",
			auth.OAuth2.ClientIDSecret, auth.OAuth2.ClientSecretSecret, auth.OAuth2.TokenURLSecret)
	}
}

func (f *faults) s3(s *S3) {
	f.check(!strings.Contains(s.Endpoint, "://"), "s3.endpoint", "is a host and port without a scheme; for plain HTTP set insecure: true")
	f.oneOf("s3.addressingStyle", s.AddressingStyle, "path", "virtual-hosted")
	f.together("s3", "accessKeySecret and secretKeySecret", s.AccessKeySecret, s.SecretKeySecret)
	encryption := cmp.Or(s.EncryptionOptions, &S3Encryption{})
	if encryption.ServerSideCustomerKeySecret != nil {
		const field = "s3.encryptionOptions.serverSideCustomerKeySecret"
		f.check(encryption.EnableEncryption, field, "needs enableEncryption: true")
		f.check(encryption.KMSKeyID == "", field, "cannot be set together with kmsKeyId")
		f.check(s.Insecure == nil || !*s.Insecure, field, "cannot be sent over plain HTTP")
	}
	if context := encryption.KMSEncryptionContext; context != "" && !hasVariable(context) {
		f.check(json.Unmarshal([]byte(context), new(map[string]string)) == nil,
			"s3.encryptionOptions.kmsEncryptionContext", "must be a JSON object of strings")
	}
}

func (f *faults) hdfs(h *HDFS) {
	f.check(path.IsAbs(h.Path) || hasVariable(h.Path), "hdfs.path", "must be an absolute path")
	if len(h.Addresses) == 0 {
		return
	}
	f.oneOf("hdfs.dataTransferProtection", h.DataTransferProtection, "authentication", "integrity", "privacy")
	if cmp.Or(h.KrbCCacheSecret, h.KrbKeytabSecret) == nil {
		f.check(h.HDFSUser != "", "hdfs", "needs hdfsUser, krbCCacheSecret or krbKeytabSecret")
		return
	}
	f.require("hdfs.krbServicePrincipalName", h.KrbServicePrincipalName)
	f.check(h.KrbConfigConfigMap != nil, "hdfs.krbConfigConfigMap", "is required")
	if h.KrbKeytabSecret != nil {
		f.require("hdfs.krbUsername", h.KrbUsername)
		f.require("hdfs.krbRealm", h.KrbRealm)
	}
}
