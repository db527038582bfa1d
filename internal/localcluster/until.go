package localcluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Object is any Kubernetes object.
type Object interface {
	runtime.Object
	metav1.Object
}

// Resource is a typed client of one kind, such as Kube.CoreV1().Pods(namespace).
type Resource[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Until watches the objects that selector picks until done accepts them, and returns the last ones seen, sorted
// by name. It starts from a consistent list, so it never sees a state older than the caller's last write.
func Until[T Object, L runtime.Object](ctx context.Context, resource Resource[L], selector metav1.ListOptions, done func([]T) bool) ([]T, error) {
	var seen []T
	for {
		list, err := resource.List(ctx, selector)
		if err != nil {
			return seen, err
		}
		objects, version, err := itemsOf[T](list)
		if err != nil {
			return seen, err
		}
		if seen = objects; done(seen) {
			return seen, nil
		}
		from := selector
		from.ResourceVersion = version
		watcher, err := resource.Watch(ctx, from)
		if err != nil {
			return seen, err
		}
		var accepted bool
		if seen, accepted = follow(watcher, seen, done); accepted {
			return seen, nil
		}
		if ctx.Err() != nil {
			return seen, ctx.Err()
		}
	}
}

func itemsOf[T Object](list runtime.Object) (objects []T, version string, err error) {
	err = meta.EachListItem(list, func(item runtime.Object) error {
		object, ok := item.(T)
		if !ok {
			return fmt.Errorf("the resource holds %T, not %T", item, object)
		}
		objects = append(objects, object)
		return nil
	})
	if err != nil {
		return nil, "", err
	}
	slices.SortFunc(objects, byName)
	version, err = meta.NewAccessor().ResourceVersion(list)
	return objects, version, err
}

// follow applies events to the sorted objects until done accepts them or the watch ends.
func follow[T Object](watcher watch.Interface, objects []T, done func([]T) bool) ([]T, bool) {
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		object, ok := event.Object.(T)
		if !ok {
			break
		}
		i, found := slices.BinarySearchFunc(objects, object, byName)
		if found {
			objects = slices.Delete(objects, i, i+1)
		}
		if event.Type != watch.Deleted {
			objects = slices.Insert(objects, i, object)
		}
		if done(objects) {
			return objects, true
		}
	}
	return objects, false
}

func byName[T Object](a, b T) int {
	return strings.Compare(cache.MetaObjectToName(a).String(), cache.MetaObjectToName(b).String())
}
