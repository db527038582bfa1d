package clustertest

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/localcluster"
)

// Deadline is how long any wait may take. It is far above what a passing test needs on a busy machine.
// SLUICE_TEST_DEADLINE sets another for a slow cluster.
var Deadline = func() time.Duration {
	deadline, err := time.ParseDuration(cmp.Or(os.Getenv("SLUICE_TEST_DEADLINE"), "60s"))
	if err != nil {
		panic("SLUICE_TEST_DEADLINE: " + err.Error())
	}
	return deadline
}()

const maxStateBytes = 16 << 10

// Wait watches the objects that selector picks, and returns them, sorted by name, once done accepts them.
// It sees every change from the call on. At the deadline it fails the test with the last state seen.
func Wait[T localcluster.Object, L runtime.Object](t testing.TB, what string, resource localcluster.Resource[L], selector metav1.ListOptions, done func([]T) bool) []T {
	t.Helper()
	// Not the test's context, which has ended by the time clean-up functions run.
	ctx, cancel := context.WithTimeout(context.Background(), Deadline)
	defer cancel()
	objects, err := localcluster.Until(ctx, resource, selector, done)
	if err != nil {
		t.Fatalf("waiting for %s: %v\nlast seen (%d objects):\n%s", what, err, len(objects), Describe(objects...))
	}
	return objects
}

// WaitFor is Wait for the one object that has the given name.
func WaitFor[T localcluster.Object, L runtime.Object](t testing.TB, what string, resource localcluster.Resource[L], name string, done func(T) bool) T {
	t.Helper()
	return Wait(t, what, resource, Named(name), func(objects []T) bool { return len(objects) == 1 && done(objects[0]) })[0]
}

// Named selects an object by its name.
func Named(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: "metadata.name=" + name}
}

// Describe returns objects as YAML for a failure message, cut to a readable length.
func Describe[T localcluster.Object](objects ...T) string {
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
