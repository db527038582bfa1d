package observe

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"sluice.dev/sluice/controller/informers"
)

// query selects objects. An empty namespace is all.
type query struct{ namespace, labels, fields string }

func named(namespace, name string) query {
	return query{namespace: namespace, fields: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()}
}

// resource answers queries about one kind of object.
type resource[T informers.Object] struct {
	name string
	api  informers.API
	// watches, if set, gives each query a watch from its first use on.
	watches *watches
	// trim and matters are for watches, and may be nil. The first shrinks what is cached, and the second picks the
	// changes that call for a new snapshot.
	trim    func(T) T
	matters func(informers.Change[T]) bool
}

func (r *resource[T]) list(ctx context.Context, q query) (objects []T, err error) {
	if r.watches != nil {
		return r.cached(ctx, q)
	}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return r.api.List(ctx, q.namespace, options)
	})
	err = pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: q.labels, FieldSelector: q.fields}, func(object runtime.Object) error {
		objects = append(objects, object.(T))
		return nil
	})
	return objects, err
}

// listWidest lists all namespaces, since a queue may span them, or else one. It returns that one's name.
func (r *resource[T]) listWidest(ctx context.Context, q query, fallback string) (objects []T, onlyIn string, err error) {
	if objects, err = r.list(ctx, q); apierrors.IsForbidden(err) && fallback != "" {
		q.namespace = fallback
		objects, err = r.list(ctx, q)
	}
	return objects, q.namespace, err
}

func (r *resource[T]) cached(ctx context.Context, q query) ([]T, error) {
	informer, err := r.watches.use(ctx, watchKey{r.name, q}, func(hooks hooks) watcher {
		return informers.New(informers.Options[T]{
			Resource: r.name, API: r.api, Namespaces: []string{q.namespace}, LabelSelector: q.labels, FieldSelector: q.fields,
			Transform: r.trim, Monitor: hooks.monitor, OnSynced: hooks.onSynced, OnError: hooks.onError,
			OnChange: func(change informers.Change[T]) {
				if !change.Initial && (r.matters == nil || r.matters(change)) {
					hooks.onChange()
				}
			},
		})
	})
	if err != nil {
		return nil, err
	}
	return slices.Collect(informer.(*informers.Informer[T]).All()), nil
}
