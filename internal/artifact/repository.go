package artifact

import (
	"cmp"
	"path"
	"strings"
)

const (
	// RepositoriesConfigMap is the ConfigMap that a [RepositoryRef] names by default.
	RepositoriesConfigMap = "artifact-repositories"
	// DefaultRepositoryAnnotation, on that ConfigMap, names the key that a reference without one gets.
	DefaultRepositoryAnnotation = "workflows.argoproj.io/default-artifact-repository"
	// DefaultKeyFormat is the folder of a step's outputs in a repository that sets none.
	DefaultKeyFormat = "{{workflow.name}}/{{pod.name}}"
)

// Repository is the config's artifactRepository, or a value in the [RepositoriesConfigMap].
type Repository struct {
	ArchiveLogs *bool                  `json:"archiveLogs,omitempty"`
	S3          *S3Repository          `json:"s3,omitempty"`
	Artifactory *ArtifactoryRepository `json:"artifactory,omitempty"`
	HDFS        *HDFSRepository        `json:"hdfs,omitempty"`
	OSS         *OSSRepository         `json:"oss,omitempty"`
	GCS         *GCSRepository         `json:"gcs,omitempty"`
	Azure       *AzureRepository       `json:"azure,omitempty"`
	Plugin      *PluginRepository      `json:"plugin,omitempty"`
}

// S3Repository is a repository in S3.
type S3Repository struct {
	S3Bucket `json:",inline"`

	KeyFormat string `json:"keyFormat,omitempty"`
	// KeyPrefix stands before the default format, if there is no KeyFormat.
	KeyPrefix string `json:"keyPrefix,omitempty"`
}

// ArtifactoryRepository is a repository in Artifactory.
type ArtifactoryRepository struct {
	BasicAuth `json:",inline"`

	RepoURL   string `json:"repoURL,omitempty"`
	KeyFormat string `json:"keyFormat,omitempty"`
}

// HDFSRepository is a repository in HDFS.
type HDFSRepository struct {
	HDFSCluster `json:",inline"`

	PathFormat string `json:"pathFormat,omitempty"`
	Force      bool   `json:"force,omitempty"`
}

// OSSRepository is a repository in OSS.
type OSSRepository struct {
	OSSBucket `json:",inline"`

	KeyFormat string `json:"keyFormat,omitempty"`
}

// GCSRepository is a repository in Google Cloud Storage.
type GCSRepository struct {
	GCSBucket `json:",inline"`

	KeyFormat string `json:"keyFormat,omitempty"`
}

// AzureRepository is a repository in Azure Blob Storage.
type AzureRepository struct {
	AzureContainer `json:",inline"`

	BlobNameFormat string `json:"blobNameFormat,omitempty"`
}

// PluginRepository is a repository that a plugin serves.
type PluginRepository struct {
	Name          string `json:"name"`
	KeyFormat     string `json:"keyFormat,omitempty"`
	Configuration string `json:"configuration"`
}

// RepositoryRef is spec.artifactRepositoryRef.
type RepositoryRef struct {
	ConfigMap string `json:"configMap,omitempty"`
	Key       string `json:"key,omitempty"`
}

// RepositoryStatus is status.artifactRepositoryRef: the repository that a workflow began with, and its origin.
type RepositoryStatus struct {
	RepositoryRef `json:",inline"`

	Namespace string `json:"namespace,omitempty"`
	// Default marks the repository of the controller's config.
	Default            bool        `json:"default,omitempty"`
	ArtifactRepository *Repository `json:"artifactRepository,omitempty"`
}

// Location returns the archive location that the repository gives a step. Its key is the key format, with the
// variables still in it. A nil repository gives a location of no kind.
func (r *Repository) Location() Location {
	if r == nil {
		return Location{}
	}
	format := func(set string) string { return cmp.Or(set, DefaultKeyFormat) }
	l := Location{ArchiveLogs: r.ArchiveLogs}
	if s := r.S3; s != nil {
		l.S3 = &S3{s.S3Bucket, cmp.Or(s.KeyFormat, path.Join(s.KeyPrefix, DefaultKeyFormat))}
	}
	if s := r.Artifactory; s != nil {
		l.Artifactory = &Artifactory{strings.TrimSuffix(s.RepoURL, "/") + "/" + format(s.KeyFormat), s.BasicAuth}
	}
	if s := r.HDFS; s != nil {
		l.HDFS = &HDFS{s.HDFSCluster, format(s.PathFormat), s.Force}
	}
	if s := r.OSS; s != nil {
		l.OSS = &OSS{s.OSSBucket, format(s.KeyFormat)}
	}
	if s := r.GCS; s != nil {
		l.GCS = &GCS{s.GCSBucket, format(s.KeyFormat)}
	}
	if s := r.Azure; s != nil {
		l.Azure = &Azure{s.AzureContainer, format(s.BlobNameFormat)}
	}
	if s := r.Plugin; s != nil {
		l.Plugin = &Plugin{Name: s.Name, Configuration: s.Configuration, Key: format(s.KeyFormat)}
	}
	return l
}

// ArchiveLocation returns a step's archive location, with ArchiveLogs decided. Any argument may be nil.
//
// A template's complete location stands alone, even for logs. Otherwise the store is the repository's, and logs are
// archived if the repository says so; if it does not, the template decides, and then the workflow.
func ArchiveLocation(template *Location, repository *Repository, workflowArchivesLogs *bool) Location {
	template = cmp.Or(template, &Location{})
	if template.IsComplete() {
		return *template
	}
	l := repository.Location()
	if !l.ArchivesLogs() {
		l.ArchiveLogs = cmp.Or(template.ArchiveLogs, workflowArchivesLogs, new(false))
	}
	return l
}

// ArchivesLogs reports whether ArchiveLogs is set and true.
func (l Location) ArchivesLogs() bool { return l.ArchiveLogs != nil && *l.ArchiveLogs }
