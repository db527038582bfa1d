// Package clustertest shares one local cluster between the tests of a package.
package clustertest

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/util/rand"

	"sluice.dev/sluice/internal/localcluster"
)

var shared = sync.OnceValues(func() (*localcluster.Cluster, error) {
	return localcluster.Start(context.Background(), localcluster.Options{Progress: os.Stderr})
})

// Shared returns the package's cluster. It starts on first use and ends with the test binary.
func Shared(t testing.TB) *localcluster.Cluster {
	t.Helper()
	cluster, err := shared()
	if err != nil {
		t.Fatal(err)
	}
	return cluster
}

// New starts a cluster for one test, which may then restart its API server.
func New(t testing.TB) *localcluster.Cluster {
	t.Helper()
	cluster, err := localcluster.Start(t.Context(), localcluster.Options{Progress: os.Stderr})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	return cluster
}

// Namespace creates a namespace for the test in the shared cluster, and returns its name.
func Namespace(t testing.TB) string {
	t.Helper()
	name := Name(t)
	if err := Shared(t).CreateNamespace(t.Context(), name); err != nil {
		t.Fatal(err)
	}
	return name
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// Name returns a new DNS label that recalls the test's name.
func Name(t testing.TB) string {
	name := notInNames.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	return strings.TrimLeft(fmt.Sprintf("%.36s-%s", name, rand.String(6)), "-")
}
