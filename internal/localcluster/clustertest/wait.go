package clustertest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"
)

// Deadline is how long any wait may take. It is far above what a passing test needs on a busy machine.
const Deadline = 60 * time.Second

const maxStateBytes = 16 << 10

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

// Wait watches the objects that selector picks, and returns them, sorted by name, once done accepts them.
// It sees every change from the call on. At the deadline it fails the test with the last state seen.
func Wait[T Object, L runtime.Object](t testing.TB, what string, resource Resource[L], selector metav1.ListOptions, done func([]T) bool) []T {
	t.Helper()
	// Not the test's context, which has ended by the time clean-up functions run.
	ctx, cancel := context.WithTimeout(context.Background(), Deadline)
	defer cancel()
	objects, err := until(ctx, resource, selector, done)
	if err != nil {
		t.Fatalf("waiting for %s: %v\nlast seen (%d objects):\n%s", what, err, len(objects), Describe(objects...))
	}
	return objects
}

// WaitFor is Wait for the one object that has the given name.
func WaitFor[T Object, L runtime.Object](t testing.TB, what string, resource Resource[L], name string, done func(T) bool) T {
	t.Helper()
	return Wait(t, what, resource, Named(name), func(objects []T) bool { return len(objects) == 1 && done(objects[0]) })[0]
}

// Named selects an object by its name.
func Named(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: "metadata.name=" + name}
}

// until starts from a consistent list, so it never sees a state older than the caller's last write.
func until[T Object, L runtime.Object](ctx context.Context, resource Resource[L], selector metav1.ListOptions, done func([]T) bool) ([]T, error) {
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

// Describe returns objects as YAML for a failure message, cut to a readable length.
func Describe[T Object](objects ...T) string {
	var text strings.Builder
	for _, object := range objects {
		if text.Len() > maxStateBytes {
			fmt.Fprintf(&text, "--- %s (left out)\n", object.GetName())
			continue
		}
		object.SetManagedFields(nil)
		content, err := yaml.Marshal(object)
		if err != nil {
			content = []byte(err.Error())
		}
		fmt.Fprintf(&text, "---\n%.*s\n", maxStateBytes, content)
	}
	return text.String()
}
