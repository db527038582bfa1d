package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/internal/localcluster/localnode"
)

func TestMain(m *testing.M) {
	localnode.Dispatch()
	os.Exit(m.Run())
}

func TestDemo(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), os.DirFS("../../examples/demo"), &out, ""), out.String())
	assert.Regexp(t, "(?s)"+strings.Join([]string{
		"pulls no images",
		"5 running",
		`5 more pods existed [\d.]+ ms`, "10 running",
		"before the edit prints: my team is not set", `in force [\d.]+ ms`, "after the edit prints: my team is data",
		`Warning Event [\d.]+ ms`, "paralelism", "parallelism", "after the broken edit prints: my team is data",
		"all 23 workflows succeeded", "Cleaned up",
	}, ".*"), out.String())
}
