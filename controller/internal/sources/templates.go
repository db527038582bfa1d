package sources

import (
	"context"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/store"
)

// Templates serves one kind of template. Each version is decoded once, when it is first used.
type Templates struct {
	*informers.Informer[*store.Record]

	client         rest.Interface
	kind, resource string
	decoded        sync.Map // *store.Record to pass.TemplateSource
}

// NewTemplates returns a cache that the caller runs. A cluster-scoped kind has no namespaces, and is optional.
func NewTemplates(client rest.Interface, kind, resource string, namespaces []string, optional bool, monitor *informers.Monitor, onEdit func(cache.ObjectName)) *Templates {
	t := &Templates{client: client, kind: kind, resource: resource}
	t.Informer = informers.New(informers.Options[*store.Record]{
		Resource: resource, API: store.RecordAPI(client, resource),
		Namespaces: namespaces, Optional: optional, Monitor: monitor,
		OnChange: func(change informers.Change[*store.Record]) {
			if change.Old != nil || change.Deleted {
				t.decoded.Delete(change.Old)
				onEdit(change.Object.Key())
			}
		},
	})
	return t
}

func (t *Templates) lookUp(ctx context.Context, key cache.ObjectName) (pass.TemplateSource, error) {
	if record, ok := t.Get(key.Namespace, key.Name); ok && t.Readable(key.Namespace) == nil {
		if source, ok := t.decoded.Load(record); ok {
			return source.(pass.TemplateSource), nil
		}
		source := t.decode(record)
		t.decoded.Store(record, source)
		return source, nil
	}
	if len(rest.IsValidPathSegmentName(key.Name)) > 0 || key.Name == "" {
		return pass.TemplateSource{Problem: fmt.Sprintf("%q is not a name that a %s can have", key.Name, t.kind)}, nil
	}
	// It may have been created an instant before its workflow.
	record, err := store.ReadRecord(ctx, t.client, t.resource, key)
	switch {
	case apierrors.IsForbidden(err):
		return pass.TemplateSource{Problem: err.Error()}, nil
	case err != nil:
		return pass.TemplateSource{}, err
	case record == nil:
		return pass.TemplateSource{Problem: fmt.Sprintf("%s.argoproj.io %q not found", t.resource, key.Name)}, nil
	}
	return t.decode(record), nil
}

func (t *Templates) decode(record *store.Record) pass.TemplateSource {
	document := record.Decode()
	if document.MalformedSpec != nil {
		return pass.TemplateSource{Problem: fmt.Sprintf("%s %q: %v", t.kind, record.Name, document.MalformedSpec)}
	}
	return pass.TemplateSource{Spec: &document.Workflow.Spec, UID: record.UID, Generation: record.Generation}
}
