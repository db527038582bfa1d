package validate

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/yamlfile"
)

func toJSON(t testing.TB, text string) []byte {
	t.Helper()
	data, err := yamlfile.ToJSON([]byte(text))
	require.NoError(t, err)
	return data
}

func TestDecodeNamesTheField(t *testing.T) {
	for text, want := range map[string]string{
		`{entrypont: a}`:                            `spec.entrypont: unknown field (did you mean "entrypoint"?)`,
		`{EntryPoint: a}`:                           `spec.EntryPoint: unknown field (did you mean "entrypoint"?)`,
		`{templates: [{image: a}]}`:                 `spec.templates[0].image: unknown field (it belongs under container or script)`,
		`{"a\nb": 1}`:                               `spec["a\nb"]: unknown field`,
		`[]`:                                        `spec: expected a map, found a list`,
		`{priority: 3000000000}`:                    `spec.priority: expected a whole number of at most 32 bits, found a number`,
		`{suspend: "true"}`:                         `spec.suspend: expected true or false, found a string`,
		`{nodeSelector: {a.b/c: 1}}`:                `spec.nodeSelector[a.b/c]: expected a string, found a number (put it in quotes)`,
		`{retryStrategy: {limit: [1]}}`:             `spec.retryStrategy.limit: expected a whole number or a string, found a list`,
		`{templates: [{steps: [{name: a}]}]}`:       `spec.templates[0].steps[0]: expected a list, found a map (start each element with "- ")`,
		`{templates: [{dag: {tasks: [{wen: a}]}}]}`: `spec.templates[0].dag.tasks[0].wen: unknown field (did you mean "when"?)`,
		`{templates: [{script: {resources: {limits: {cpu: secret}}}}]}`: `spec.templates[0].script.resources.limits.cpu: expected a quantity such as "500m" or "2Gi", found a string`,
		`{onExit: 1, zone: 2}`: `spec.onExit: expected a string, found a number (put it in quotes); spec.zone: unknown field`,
	} {
		assert.EqualError(t, DecodeAt("spec", toJSON(t, text), new(v1alpha1.WorkflowSpec)), want)
	}
}

func TestDecodeKeepsWhatItCanRead(t *testing.T) {
	var spec v1alpha1.WorkflowSpec
	require.Error(t, Decode([]byte(`{"priority": "high", "other": 1, "entrypoint": "main"}`), &spec))
	assert.Equal(t, "main", spec.Entrypoint)
	assert.ErrorAs(t, Decode([]byte(`{"entrypoint": `), &spec), new(Problems))
}
