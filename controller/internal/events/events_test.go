package events

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheBudgetDropsOnlyNormalEventsThatNobodyAskedFor(t *testing.T) {
	dropped := 0
	r := NewRecorder(Options{OnDropped: func(string) { dropped++ }})
	r.SetBudget(0, 1)
	assert.False(t, r.admits(new(false), true))
	assert.True(t, r.admits(nil, false))
	assert.False(t, r.admits(nil, false))
	assert.True(t, r.admits(nil, true))
	assert.True(t, r.admits(new(true), false))
	assert.Equal(t, 1, dropped)

	r.SetBudget(0, 1)
	assert.False(t, r.admits(nil, false), "an edit of another setting refills nothing")
}
