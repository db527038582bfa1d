package engine_test

import (
	"context"
	"io"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/holdings"
	"sluice.dev/sluice/controller/internal/locks"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/controller/internal/reconcile"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/lock"
)

const namespace = "ns"

// world is the controller's real reconciler and ledger, with a cluster and a clock that live in memory.
type world struct {
	t testing.TB
	// restarts replaces the controller before each command, and empties the engine's memory before each pass.
	restarts bool
	// drafts lets pods run ahead of the status of any workflow, for up to flushDelay.
	drafts     bool
	flushDelay time.Duration
	// unchecked turns off the checks that encode a whole workflow after each pass.
	unchecked   bool
	now         time.Time
	settings    pass.Settings
	parallelism int
	workLimit   int
	light       bool
	runs        []*run
	// plugins is nil while they are turned off.
	plugins []string
	sources

	keeper     *locks.Keeper
	reconciler *reconcile.Reconciler
	// moved is set by whatever calls for another pass.
	moved bool
	// onWake, if set, is called as the ledger wakes a workflow, which another worker could then look at.
	onWake func(cache.ObjectName)
	// beforeReply, if set, is called once: when the next write is stored, and its writer has yet to hear so.
	beforeReply func()
}

// run is one workflow with what belongs to it.
type run struct {
	*world
	storedWorkflow

	key       cache.ObjectName
	requeueAt time.Time
	// plan is that of the last stored version.
	plan pass.Plan

	pods     map[string]pods.Tracked
	shelved  map[string]pods.Tracked
	reports  map[string]*v1alpha1.WorkflowTaskResult
	refusals map[string]error
	started  map[string]startedPod
	stopping map[string]bool
	taskSet  *v1alpha1.WorkflowTaskSet
	// order has the IDs of the nodes as they appeared.
	order    []string
	metrics  []pass.MetricSample
	warnings []string
	// created has the IDs of the nodes as they got a pod.
	created []string
	// journaled counts the pods that were made ahead of the status.
	writes, bytesWritten, journaled int
}

func newWorld(t testing.TB, restarts bool) *world {
	w := &world{t: t, restarts: restarts, now: time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC), sources: newSources()}
	w.startController()
	return w
}

// startController replaces the controller by one that knows only what is stored.
func (w *world) startController() {
	log := logrus.NewEntry(&logrus.Logger{Out: io.Discard})
	w.keeper = locks.NewKeeper(locks.Options{
		ConfigMaps: &w.sources, Wake: w.wake, Log: log,
		OnResized: func(semaphore.Resize, *corev1.ConfigMap) {}, OnGranted: func(lock.Request) {},
	})
	w.setParallelism(w.parallelism)
	var active []*store.Record
	var tracked []pods.Tracked
	for _, r := range w.runs {
		kubelet{w}.Unshelve(r.key)
		if tracked = slices.AppendSeq(tracked, maps.Values(r.pods)); r.record.Active() {
			active = append(active, r.record)
		}
	}
	holdings.Rebuild(w.keeper, active, tracked, func(_ *store.Record, err error) { require.NoError(w.t, err) })
	w.keeper.Change((*semaphore.Ledger).Open)
	options := reconcile.Options{
		Workflows: apiServer{w}, Pods: kubelet{w}, TaskSets: taskSets{w}, Locks: w.keeper, Prerequisites: noPrerequisites{}, Reporter: reporter{w},
		Lookup: func(_ context.Context, record *store.Record) reconcile.Lookup { return lookup{w.find(record.Name)} },
		Settings: func(string) reconcile.Settings {
			engine := w.settings
			engine.BlameDefaults = config.BlameDefaults
			engine.Agent.InstalledPlugins = w.installedPlugins()
			return reconcile.Settings{Engine: engine, Pod: podspec.Settings{ExecutorImage: "executor"}}
		},
		ResolveEntrypoint: func(context.Context, *corev1.Pod) error { return nil }, Complete: w.complete,
		Now: func() time.Time { return w.now }, MaxWorkflowBytes: 1 << 20, ResidentBytes: 96 << 20, Log: log,
	}
	if w.drafts {
		options.DraftFrom, options.FlushDelay = 1, w.flushDelay
	}
	w.reconciler = reconcile.New(options)
}

func (w *world) wake(key cache.ObjectName) {
	if w.moved = true; w.onWake != nil {
		w.onWake(key)
	}
}

func (w *world) setParallelism(limit int) {
	w.parallelism = limit
	w.keeper.Change(func(ledger *semaphore.Ledger) semaphore.Effects { return ledger.SetParallelism(limit, 0) })
}

func (w *world) complete(_ context.Context, key cache.ObjectName, record *store.Record, tracked []pods.Tracked) error {
	var active types.UID
	if record.Active() {
		active = record.UID
	} else {
		maps.DeleteFunc(w.find(key.Name).pods, func(_ string, pod pods.Tracked) bool { return pod.Stopped() })
	}
	holdings.Release(w.keeper, key, active, tracked)
	return nil
}

func (w *world) find(name string) *run {
	i := slices.IndexFunc(w.runs, func(r *run) bool { return r.key.Name == name })
	require.GreaterOrEqual(w.t, i, 0, "no workflow %q", name)
	return w.runs[i]
}

// wait lets time go by. There is a pass only when a workflow has asked for one.
func (w *world) wait(duration time.Duration) {
	for end := w.now.Add(duration); w.now.Before(end); {
		w.now = w.now.Add(time.Second)
		if slices.ContainsFunc(w.runs, (*run).due) {
			w.settle()
		}
	}
}

func (r *run) due() bool { return !r.requeueAt.IsZero() && !r.requeueAt.After(r.now) }

// settle gives each workflow passes in turn, until nothing moves.
func (w *world) settle() {
	for range 100_000 {
		w.moved = false
		for _, r := range w.runs {
			r.reconcile()
		}
		if !w.moved {
			return
		}
	}
	w.t.Fatal("the workflows do not come to rest")
}

func (r *run) reconcile() reconcile.Result {
	if r.restarts && r.workLimit == 0 {
		r.touch()
	}
	result, err := r.reconciler.Reconcile(r.t.Context(), r.key, reconcile.Budget{Work: r.workLimit, Light: r.light})
	require.NoError(r.t, err)
	r.requeueAt = result.RequeueAt
	r.moved = r.moved || result.Yielded || r.due()
	if !r.unchecked {
		r.checkStored()
	}
	return result
}
