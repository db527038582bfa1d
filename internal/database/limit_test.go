package database_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"sluice.dev/sluice/internal/database"
	"sluice.dev/sluice/internal/database/dbtest"
	"sluice.dev/sluice/internal/lock"
)

func TestOfEditsThatSawTheSameLimitOneIsStored(t *testing.T) {
	dbtest.OnEach(t, func(t *testing.T, d *dbtest.Database) {
		tables, name := locks(t, d, "a"), lock.DatabaseSemaphoreName("ci", "it's/a ?")
		require.NoError(t, tables.Migrate(t.Context()))
		var before database.Limit
		for _, after := range []database.Limit{{Listed: true, Slots: 5}, {Listed: true, Remembered: true, Earlier: 5}, {}} {
			var editing errgroup.Group
			var stored atomic.Int32
			for range 4 {
				editing.Go(func() error {
					swapped, err := tables.SwapLimit(t.Context(), name, before, after)
					if swapped {
						stored.Add(1)
					}
					return err
				})
			}
			require.NoError(t, editing.Wait())
			assert.EqualValues(t, 1, stored.Load())
			limits, err := tables.Limits(t.Context())
			require.NoError(t, err)
			before = tables.LimitIn(limits, name)
			require.Equal(t, after, before)
		}
		assert.Empty(t, d.Column(t, "select name from sync_limit"))
	})
}
