package pass

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASweepGivesEachPlaceOneTurn(t *testing.T) {
	var sweeps Sweeps
	var plan Plan
	turns, evaluated := make([]Turn, 5), [][]int{}
	for range 4 {
		work, places := sweeps.Begin(plan.Sweep, 2, 0), []int{}
		for place := range turns {
			if work.Allows(turns[place]) {
				work.Spend(1)
				turns[place], places = work.Turn(), append(places, place)
			}
		}
		plan = Plan{}
		work.Conclude(&plan, false)
		if evaluated = append(evaluated, places); !plan.Yielded {
			evaluated = append(evaluated, nil)
		}
	}
	assert.Equal(t, [][]int{{0, 1}, {2, 3}, {4}, nil, {0, 1}}, evaluated)
}

func TestAPassThatReachesItsCeilingDoesNoMore(t *testing.T) {
	work := new(Sweeps).Begin(Sweep{}, 10, 30)
	work.Spend(5)
	assert.True(t, work.Affords(25))
	assert.False(t, work.Exhausted())
	assert.False(t, work.Affords(26))
	assert.False(t, work.Affords(1))
	assert.True(t, work.Overrun())
	assert.True(t, work.Exhausted())
}
