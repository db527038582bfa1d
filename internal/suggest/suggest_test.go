package suggest

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNearest(t *testing.T) {
	names := []string{"name", "parallelism", "namespaceParallelism", "dag"}
	for typed, want := range map[string]string{
		"naem": "name", "NAME": "name", "paralelism": "parallelism", "namespace_parallelism": "namespaceParallelism",
		"dags": "dag", "colour": "", "x": "", "": "",
	} {
		assert.Equal(t, want, Nearest(typed, names), typed)
	}
}
