// Package e2e drives the built controller, with only the RBAC that manifests/ grants, on a real API server.
package e2e

import (
	"os"
	"testing"

	"sluice.dev/sluice/test/e2e/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
