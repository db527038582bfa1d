package broker

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/database"
	"sluice.dev/sluice/internal/lock"
)

// table is a ledger and the state table in memory, with rounds that the test makes one at a time.
type table struct {
	ledger *semaphore.Ledger
	state  database.State
}

func newTable(limit int, others ...database.Slot) *table {
	tb := &table{ledger: semaphore.New(), state: database.State{Slots: others, Limits: map[string]int{"ns/pool": limit}}}
	tb.ledger.Open()
	return tb
}

func theirs(name lock.Name, second int, held bool) database.Slot {
	return database.Slot{Lock: database.LockName(name), Key: "ns/theirs", Held: held, Active: true, Created: workflow("", second).Created}
}

func (tb *table) ask(w lock.Workflow, requests ...lock.Request) {
	tb.ledger.Propose(w, lock.Demand{Requests: requests})
	tb.rest()
	tb.ledger.PrepareWrite(w.UID)
	tb.ledger.Settle(w.UID, true)
}

func (tb *table) write() semaphore.Loan {
	p := planner{fold: func(name string) string { return name }, restored: func(string) bool { return true }}
	change, loan := p.plan(tb.ledger.Sharing(), tb.state)
	tb.state.Slots = slices.DeleteFunc(tb.state.Slots, func(row database.Slot) bool { return slices.Contains(change.Delete, row) })
	for _, row := range change.Insert {
		row.Own = true
		tb.state.Slots = append(tb.state.Slots, row)
	}
	return loan
}

// rest makes rounds for as long as the ledger asks for them.
func (tb *table) rest() {
	for rounds := 0; tb.ledger.Lend(tb.write()).SharingChanged; rounds++ {
		if rounds > 10 {
			panic("the rounds do not end")
		}
	}
}

func (tb *table) own() (rows []string) {
	for _, row := range tb.state.Slots {
		if row.Own {
			rows = append(rows, fmt.Sprint(row.Lock, " ", row.Key, map[bool]string{true: " holds", false: " waits"}[row.Held]))
		}
	}
	return rows
}

func TestAFreeSlotIsLeftForEachEarlierRivalButNotForAnEqual(t *testing.T) {
	tb := newTable(2, theirs(pool, 1, false), theirs(pool, 2, false))
	tb.ask(workflow("later", 3), request("", pool))
	tb.ask(workflow("equal", 2), request("", pool))
	assert.ElementsMatch(t, []string{"sem/ns/pool ns/equal holds", "sem/ns/pool ns/later waits"}, tb.own())
}

func TestAHeavyWaiterCollectsSlotsAndHasARowForEach(t *testing.T) {
	tb := newTable(3, theirs(pool, 0, true))
	tb.ask(workflow("heavy", 1), lock.Request{Claims: []lock.Claim{{Lock: pool, Weight: 3}}})
	tb.ask(workflow("light", 2), request("", pool))
	assert.True(t, tb.ledger.Standing("light", "").Busy)
	tb.state.Slots = tb.state.Slots[1:]
	tb.rest()
	assert.ElementsMatch(t, []string{
		"sem/ns/pool ns/heavy holds", "sem/ns/pool ns/heavy#2 holds", "sem/ns/pool ns/heavy#3 holds", "sem/ns/pool ns/light waits",
	}, tb.own())

	tb = newTable(5000)
	tb.ask(workflow("huge", 1), lock.Request{Claims: []lock.Claim{{Lock: pool, Weight: 1001}}})
	assert.Contains(t, tb.ledger.Standing("huge", "").Message, "a shared lock gives at most 1000")
}

func TestOnlyTheFirstWaiterForTwoLocksKeepsASlotOfTheFreeOne(t *testing.T) {
	tb := newTable(2, theirs(door, 0, true))
	tb.ask(workflow("one", 1), request("", pool, door))
	tb.ask(workflow("two", 2), request("", pool, door))
	tb.ask(workflow("three", 3), request("", pool))
	tb.ask(workflow("four", 4), request("", pool))
	assert.Equal(t, door, tb.ledger.Standing("one", "").BlockedBy)
	assert.ElementsMatch(t, []string{
		"mtx/ns/door ns/one waits", "sem/ns/pool ns/one waits", "mtx/ns/door ns/two waits", "sem/ns/pool ns/three holds",
		"sem/ns/pool ns/two waits", "sem/ns/pool ns/four waits",
	}, tb.own())
}

