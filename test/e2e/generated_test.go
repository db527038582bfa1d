package e2e

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/internal/localcluster/simnode"
	"sluice.dev/sluice/test/e2e/harness"
	"sluice.dev/sluice/test/internal/differential"
)

// What Argo v4.1.2 made of generated cases, and of those in cases.yaml. `make peer-test RECORD=true` records them.
const (
	generatedSample = "testdata/differential/generated.jsonl"
	writtenSample   = "testdata/differential/cases.jsonl"
)

func TestNodesAndPodsAreThoseOfArgo(t *testing.T) {
	t.Parallel()
	var records []differential.Record
	var cases []differential.Case
	for line := range bytes.Lines(slices.Concat(readFile(t, generatedSample), readFile(t, writtenSample))) {
		var record differential.Record
		require.NoError(t, json.Unmarshal(line, &record))
		records, cases = append(records, record), append(cases, record.Case)
	}
	require.NotEmpty(t, cases)
	// The runner ends the pods, so the node must leave them alone.
	leaveAlone := func(*corev1.Pod) simnode.Outcome { return simnode.Outcome{After: 2 * clustertest.Deadline} }
	e := harness.New(t, harness.Options{Mode: harness.Namespaced, Script: leaveAlone})
	runner := differential.Runner{Client: e.Client, Namespace: e.Namespace, Patience: clustertest.Deadline}
	traces, err := runner.Run(t.Context(), cases)
	require.NoError(t, err)
	for i, record := range records {
		c := differential.Comparison{Case: record.Case, Argo: record.Argo, Sluice: outcomeOf(t, traces[i])}
		assert.Empty(t, c.Kind(), "%s:\n%s", record.Name, c)
	}
}

func outcomeOf(t *testing.T, trace differential.Trace) differential.Outcome {
	t.Helper()
	outcome, err := trace.Outcome()
	require.NoError(t, err)
	return outcome
}
