package steer

import (
	"context"
	"fmt"
	"strconv"
)

// Change is a planned edit of a limit.
type Change struct {
	Before, After Limit
}

// Set plans a new limit. Zero closes the lock.
func Set(limit Limit, slots int) Change {
	if slots == 0 {
		return Close(limit)
	}
	return limit.to(Setting{Listed: true, Text: strconv.Itoa(slots)})
}

// Close plans a limit of 0, and remembers the present one. An invalid value is not remembered: if it were put back,
// the last good value, 0, would stay in force.
func Close(limit Limit) Change {
	closed := Setting{Listed: true, Text: "0"}
	switch slots, err := limit.Slots(); {
	case err == nil && slots == 0:
		closed = limit.Setting
	case !limit.Listed:
		closed.Remembered = true
	case err == nil:
		closed.Remembered, closed.Earlier = true, strconv.Itoa(slots)
	}
	return limit.to(closed)
}

// Open plans a return to the limit from before [Close]. One that is not closed stays as it is.
func Open(limit Limit) (Change, error) {
	switch slots, err := limit.Slots(); {
	case err != nil:
		return Change{}, err
	case slots > 0:
		return limit.to(limit.Setting), nil
	case !limit.Remembered:
		return Change{}, fmt.Errorf("the limit that %s had before it was closed is not recorded; set one instead", limit.Name.Short())
	}
	return limit.to(Setting{Listed: limit.Earlier != "", Text: limit.Earlier}), nil
}

func (l Limit) to(next Setting) Change {
	change := Change{Before: l, After: l}
	change.After.Setting = next
	return change
}

// None reports whether there is nothing to write.
func (c Change) None() bool { return c.Before.Setting == c.After.Setting }

// Apply stores the change.
func (c Change) Apply(ctx context.Context, store Store) error {
	if c.None() {
		return nil
	}
	if err := store.Swap(ctx, c.Before.Name, c.Before.Setting, c.After.Setting); err != nil {
		return fmt.Errorf("changing %s: %w", c.Before.Name.Short(), err)
	}
	return nil
}

// Value spells a limit within a sentence.
func (l Limit) Value() string {
	switch slots, err := l.Slots(); {
	case !l.Exists():
		return "none"
	case err != nil && l.Listed:
		return fmt.Sprintf("the invalid %.40q", l.Text)
	case err != nil:
		return "an invalid default"
	case !l.Listed:
		return fmt.Sprintf("the default of %d", slots)
	case slots == 0:
		return "0 (closed)"
	default:
		return strconv.Itoa(slots)
	}
}

// Reopened returns what opening would restore, and whether the limit is closed and that is known.
func (l Limit) Reopened() (Limit, bool) {
	change, err := Open(l)
	return change.After, err == nil && !change.None()
}
