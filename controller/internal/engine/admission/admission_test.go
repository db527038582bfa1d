package admission

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/controller/internal/engine/templates"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockspec"
)

var now = time.Unix(1e9, 0)

func running(t *testing.T, parallelism int64) (*Admission, *pass.State) {
	wf := &v1alpha1.Workflow{Spec: v1alpha1.WorkflowSpec{Parallelism: &parallelism}}
	wf.Name, wf.Status.Phase = "w", v1alpha1.WorkflowRunning
	state, damage := pass.Begin(pass.Snapshot{Workflow: wf, Now: now}, &nodes.Cache{}, &pass.Sweeps{})
	require.NoError(t, damage)
	return New(state), state
}

func callWith(id string, boundary *scope.Call, locks ...lock.Name) *scope.Call {
	c := &scope.Call{Address: nodes.Address{ID: id}, Boundary: boundary}
	c.Settings, c.Def = &scope.Settings{}, &templates.Definition{Template: &v1alpha1.Template{}}
	for _, name := range locks {
		c.Locks.Claims = append(c.Locks.Claims, lock.Claim{Lock: name})
	}
	return c
}

func nodesOf(demand lock.Demand) (ids string) {
	for _, request := range demand.Requests {
		ids += request.Node
	}
	return ids
}

func TestNoMoreIsAskedForThanCouldStartUntilALockIsKnownToBeBusy(t *testing.T) {
	a, _ := running(t, 2)
	for _, id := range []string{"a", "b", "c"} {
		a.Ask(callWith(id, nil, "m"), now)
	}
	demand := a.Demand(nil)
	assert.Equal(t, "ab", nodesOf(demand))
	assert.True(t, demand.Admission, "it keeps its place until the answer is known")

	a, _ = running(t, 2)
	a.Wait(callWith("a", nil, "m"), lock.Standing{Busy: true}, now)
	for _, id := range []string{"b", "c", "d"} {
		a.Ask(callWith(id, nil, "m"), now)
	}
	assert.Equal(t, "abcd", nodesOf(a.Demand(nil)))
}

func TestAWaiterWithoutRoomIsNotListed(t *testing.T) {
	a, state := running(t, 1)
	a.Wait(callWith("a", nil, "m"), lock.Standing{Busy: true}, now)
	state.Nodes.Create(&v1alpha1.NodeStatus{ID: "p", Type: v1alpha1.NodeTypePod, Phase: v1alpha1.NodeRunning}, nil)
	assert.Empty(t, a.Demand(nil).Requests, "its slot would lie idle")
}

func TestAWorkflowThatOnlyWaitsGivesUpItsPlace(t *testing.T) {
	for _, works := range []bool{false, true} {
		a, _ := running(t, 0)
		a.Wait(callWith("a", nil, "m"), lock.Standing{Busy: true}, now)
		if works {
			a.Working("b")
		}
		assert.Equal(t, works, a.Demand(nil).Admission)
	}
}

func TestARequestNamesTheNearestHolderAroundIt(t *testing.T) {
	outer := callWith("outer", nil, "m")
	inner := callWith("inner", callWith("unlocked", outer), "n")
	assert.Equal(t, "outer", RequestOf(inner, now).Parent)
	assert.Empty(t, RequestOf(outer, now).Parent)
}

func TestPoliciesApplyOnlyToAWaitForABusyLock(t *testing.T) {
	c := callWith("a", nil, "m")
	c.Locks.Policy = lockspec.Policy{WhenBusy: lockspec.Replace, Timeout: time.Minute}
	a, state := running(t, 0)
	a.Wait(c, lock.Standing{}, now)
	assert.Empty(t, state.Plan.Replace)
	a.Wait(c, lock.Standing{Busy: true}, now)
	assert.Equal(t, []pass.Replacement{{Node: "a", Holders: true}}, state.Plan.Replace)
	assert.Equal(t, now.Add(time.Minute), state.Plan.WakeAt)

	late := now.Add(-time.Minute)
	assert.True(t, a.TimedOut(c.Locks.Policy, lock.Standing{}, late))
	assert.False(t, a.TimedOut(c.Locks.Policy, lock.Standing{Granted: true}, late))
}
