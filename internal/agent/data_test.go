package agent

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTransform(t *testing.T) {
	keys := []string{"a/x.log", "a/y.txt", "b/{{z}}.log"}
	for want, expressions := range map[string][]string{
		`["a/x.log","a/y.txt","b/{{z}}.log"]`:       {""},
		`[{"key":"a/x.log"},{"key":"b/{{z}}.log"}]`: {`filter(data, {# endsWith ".log"})`, `map(data, {{"key": #}})`},
		`[]`: {`filter(data, # == "none")`},
		`3`:  {"len(data)"},
	} {
		got, err := transform(keys, expressions)
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
	got, err := transform(nil, nil)
	require.NoError(t, err)
	assert.Equal(t, "[]", string(got))

	_, err = transform(keys, []string{"data", "data[7]"})
	assert.ErrorContains(t, err, "data.transformation[1]: ")
	many := slices.Repeat([]string{"folder/some-long-name/main.log"}, 100_000)
	_, err = transform(many, nil)
	assert.ErrorContains(t, err, "over the limit of 256 KiB")
	got, err = transform(many, []string{`filter(data, # endsWith ".txt")`})
	require.NoError(t, err)
	assert.Equal(t, "[]", string(got))
}