func TestWhatWaitsForSomethingElseTakesNoSharedSlot(t *testing.T) {
	tb := newTable(5)
	tb.ledger.SetParallelism(2, 0)
	tb.ask(workflow("holder", 0), request("", local))
	tb.ask(workflow("mixed", 1), request("", pool, local))
	tb.ask(workflow("second", 2), request("", door))
	tb.ask(workflow("third", 3), request("", pool))
	assert.Equal(t, []string{"mtx/ns/door ns/second holds"}, tb.own())
	assert.Equal(t, lock.ReasonParallelism, tb.ledger.Standing("third", "").Reason)

	tb.ledger.SetParallelism(0, 0)
	assert.False(t, tb.ledger.Standing("third", "").Blocked(), "the policy skip must wait for the database's answer")
	tb.ledger.Forget("holder")
	tb.rest()
	assert.True(t, tb.ledger.Standing("mixed", "").Granted)
	assert.True(t, tb.ledger.Standing("third", "").Granted)
}

func TestAKeptSlotGivesWayToAStepOfTheHolderThatIsAwaited(t *testing.T) {
	for _, c := range []struct{ outer, inner lock.Name }{{door, pool}, {local, pool}, {door, local}} {
		tb, holder := newTable(1), workflow("holder", 2)
		tb.ask(holder, request("", c.outer))
		tb.ask(workflow("older", 1), request("", c.inner, c.outer))
		tb.ask(holder, request("", c.outer), request("step", c.inner))
		assert.True(t, tb.ledger.Standing("holder", "step").Granted, c)
	}
}

func TestAWorkflowThatWasMadeAnewCountsBesideTheDeletedOne(t *testing.T) {
	tb, again := newTable(2), workflow("w", 1)
	again.UID = "another"
	tb.ask(workflow("w", 0), request("", pool))
	tb.ask(again, request("", pool))
	assert.ElementsMatch(t, []string{"sem/ns/pool ns/w holds", "sem/ns/pool ns/w#2 holds"}, tb.own())
}

func TestALoanOnTheStrengthOfAReleaseThatFailedIsNotUsed(t *testing.T) {
	tb, w := newTable(2, theirs(pool, 0, true)), workflow("w", 1)
	tb.ask(w, request("one", pool))
	tb.ledger.Propose(w, lock.Demand{Requests: []lock.Request{request("two", pool)}})
	loan := tb.write()
	require.Len(t, loan.Granted, 1)
	tb.ledger.Settle("w", false)
	tb.ledger.Lend(loan)
	assert.False(t, tb.ledger.Standing("w", "two").Granted)
}

func TestALongQueueHasFewRowsAndIsServedInOrder(t *testing.T) {
	tb := newTable(0)
	const workflows = 100
	for i := range workflows {
		n := i * 37 % workflows
		tb.ask(workflow(fmt.Sprint(n), n), request("a", pool), request("b", pool))
	}
	tb.state.Limits["ns/pool"] = 2
	for n := range workflows {
		tb.rest()
		require.True(t, tb.ledger.Standing(fmt.Sprint(n), "a").Granted && tb.ledger.Standing(fmt.Sprint(n), "b").Granted, n)
		require.LessOrEqual(t, len(tb.own()), 24)
		tb.ledger.Forget(fmt.Sprint(n))
	}
}

func TestTheAnnotationSharesAConfigMapsLimitAtOnce(t *testing.T) {
	name, source := lock.SemaphoreName("ns", "limits", "k"), lock.ConfigMap{Namespace: "ns", Name: "limits"}
	tb := newTable(0, theirs(name, 0, true))
	set := func(annotations map[string]string) {
		tb.ledger.SetLimits(source, semaphore.ReadLimits(map[string]string{"k": "2"}, annotations))
		tb.rest()
	}
	tb.ask(workflow("one", 1), request("", name))
	set(nil)
	assert.Empty(t, tb.own())

	set(map[string]string{lock.AnnotationShared: "true"})
	tb.ask(workflow("two", 2), request("", name))
	assert.ElementsMatch(t, []string{"cm/ns/limits/k ns/one holds", "cm/ns/limits/k ns/two waits"}, tb.own())

	set(map[string]string{lock.AnnotationShared: "true", lock.AnnotationRate: "1/" + time.Minute.String()})
	assert.Contains(t, tb.ledger.Standing("two", "").Message, "sluice.dev/rate, which does not work with sluice.dev/shared")
	assert.Equal(t, []string{"cm/ns/limits/k ns/one holds"}, tb.own())

	set(nil)
	assert.True(t, tb.ledger.Standing("two", "").Granted)
	assert.Empty(t, tb.own())
}
