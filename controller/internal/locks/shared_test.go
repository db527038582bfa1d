package locks_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice.dev/sluice/internal/lock"
)

func TestAnEditThatPutsARateBesideSharingChangesNothing(t *testing.T) {
	both := []string{lock.AnnotationShared, "true", lock.AnnotationRate, "9/1m"}
	for name, c := range map[string]struct {
		before  []string
		shared  int
		warning string
	}{
		"a rate is added":  {both[:2], 1, "limits/sluice.dev/rate: it does not work with sluice.dev/shared, and is not applied"},
		"sharing is added": {both[2:], 0, "limits/sluice.dev/shared: it does not work with sluice.dev/rate, so the limits stay unshared"},
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, func(t *testing.T, cluster *cluster) {
				cluster.setLimit("1", c.before...)
				cluster.ask("a")
				cluster.setLimit("2", both...)
				cluster.with(func() { assert.Equal(t, []string{c.warning}, cluster.warnings) })
				assert.Len(t, cluster.keeper.Sharing().Locks, c.shared)
				assert.Equal(t, 2, cluster.keeper.Usage()[0].Limit)
			})
		})
	}
}
