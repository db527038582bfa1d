package localnode

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestExpand(t *testing.T) {
	env := map[string]string{"A": "1", "B": "$(A)"}
	for text, want := range map[string]string{
		"$(A)-$(A)":   "1-1",
		"$(B)":        "$(A)",
		"$(C) $(A)":   "$(C) 1",
		"$$(A)":       "$(A)",
		"$$$(A)":      "$1",
		"$$$$":        "$$",
		"$A ${A} $":   "$A ${A} $",
		"$(A $$":      "$(A $",
		"$()":         "$()",
		"$(x $$ y)":   "$(x $$ y)",
		"$((1+$(A)))": "$((1+$(A)))",
	} {
		assert.Equal(t, want, expand(text, env), text)
	}
}
