package body

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/controller/internal/engine/templates"
	"sluice.dev/sluice/controller/internal/podstate"
)

var began = time.Unix(1e9, 0)

type noReports struct{ pass.Sources }

func (noReports) WatchedResult(string) *v1alpha1.WorkflowTaskResult { return nil }

// beginPass opens a pass over a workflow whose only node is given, and has its bodies observe.
func beginPass(t *testing.T, node *v1alpha1.NodeStatus, pod *corev1.Pod, now time.Time, cache *Cache) (Set, *pass.State) {
	snapshot := pass.Snapshot{Workflow: &v1alpha1.Workflow{}, Now: now, Sources: noReports{}}
	node.ID, node.Name = "w", "w"
	snapshot.Workflow.Name, snapshot.Workflow.Status.Nodes = "w", v1alpha1.Nodes{"w": node}
	if pod != nil {
		snapshot.Pods = map[string]podstate.Pod{"w": {Pod: pod}}
	}
	state, damage := pass.Begin(snapshot, &nodes.Cache{}, &pass.Sweeps{})
	require.NoError(t, damage)
	bodies := NewSet(&scope.Resolver{State: state, Cache: &scope.Cache{}}, cache)
	require.NoError(t, bodies.Observe())
	return bodies, state
}

var (
	runs   = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	exited = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
)

func podWithProxy(phase corev1.PodPhase, main, proxy corev1.ContainerState) *corev1.Pod {
	return &corev1.Pod{
		Spec:   corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}, {Name: "proxy"}}},
		Status: corev1.PodStatus{Phase: phase, ContainerStatuses: []corev1.ContainerStatus{{Name: "main", State: main}, {Name: "proxy", State: proxy}}},
	}
}

func TestAPodsOutcomeIsKnownBeforeItsResourcesAreReleased(t *testing.T) {
	node := &v1alpha1.NodeStatus{Type: v1alpha1.NodeTypePod, Phase: v1alpha1.NodePending}
	for _, stage := range []struct {
		pod              *corev1.Pod
		phase            v1alpha1.NodePhase
		unreleased, stop []string
	}{
		{podWithProxy(corev1.PodRunning, runs, runs), v1alpha1.NodeRunning, []string{"w"}, nil},
		{podWithProxy(corev1.PodRunning, exited, runs), v1alpha1.NodeSucceeded, []string{"w"}, []string{"w"}},
		{podWithProxy(corev1.PodFailed, exited, exited), v1alpha1.NodeSucceeded, nil, nil},
	} {
		bodies, state := beginPass(t, node, stage.pod, began, &Cache{})
		bodies.Of(node).Conclude()
		node = state.Nodes.Get("w")
		assert.Equal(t, stage.phase, node.Phase)
		assert.Equal(t, stage.unreleased, bodies.Unreleased())
		assert.Equal(t, stage.stop, state.Plan.Stop)
	}
}

func TestAStoppedStepFailsOnlyOnceItsPodHasStopped(t *testing.T) {
	node := &v1alpha1.NodeStatus{Type: v1alpha1.NodeTypePod, Phase: v1alpha1.NodeRunning}
	bodies, state := beginPass(t, node, podWithProxy(corev1.PodRunning, runs, runs), began, &Cache{})
	assert.False(t, bodies.StopAll(state.Nodes, Timeout))
	node = state.Nodes.Get("w")
	assert.Equal(t, v1alpha1.NodeRunning, node.Phase)

	bodies, state = beginPass(t, node, podWithProxy(corev1.PodSucceeded, exited, exited), began, &Cache{})
	assert.True(t, bodies.StopAll(state.Nodes, Timeout))
	assert.Equal(t, v1alpha1.NodeFailed, state.Nodes.Get("w").Phase)
	assert.Equal(t, Timeout, nodes.CauseOf(state.Nodes.Get("w")))
}

func TestASuspendStepAsksToBeWokenAndUsesNothing(t *testing.T) {
	call := &scope.Call{Address: nodes.Address{ID: "w"}}
	call.Def = &templates.Definition{Template: &v1alpha1.Template{Suspend: &v1alpha1.SuspendTemplate{Duration: "1m"}}}
	node, cache := &v1alpha1.NodeStatus{Type: v1alpha1.NodeTypeSuspend, Phase: v1alpha1.NodePending}, &Cache{}

	bodies, state := beginPass(t, node, nil, began, cache)
	node = bodies.For(call.Def.Template).Run(Task{Call: call, Node: node})
	assert.Equal(t, v1alpha1.NodeRunning, node.Phase)
	assert.Equal(t, began.Add(time.Minute), state.Plan.WakeAt)
	assert.Empty(t, bodies.Unreleased())

	bodies, _ = beginPass(t, node, nil, state.Plan.WakeAt, cache)
	assert.Equal(t, v1alpha1.NodeSucceeded, bodies.Of(node).Run(Task{Call: call, Node: node}).Phase)
}
