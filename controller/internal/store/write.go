package store

import (
	"context"
	"fmt"

	"github.com/tidwall/gjson"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
)

// metadataOnly spares the API server from sending back what we just sent.
const metadataOnly = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

// Write replaces the workflow, provided that the document's version is still the stored one. On success the
// document moves on to the new version. After an error the write may have landed all the same: Read tells.
func (s *Store) Write(ctx context.Context, d *Document, next Version) (*Record, error) {
	object, spec, err := d.encode(next)
	if err != nil {
		return nil, err
	}
	key := cache.MetaObjectToName(d.Workflow)
	written, err := s.exchange(key, func() (*Record, error) {
		result := s.options.Client.Put().Namespace(key.Namespace).Resource(v1alpha1.ResourceWorkflows).Name(key.Name).
			SetHeader("Content-Type", "application/json").SetHeader("Accept", metadataOnly).
			// Strict field checks cost the server a second pass, and the text is ours.
			Param("fieldValidation", "Ignore").
			Body(object).Do(ctx)
		if err := result.Error(); err != nil {
			return nil, err
		}
		reply, _ := result.Raw() // Its error is the one above.
		version := gjson.GetBytes(reply, "metadata.resourceVersion").Str
		if version == "" {
			return nil, fmt.Errorf("the reply to the write of workflow %s has no resource version", key)
		}
		generation := gjson.GetBytes(reply, "metadata.generation").Int()
		written := readRecord(gjson.ParseBytes(object))
		written.ResourceVersion, written.Generation, written.trackedFields = version, generation, false
		return written, nil
	})
	if err != nil {
		return nil, err
	}
	stored := *next.Workflow
	stored.ResourceVersion, stored.Generation = written.ResourceVersion, written.Generation
	d.Workflow, d.spec, d.trackedFields = &stored, spec, false
	return written, nil
}

// Read asks the API server for a workflow, and makes Get at least as new. It returns nil if there is none.
func (s *Store) Read(ctx context.Context, key cache.ObjectName) (*Record, error) {
	return s.exchange(key, func() (*Record, error) {
		return ReadRecord(ctx, s.options.Client, v1alpha1.ResourceWorkflows, key)
	})
}
