package differential

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

func TestASeedAlwaysGivesItsOwnCase(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(50) {
		hash := Generate(seed).Hash()
		assert.Equal(t, hash, Generate(seed).Hash())
		seen[hash] = true
	}
	assert.Len(t, seen, 50)
}

func TestDeliberateDifferencesAreDocumented(t *testing.T) {
	doc, err := os.ReadFile("../../../docs/compatibility.md")
	require.NoError(t, err)
	_, rows, found := bytes.Cut(doc, []byte("## Deliberate differences"))
	require.True(t, found)
	for _, exception := range Deliberate {
		assert.True(t, bytes.Contains(rows, []byte("\n| "+exception.Row+" |")), "no row %q", exception.Row)
	}
}

func TestShrinkingKeepsOnlyWhatMakesTheDifference(t *testing.T) {
	compare := func(_ context.Context, cases []Case) (comparisons []Comparison, _ error) {
		for _, c := range cases {
			comparison := Comparison{Case: c}
			if bytes.Contains(c.Spec, []byte(`"when"`)) {
				comparison.Argo.Facts = map[string]string{"node wf": "Pod Succeeded"}
			}
			comparisons = append(comparisons, comparison)
		}
		return comparisons, nil
	}
	large, err := compare(t.Context(), []Case{{Spec: json.RawMessage(`{"entrypoint": "main", "onExit": "b", "templates": [
		{"name": "main", "steps": [[{"name": "x", "template": "b"}], [{"name": "y", "template": "a", "when": "true", "withItems": [1]}]]},
		{"name": "a", "suspend": {}, "retryStrategy": {}}, {"name": "b", "suspend": {}}]}`)}})
	require.NoError(t, err)
	small, err := Shrink(t.Context(), compare, large, 5)
	require.NoError(t, err)
	assert.JSONEq(t, `{"entrypoint": "main", "templates": [
		{"name": "main", "steps": [[{"name": "y", "template": "a", "when": "true"}]]}, {"name": "a", "suspend": {}}]}`, string(small[0].Case.Spec))
}

func TestTheCacheRunsACaseOnce(t *testing.T) {
	runs := 0
	cache := Cache{Dir: t.TempDir(), Run: func(_ context.Context, cases []Case) (traces []Trace, _ error) {
		for _, c := range cases {
			runs++
			traces = append(traces, Trace{Workflow: &v1alpha1.Workflow{ObjectMeta: metav1.ObjectMeta{Name: c.Hash()}}})
		}
		return traces, nil
	}}
	first, err := cache.Get(t.Context(), []Case{Generate(1)})
	require.NoError(t, err)
	both, err := cache.Get(t.Context(), []Case{Generate(2), Generate(1)})
	require.NoError(t, err)
	assert.Equal(t, 2, runs)
	assert.Equal(t, Generate(2).Hash(), both[0].Workflow.Name)
	assert.Equal(t, first[0], both[1])
}

func TestNoExceptionHidesAStepsWrongCommand(t *testing.T) {
	sample, err := os.ReadFile("../../e2e/testdata/differential/generated.jsonl")
	require.NoError(t, err)
	tried := 0
	for line := range bytes.Lines(sample) {
		var record Record
		require.NoError(t, json.Unmarshal(line, &record))
		for key := range record.Argo.Facts {
			node, isCommand := strings.CutPrefix(key, string(aspectCommand)+" ")
			_, isHook := hookOwner(node)
			if !isCommand || isHook || record.Case.hasStep(node, func(step *v1alpha1.WorkflowStep) bool { return step.Inline != nil }) {
				continue
			}
			wrong := Outcome{Facts: maps.Clone(record.Argo.Facts), Messages: record.Argo.Messages}
			wrong.Facts[key] += "!"
			assert.Len(t, Comparison{record.Case, record.Argo, wrong}.Differences(), 1, "%s: %s", record.Name, key)
			tried++
		}
	}
	assert.Greater(t, tried, 100)
}
