package store

import (
	"context"
	"fmt"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
)

// MetadataOnly spares the API server from sending back what we just sent.
const MetadataOnly = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

// Write replaces the workflow, provided that the document's version is still the stored one. On success the
// document moves on to the new version. After an error the write may have landed all the same: Read tells.
func (s *Store) Write(ctx context.Context, d *Document, next Version) (*Record, error) {
	key := cache.MetaObjectToName(d.Workflow)
	put := func(object []byte) (string, int64, error) {
		result := s.options.Client.Put().Namespace(key.Namespace).Resource(v1alpha1.ResourceWorkflows).Name(key.Name).
			SetHeader("Content-Type", "application/json").SetHeader("Accept", MetadataOnly).
			// Strict field checks cost the server a second pass, and the text is ours.
			Param("fieldValidation", "Ignore").
			Body(object).Do(ctx)
		if err := result.Error(); err != nil {
			return "", 0, err
		}
		reply, _ := result.Raw() // Its error is the one above.
		version := gjson.GetBytes(reply, "metadata.resourceVersion").Str
		if version == "" {
			return "", 0, fmt.Errorf("the reply to the write of workflow %s has no resource version", key)
		}
		return version, gjson.GetBytes(reply, "metadata.generation").Int(), nil
	}
	return s.exchange(key, func() (*Record, error) { return d.Save(s.withOffload(ctx, d, next), put) })
}

// Stop does what `argo stop` does to a workflow, unless it is gone.
func (s *Store) Stop(ctx context.Context, workflow *Record) error {
	patch := fmt.Sprintf(`{"metadata":{"uid":%q},"spec":{"shutdown":%q}}`, workflow.UID, v1alpha1.ShutdownStop)
	err := s.options.Client.Patch(types.MergePatchType).Namespace(workflow.Namespace).
		Resource(v1alpha1.ResourceWorkflows).Name(workflow.Name).Body([]byte(patch)).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Read asks the API server for a workflow, and makes Get at least as new. It returns nil if there is none.
func (s *Store) Read(ctx context.Context, key cache.ObjectName) (*Record, error) {
	return s.exchange(key, func() (*Record, error) {
		return ReadRecord(ctx, s.options.Client, v1alpha1.ResourceWorkflows, key)
	})
}

// ReadWhole asks the API server for a workflow, and decodes it even if it is finished. Both are nil if there is none.
func (s *Store) ReadWhole(ctx context.Context, key cache.ObjectName) (*Record, *Document, error) {
	text, err := readObject(ctx, s.options.Client, v1alpha1.ResourceWorkflows, key)
	if text == nil {
		return nil, nil, err
	}
	object := gjson.ParseBytes(text)
	record := readRecord(object)
	whole := Record{ObjectMeta: record.ObjectMeta, Offloaded: record.Offloaded, spec: object.Get("spec").Raw, status: object.Get("status").Raw}
	whole.metadata = new(Record).readMetadata(object.Get("metadata"))
	document := whole.Decode()
	if err := s.LoadNodes(ctx, document); err != nil {
		return nil, nil, err
	}
	return record, document, nil
}
