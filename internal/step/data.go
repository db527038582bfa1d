package step

import (
	"cmp"
	"errors"
	"fmt"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/artifact"
)

// Data lists the keys in a store, and passes them through expressions. The last value is the step's result, as JSON.
type Data struct {
	Source         DataSource       `json:"source"`
	Transformation []Transformation `json:"transformation,omitempty"`
}

// DataSource is where the first value comes from.
type DataSource struct {
	// ArtifactPaths is the folder whose files' keys are listed. Without a key it is the whole bucket.
	ArtifactPaths *artifact.Artifact `json:"artifactPaths,omitempty"`
}

// Transformation makes the next value from the variable data.
type Transformation struct {
	Expression string `json:"expression"`
}

// DataOf returns a template's data, or nil if it has none. An error starts with the field's path within the template.
func DataOf(template *v1alpha1.Template) (*Data, error) {
	return bodyOf("data", template.Data, (*Data).Check)
}

// Check finds a source that cannot be listed. An error starts with the field's name.
func (d *Data) Check() error {
	source := d.Source.ArtifactPaths
	if source == nil {
		return errors.New("source.artifactPaths: is required")
	}
	switch kind := source.Kind(); kind {
	case "":
		return errors.New("source.artifactPaths: needs one of s3, gcs, azure, oss, hdfs and plugin")
	case artifact.KindGit, artifact.KindRaw, artifact.KindHTTP, artifact.KindArtifactory:
		return fmt.Errorf("source.artifactPaths.%s: has no keys to list", kind)
	}
	return nil
}

// Folder returns the source with its complete location. One that names no store of its own lies in that of the
// repository, which may be nil, and may name another bucket there.
func (d *Data) Folder(repository *artifact.Location) (artifact.Artifact, error) {
	folder := *d.Source.ArtifactPaths
	if folder.IsComplete() {
		return folder, nil
	}
	key, _ := folder.Key()
	own, err := folder.WithKey(cmp.Or(key, "/"))
	// GCS has no endpoint by which a store of its own could be told from a bucket under the repository's account.
	sharesAccount := own.GCS != nil && own.GCS.ServiceAccountKeySecret == nil && repository != nil && repository.GCS != nil
	switch {
	case err != nil:
		return folder, err
	case own.IsComplete() && !sharesAccount:
		folder.Location = own
		return folder, nil
	case repository == nil || repository.Kind() == "":
		return folder, artifact.ErrNoRepository
	}
	if folder.Location, err = repository.WithKey(cmp.Or(key, "/")); err != nil {
		return folder, err
	}
	switch folder.ArchiveLogs = nil; {
	case own.S3 != nil && folder.S3 != nil:
		folder.S3.Bucket = cmp.Or(own.S3.Bucket, folder.S3.Bucket)
	case own.GCS != nil && folder.GCS != nil:
		folder.GCS.Bucket = cmp.Or(own.GCS.Bucket, folder.GCS.Bucket)
	case own.OSS != nil && folder.OSS != nil:
		folder.OSS.Bucket = cmp.Or(own.OSS.Bucket, folder.OSS.Bucket)
	case own.Azure != nil && folder.Azure != nil:
		folder.Azure.Container = cmp.Or(own.Azure.Container, folder.Azure.Container)
	}
	return folder, nil
}
