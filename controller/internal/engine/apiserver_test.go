package engine_test

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/internal/lockstatus"
)

// storedWorkflow is the latest version of a workflow.
type storedWorkflow struct {
	object []byte
	record *store.Record
	// wf is what object holds. After a write by the controller it is the controller's own copy, and wfJSON its text.
	wf     *v1alpha1.Workflow
	wfJSON string
	// beforeEdit is the spec that a client has just changed.
	beforeEdit          *v1alpha1.WorkflowSpec
	version, generation int64
}

func (w *world) submit(name, text string) *run {
	wf := &v1alpha1.Workflow{}
	w.decode(text, wf)
	wf.Kind, wf.Name, wf.Namespace, wf.UID, wf.CreationTimestamp = v1alpha1.KindWorkflow, name, namespace, types.UID(name), metav1.NewTime(w.now)
	r := &run{
		world: w, key: cache.MetaObjectToName(wf), pods: map[string]pods.Tracked{}, shelved: map[string]pods.Tracked{},
		reports:  map[string]*v1alpha1.WorkflowTaskResult{},
		refusals: map[string]error{}, started: map[string]startedPod{}, stopping: map[string]bool{},
		order: slices.Sorted(maps.Keys(wf.Status.Nodes)),
	}
	// A status in a scenario is one that a controller wrote, unless it says that it came with the creation.
	if wf.Status.Phase != "" && wf.Generation == 0 {
		r.generation++
	}
	w.runs = append(w.runs, r)
	r.put([]byte(compact(wf)))
	return r
}

// put stores a client's version.
func (r *run) put(object []byte) {
	r.generation++
	r.object, r.wfJSON = object, ""
	r.touch()
	r.wf = new(v1alpha1.Workflow)
	if r.record.Active() {
		r.wf = r.record.Decode().Workflow
	} else {
		require.NoError(r.t, json.Unmarshal(object, r.wf))
	}
}

// touch gives the workflow a new resource version, so that the controller trusts nothing that it remembers of it.
func (r *run) touch() {
	r.version++
	r.record = store.ParseRecord(r.object)
	r.record.ResourceVersion, r.record.Generation = strconv.FormatInt(r.version, 10), r.generation
}

// edit changes the workflow as a typed client would.
func (r *run) edit(change func(*v1alpha1.Workflow)) {
	wf := r.wf.DeepCopy()
	change(wf)
	r.replace([]byte(compact(wf)))
}

// patch applies a merge patch that is given as YAML, and may hold anything.
func (r *run) patch(text string) {
	patch, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(r.t, err)
	object, err := jsonpatch.MergePatch(r.object, patch)
	require.NoError(r.t, err)
	r.replace(object)
}

func (r *run) replace(object []byte) {
	before := r.record
	r.put(object)
	if before.Active() && r.record.Active() {
		if old := before.Decode(); old.MalformedSpec == nil && old.SpecDiffers(r.record.Decode()) {
			r.beforeEdit = &old.Workflow.Spec
		}
	}
}

// checkStored checks what must hold after every pass.
func (r *run) checkStored() {
	if r.wfJSON != "" {
		require.Equal(r.t, r.wfJSON, compact(r.wf), "the engine changed its snapshot")
	}
	if r.record.Active() {
		require.Equal(r.t, r.keeper.Standings(r.wf.UID).Admitted, lockstatus.Read(r.wf).Admitted, "the place that a restart would give %s", r.key)
	}
}

// apiServer implements [reconcile.Workflows].
type apiServer struct{ *world }

func (a apiServer) Get(key cache.ObjectName) *store.Record { return a.find(key.Name).record }

func (a apiServer) Read(_ context.Context, key cache.ObjectName) (*store.Record, error) {
	return a.Get(key), nil
}

func (a apiServer) Write(_ context.Context, d *store.Document, next store.Version) (*store.Record, error) {
	r := a.find(d.Workflow.Name)
	require.Equal(a.t, r.record.ResourceVersion, d.Workflow.ResourceVersion)
	if !a.unchecked {
		require.NotEqual(a.t, compact(d.Workflow), compact(next.Workflow), "a write that changes nothing")
	}
	record, err := d.Save(next, func(object []byte) (string, int64, error) {
		r.object, r.version, r.generation = object, r.version+1, r.generation+1
		return strconv.FormatInt(r.version, 10), r.generation, nil
	})
	if err != nil {
		return nil, err
	}
	r.record, r.wf, a.moved = record, d.Workflow, true
	if r.writes, r.bytesWritten = r.writes+1, r.bytesWritten+len(r.object); !a.unchecked {
		r.wfJSON = compact(r.wf)
	}
	if client := a.beforeReply; client != nil {
		a.beforeReply = nil
		client()
	}
	return record, nil
}

func (a apiServer) Stop(_ context.Context, workflow *store.Record) error {
	a.find(workflow.Name).patch("spec: {shutdown: Stop}")
	a.moved = true
	return nil
}

func (apiServer) LoadNodes(context.Context, *store.Document) error { return nil }

func (a apiServer) TakeEarlierSpec(workflow *store.Record) *v1alpha1.WorkflowSpec {
	r := a.find(workflow.Name)
	earlier := r.beforeEdit
	r.beforeEdit = nil
	return earlier
}
