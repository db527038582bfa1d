package config

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/validate"
)

// artifacts holds the keys about artifacts as they were written.
type artifacts struct {
	ArtifactRepository *artifactRepository `json:"artifactRepository"`
	ArtifactDrivers    []v1alpha1.Opaque   `json:"artifactDrivers"`

	// repository is the one in force, and repositoryProblem says why the written one is not.
	repository        v1alpha1.Opaque
	repositoryProblem error
}

type artifactRepository struct {
	ArchiveLogs bool            `json:"archiveLogs,omitempty"`
	S3          v1alpha1.Opaque `json:"s3,omitempty"`
	Artifactory v1alpha1.Opaque `json:"artifactory,omitempty"`
	HDFS        v1alpha1.Opaque `json:"hdfs,omitempty"`
	OSS         v1alpha1.Opaque `json:"oss,omitempty"`
	GCS         v1alpha1.Opaque `json:"gcs,omitempty"`
	Azure       v1alpha1.Opaque `json:"azure,omitempty"`
	Plugin      v1alpha1.Opaque `json:"plugin,omitempty"`
}

// Repository returns the JSON of the default artifact repository, or nil if there is none. The error says why the
// one that is written cannot be used, if no earlier one stands in for it.
func (c *Config) Repository() (v1alpha1.Opaque, error) {
	if c.repository != nil {
		return c.repository, nil
	}
	return nil, c.repositoryProblem
}

// readArtifacts only warns of a repository that cannot be used, since Argo starts with one.
func (c *Config) readArtifacts(r *findings) {
	c.checkDrivers(r)
	archivesLogs, hasStore := c.ArtifactRepository != nil && c.ArtifactRepository.ArchiveLogs, false
	if c.ArtifactRepository != nil {
		text, _ := json.Marshal(c.ArtifactRepository) // It was decoded from JSON.
		repository, warnings, err := validate.Repository(r.root+".artifactRepository", text)
		if c.repositoryProblem = err; err != nil {
			warnings = problemsOf("", err)
			for i := range warnings {
				warnings[i].Cause += "; the last good repository stays, and without one a workflow that needs it waits"
			}
		}
		r.warnings = append(r.warnings, warnings...)
		c.repository, hasStore = artifact.Encode(repository), repository.Location().Kind() != ""
	}
	field := "artifactRepository.archiveLogs"
	if defaults := c.WorkflowDefaults; !archivesLogs && defaults != nil && defaults.Spec.ArchiveLogs != nil {
		field, archivesLogs = defaultsKey+".spec.archiveLogs", *defaults.Spec.ArchiveLogs
	}
	if c.keepsLogs = archivesLogs && !hasStore; c.keepsLogs {
		r.warn(field, "artifactRepository has no store, so a workflow without a repository of its own archives no logs; "+
			"finished pods and workflows are not deleted while this is so")
	}
}

// inheritRepository lets the last good repository stand in for one that cannot be used.
func (c *Config) inheritRepository(before *Config) {
	if c.repositoryProblem != nil {
		c.repository = before.repository
	}
}

func (c *Config) checkDrivers(r *findings) {
	seen := map[string]bool{}
	for i, data := range c.ArtifactDrivers {
		at := fmt.Sprintf("artifactDrivers[%d]", i)
		var driver artifact.Driver
		if err := validate.DecodeAt(r.root+"."+at, data, &driver); err != nil {
			r.problems = append(r.problems, problemsOf("", err)...)
			continue
		}
		r.valid(at+".name", validation.IsDNS1123Label(driver.Name))
		if seen[driver.Name] {
			r.refuse(at+".name", "is not unique", "")
		}
		if seen[driver.Name] = true; driver.Image == "" {
			r.refuse(at+".image", "is required", "")
		}
	}
}
