package trend

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"sluice.dev/sluice/cmd/sluice/internal/lockview"
)

var start = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

func heldBy(limit int, since map[string]int) *lockview.Lock {
	l := &lockview.Lock{Name: "ci/ConfigMap/limits/db", Limit: &limit, Used: len(since)}
	for name, seconds := range since {
		l.Holders = append(l.Holders, lockview.Holder{User: lockview.User{Workflow: name, Slots: 1, Since: at(seconds)}})
	}
	return l
}

func TestTheTypicalHoldIsTheMedianOfThoseThatEnded(t *testing.T) {
	var h History
	l := heldBy(3, map[string]int{"a": 0, "b": 0, "c": 0})
	h.Record(at(1), []*lockview.Lock{l})
	assert.Zero(t, h.Of(l).TypicalHold)
	h.Record(at(10), []*lockview.Lock{heldBy(3, map[string]int{"b": 0, "c": 0})})
	h.Record(at(12), []*lockview.Lock{heldBy(3, map[string]int{"c": 0})})
	h.Record(at(900), nil)
	assert.Equal(t, 12*time.Second, h.Of(l).TypicalHold)
	assert.Equal(t, Level{Limit: 3}, h.Of(l).Samples[3].Last, "a lock that is left out is idle")

	h.Record(at(13).Add(forgetAfter), nil)
	assert.Empty(t, h.locks)
}

func TestALongHistoryGetsCoarserAndKeepsItsStartAndItsPeak(t *testing.T) {
	var h History
	l := heldBy(1000, nil)
	for second := range 10 * maxSamples {
		if l.Used = second % 7; second == 1234 {
			l.Used = 999
		}
		h.Record(at(second), []*lockview.Lock{l})
	}
	samples, peak := h.Of(l).Samples, 0
	for _, sample := range samples {
		peak = max(peak, sample.Peak.Used)
	}
	assert.LessOrEqual(t, len(samples), maxSamples)
	assert.Equal(t, start, samples[0].At)
	assert.Equal(t, 999, peak)
	assert.Equal(t, l.Used, samples[len(samples)-1].Last.Used)
}

func TestStartsFollowSlotsWeightsAndTheRate(t *testing.T) {
	l := heldBy(2, map[string]int{"a": -50, "b": -20})
	waiter := func(slots int, waitsFor string, notBefore time.Time) lockview.Waiter {
		return lockview.Waiter{User: lockview.User{Slots: slots}, Reason: lockview.ReasonBusy, WaitsFor: waitsFor, NotBefore: notBefore}
	}
	own, unknown := string(l.Name), time.Time{}
	l.Waiters = []lockview.Waiter{
		waiter(1, own, unknown), waiter(1, "ci/Mutex/other", unknown), waiter(1, own, unknown), waiter(2, own, unknown), waiter(1, own, at(500)),
	}
	known := Trend{TypicalHold: time.Minute}
	assert.Equal(t, []time.Time{at(10), unknown, at(40), at(100), at(500)}, known.Starts(l, 99, start))
	assert.Equal(t, []time.Time{unknown, unknown}, Trend{}.Starts(l, 2, start), "no hold has been seen to end")

	stuck := heldBy(1, map[string]int{"a": -660})
	stuck.Waiters = l.Waiters
	assert.Equal(t, []time.Time{at(600)}, known.Starts(stuck, 1, start))
}
