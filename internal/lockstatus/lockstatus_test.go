package lockstatus_test

import (
	"encoding/json"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockspec"
	"sluice.dev/sluice/internal/lockstatus"
)

var (
	db    = lock.SemaphoreName("ci", "limits", "db")
	gpu   = lock.SemaphoreName("ci", "limits", "gpu")
	mutex = lock.MutexName("ci", "m")
	oneDB = []lock.Claim{{Lock: db, Weight: 1}}
)

// released returns a workflow whose locks the first release wrote. Never regenerate the files in testdata.
func released(t testing.TB) *v1alpha1.Workflow {
	text, err := os.ReadFile("testdata/released-workflow.json")
	require.NoError(t, err)
	wf := &v1alpha1.Workflow{}
	require.NoError(t, json.Unmarshal(text, wf))
	return wf
}

func TestReadsWhatTheReleaseWrote(t *testing.T) {
	wf := released(t)
	since := wf.CreationTimestamp.Time
	want := lockstatus.State{
		Workflow: lock.Workflow{UID: "1", Namespace: "ci", Name: "w", Created: since, Sequence: 70},
		Admitted: true,
		Held: []lock.Request{
			{Since: since, Claims: []lock.Claim{{Lock: mutex, Weight: 1}}},
			{Since: since, Node: "w-1", Claims: []lock.Claim{{Lock: db, Weight: 2}}},
			{Since: since, Node: "w-2", Parent: "w-1", Claims: []lock.Claim{{Lock: db, Weight: 2}, {Lock: gpu, Weight: 3}}},
		},
		Waiting: []lock.Request{
			{Since: since, Node: "w-3", Parent: "w-1", Claims: []lock.Claim{{Lock: gpu, Weight: 4}, {Lock: db, Weight: 1, Optional: true}}},
			{Since: since, Node: "w-4", Claims: []lock.Claim{{Lock: gpu, Weight: 2}}},
			{Since: since, Node: "w-5", Claims: oneDB},
		},
	}
	assert.Equal(t, want, lockstatus.Read(wf))

	rewritten, _ := lockstatus.Write(wf, want.Held, want.Waiting)
	assert.Equal(t, wf.Status.Synchronization, rewritten.Status.Synchronization)
	assert.Equal(t, `{"sequence":"70",`+wf.Annotations[lockspec.AnnotationState][1:], rewritten.Annotations[lockspec.AnnotationState])
	assert.Equal(t, want, lockstatus.Read(rewritten))
	_, changed := lockstatus.Write(rewritten, want.Held, want.Waiting)
	assert.False(t, changed)
}

func TestReadsThePodAnnotationThatTheReleaseWrote(t *testing.T) {
	text, err := os.ReadFile("testdata/released-holds.json")
	require.NoError(t, err)
	held, err := lockstatus.DecodeHeld(string(text))
	require.NoError(t, err)
	assert.Equal(t, []lock.Request{
		{Claims: []lock.Claim{{Lock: mutex, Weight: 1}}},
		{Node: "w-1", Claims: []lock.Claim{{Lock: db, Weight: 2}}},
		{Node: "w-2", Claims: []lock.Claim{{Lock: db, Weight: 2}, {Lock: gpu, Weight: 3}}},
	}, held)

	claims := map[string][]lock.Claim{}
	for _, request := range held {
		claims[request.Node] = request.Claims
	}
	around := lockstatus.HeldAround(released(t), "w-2", func(node string) []lock.Claim { return claims[node] })
	assert.Equal(t, string(text), lockstatus.EncodeHeld(around))
}

func newWorkflow(phase v1alpha1.WorkflowPhase) *v1alpha1.Workflow {
	wf := &v1alpha1.Workflow{}
	wf.Namespace, wf.Name, wf.ResourceVersion = "ci", "w", "9"
	wf.Status.Phase, wf.Status.Nodes = phase, map[string]*v1alpha1.NodeStatus{}
	return wf
}

func addWaiter(wf *v1alpha1.Workflow, id, boundary string) lock.Request {
	wf.Status.Nodes[id] = &v1alpha1.NodeStatus{
		ID: id, Name: id, BoundaryID: boundary, Phase: v1alpha1.NodePending,
		SynchronizationStatus: &v1alpha1.NodeSynchronizationStatus{Waiting: string(db)},
	}
	return lock.Request{Node: id, Claims: oneDB}
}

func TestAWorkflowKeepsItsSequenceUntilItEnds(t *testing.T) {
	wf, _ := lockstatus.Write(newWorkflow(v1alpha1.WorkflowPending), nil, []lock.Request{{Claims: oneDB}})
	wf.ResourceVersion = "100"
	assert.EqualValues(t, 9, lockstatus.Identity(wf).Sequence)

	suspended, _ := lockstatus.Write(wf, nil, nil)
	assert.EqualValues(t, 9, lockstatus.Read(suspended).Workflow.Sequence)

	suspended.Status.Phase = v1alpha1.WorkflowSucceeded
	ended, _ := lockstatus.Write(suspended, nil, nil)
	assert.Empty(t, ended.Annotations)

	_, changed := lockstatus.Write(newWorkflow(v1alpha1.WorkflowRunning), nil, nil)
	assert.False(t, changed, "a workflow that never queues is left alone")
}

func TestStepsAreReadBackInTheirOrder(t *testing.T) {
	for _, test := range []struct {
		ids    []string
		listed bool
	}{{[]string{"w-8", "w-9", "w-10"}, false}, {[]string{"w-load", "w-z", "w-a"}, true}} {
		wf := newWorkflow(v1alpha1.WorkflowRunning)
		var waiting []lock.Request
		for _, id := range test.ids {
			waiting = append(waiting, addWaiter(wf, id, ""))
		}
		wf, _ = lockstatus.Write(wf, nil, waiting)
		assert.Equal(t, waiting, lockstatus.Read(wf).Waiting)
		assert.Equal(t, test.listed, wf.Annotations[lockspec.AnnotationState] != `{"sequence":"9"}`)
	}
}

// With a walk from each waiter, this would take 30,000 × 30,000 steps.
func TestALoopOfBoundariesIsWalkedOnce(t *testing.T) {
	const count = 30_000
	wf := newWorkflow(v1alpha1.WorkflowRunning)
	var waiting []lock.Request
	for i := range count {
		waiting = append(waiting, addWaiter(wf, "w-"+strconv.Itoa(i), "w-"+strconv.Itoa((i+1)%count)))
	}
	wf, _ = lockstatus.Write(wf, nil, waiting)
	assert.Len(t, lockstatus.Read(wf).Waiting, count)
	assert.Len(t, lockstatus.HeldAround(wf, "w-0", func(string) []lock.Claim { return oneDB }), count+1)
}

func FuzzReadAnnotation(f *testing.F) {
	wf := released(f)
	f.Add(wf.Annotations[lockspec.AnnotationState])
	f.Add(`{"sequence":"x","order":["-9"],"weights":{"ci/limits":-1},"waiting":[{"claims":null,"nodes":["-3"]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		wf.Annotations[lockspec.AnnotationState] = text
		state := lockstatus.Read(wf)
		require.Len(t, state.Held, 3, "no annotation hides a holder")
		for _, request := range append(state.Held, state.Waiting...) {
			for _, claim := range request.Claims {
				require.Positive(t, claim.Weight)
			}
		}
	})
}
