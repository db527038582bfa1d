package steer

import (
	"context"
	"slices"
	"strconv"

	"sluice.dev/sluice/internal/database"
	"sluice.dev/sluice/internal/lock"
)

// Database is the [Store] of the limits of database semaphores. It connects for each call.
type Database struct {
	Open func(context.Context) (*database.Locks, error)
}

// Get implements [Store].
func (d Database) Get(ctx context.Context, name lock.Name) (Limit, error) {
	tables, err := d.Open(ctx)
	if err != nil {
		return Limit{}, err
	}
	defer tables.Close()
	rows, err := tables.Limits(ctx)
	stored := tables.LimitIn(rows, name)
	limit := Limit{Name: name, Setting: Setting{Listed: stored.Listed, Remembered: stored.Remembered}}
	if stored.Listed {
		limit.Text = strconv.Itoa(stored.Slots)
	}
	if stored.Earlier > 0 {
		limit.Earlier = strconv.Itoa(stored.Earlier)
	}
	for row := range rows {
		if sibling, ok := database.SemaphoreOf(row); ok && sibling.Namespace() == name.Namespace() {
			limit.Siblings = append(limit.Siblings, sibling.Short())
		}
	}
	slices.Sort(limit.Siblings)
	return limit, err
}

// Swap implements [Store].
func (d Database) Swap(ctx context.Context, name lock.Name, before, after Setting) error {
	tables, err := d.Open(ctx)
	if err != nil {
		return err
	}
	defer tables.Close()
	swapped, err := tables.SwapLimit(ctx, name, rowOf(before), rowOf(after))
	if err == nil && !swapped {
		return ErrChanged
	}
	return err
}

func rowOf(setting Setting) database.Limit {
	row := database.Limit{Listed: setting.Listed, Remembered: setting.Remembered}
	// Each text is a number, or is empty for 0.
	row.Slots, _ = strconv.Atoi(setting.Text)
	row.Earlier, _ = strconv.Atoi(setting.Earlier)
	return row
}
