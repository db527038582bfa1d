package dbtest

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/wait"
)

const deadline = time.Minute

// Wait waits until a query for one column gives exactly these values, in any order. It polls: a table has no watch.
func (d *Database) Wait(t testing.TB, query string, want ...string) {
	t.Helper()
	want = slices.Sorted(slices.Values(want))
	var got []string
	var failure error
	err := wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, deadline, true, func(context.Context) (bool, error) {
		got, failure = d.column(t.Context(), query)
		slices.Sort(got)
		return failure == nil && slices.Equal(got, want), nil
	})
	require.NoError(t, err, "%s\nwant %q\n got %q (error: %v)", query, want, got, failure)
}

// Schema describes each column and index in one line, in a fixed order.
func (d *Database) Schema(t testing.TB) []string {
	t.Helper()
	here, indexes := "current_schema()", `select indexdef from pg_indexes where schemaname = current_schema()`
	if d.Server.Kind == MariaDB {
		here, indexes = "database()", `select concat_ws(' ', 'index', table_name, index_name, non_unique, seq_in_index, column_name, collation)
			from information_schema.statistics where table_schema = database()`
	}
	lines := slices.Concat(d.Column(t, indexes), d.Column(t, `select concat_ws(' ', table_name, column_name, data_type,
		character_maximum_length, is_nullable, column_default) from information_schema.columns where table_schema = `+here))
	slices.Sort(lines)
	return lines
}
