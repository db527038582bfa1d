package engine_test

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine"
	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/lockstatus"
)

const namespace = "ns"

// world stands in for the controller and the cluster, around the real engine and the real ledger.
type world struct {
	t        testing.TB
	restarts bool
	now      time.Time
	settings engine.Settings
	ledger   *semaphore.Ledger
	runs     []*run

	configMaps map[string]map[string]string
	templates  map[string]*v1alpha1.WorkflowSpec
	cache      map[string]engine.CacheSource
	// down makes every lookup fail for now.
	down bool
}

// run is one workflow with what belongs to it.
type run struct {
	*world

	wf       *v1alpha1.Workflow
	memory   engine.Memory
	plan     engine.Plan
	pods     map[string]engine.Pod
	reports  map[string]*v1alpha1.WorkflowTaskResult
	refusals map[string]engine.Refusal
	started  map[string]startedPod
	// order has the IDs of the nodes as they appeared.
	order   []string
	metrics []engine.MetricSample
	writes  int
}

func newWorld(t testing.TB, restarts bool) *world {
	w := &world{
		t: t, restarts: restarts, now: time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC), ledger: semaphore.New(),
		configMaps: map[string]map[string]string{}, templates: map[string]*v1alpha1.WorkflowSpec{}, cache: map[string]engine.CacheSource{},
	}
	w.ledger.Open()
	return w
}

// do carries out a command, and lets the workflows come to rest. Commands act on the named workflow, or node.
func (w *world) do(words []string, input string) (output string, shows bool) {
	w.t.Helper()
	args := words[1:]
	switch words[0] {
	case "show":
		return w.show(args), true
	case "submit":
		w.submit(args[0], input)
	case "edit":
		w.decode(input, w.find(args[0]).detach())
	case "template":
		w.templates[args[0]] = new(v1alpha1.WorkflowSpec)
		w.decode(input, w.templates[args[0]])
	case "configmap":
		w.configMaps[args[0]] = pairs(args[1:])
		w.publish(semaphore.ConfigMap{Namespace: namespace, Name: args[0]})
	case "delete":
		delete(w.configMaps, args[0])
		delete(w.templates, args[0])
	case "settings":
		w.settings = engine.Settings{}
		w.decode(input, &w.settings)
	case "parallelism":
		limit, _ := strconv.Atoi(args[0])
		w.ledger.SetParallelism(limit, 0)
	case "sources":
		w.down = args[0] == "down"
	case "wait":
		duration, err := time.ParseDuration(args[0])
		require.NoError(w.t, err)
		w.pass(duration)
	case "drain":
		w.drain()
	case "resume", "retry", "pod", "end", "lose", "refuse":
		r, id := w.findNode(args[0])
		r.change(words[0], id, pairs(args[1:]), input)
	default:
		w.t.Fatalf("unknown command %q", words[0])
	}
	if words[0] != "wait" {
		w.settle()
	}
	return "", false
}

func pairs(words []string) map[string]string {
	entries := map[string]string{}
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		entries[key] = value
	}
	return entries
}

func (w *world) decode(text string, into any) {
	w.t.Helper()
	require.NoError(w.t, yaml.UnmarshalStrict([]byte(text), into))
}

func (w *world) submit(name, text string) *run {
	wf := &v1alpha1.Workflow{}
	w.decode(text, wf)
	wf.Name, wf.Namespace, wf.UID, wf.CreationTimestamp = name, namespace, types.UID(name), metav1.NewTime(w.now)
	r := &run{
		world: w, wf: wf, pods: map[string]engine.Pod{}, reports: map[string]*v1alpha1.WorkflowTaskResult{},
		refusals: map[string]engine.Refusal{}, started: map[string]startedPod{}, order: slices.Sorted(maps.Keys(wf.Status.Nodes)),
	}
	w.runs = append(w.runs, r)
	return r
}

func (w *world) find(name string) *run {
	i := slices.IndexFunc(w.runs, func(r *run) bool { return r.wf.Name == name })
	require.GreaterOrEqual(w.t, i, 0, "no workflow %q", name)
	return w.runs[i]
}

func (w *world) findNode(name string) (*run, string) {
	r := w.find(strings.FieldsFunc(name, func(c rune) bool { return strings.ContainsRune(".[(", c) })[0])
	return r, v1alpha1.NodeID(r.wf.Name, name)
}

// detach returns the workflow after a trip through the API server, free to be edited.
func (r *run) detach() *v1alpha1.Workflow {
	text := r.json()
	r.wf = new(v1alpha1.Workflow)
	require.NoError(r.t, json.Unmarshal([]byte(text), r.wf))
	return r.wf
}

func (r *run) json() string {
	text, err := json.Marshal(r.wf)
	require.NoError(r.t, err)
	return string(text)
}

// pass lets time go by. Only a workflow that asked to be woken is.
func (w *world) pass(duration time.Duration) {
	for end := w.now.Add(duration); w.now.Before(end); {
		w.now = w.now.Add(time.Second)
		if slices.ContainsFunc(w.runs, func(r *run) bool { return !r.plan.WakeAt.IsZero() && !r.plan.WakeAt.After(w.now) }) {
			w.settle()
		}
	}
}

func (w *world) settle() {
	for range 1000 {
		moved := false
		for _, r := range w.runs {
			moved = r.reconcile() || moved
		}
		if !moved {
			return
		}
	}
	w.t.Fatal("the workflows do not come to rest")
}

// reconcile is the controller's pass. It reports whether anything happened.
func (r *run) reconcile() bool {
	if r.restarts {
		r.detach()
		r.memory = engine.Memory{}
	}
	before, uid := r.json(), string(r.wf.UID)
	r.plan = r.decide()
	require.Equal(r.t, before, r.json(), "the engine changed its snapshot")
	held, waiting := r.ledger.Requests(uid)
	next, _ := lockstatus.Write(r.plan.Workflow, held, waiting)
	wrote := next != r.wf
	if r.wf = next; wrote {
		r.writes++
		require.NotEqual(r.t, before, r.json(), "a write that changes nothing")
	}
	woken := len(r.ledger.Settle(uid, true).Wake) > 0
	if !r.wf.Status.Phase.Completed() {
		require.Equal(r.t, r.Admitted(), lockstatus.Read(r.wf).Admitted, "the place that a restart would give %s", uid)
	}
	return r.act() || wrote || woken || r.plan.WakeAt.Equal(r.now)
}

func (r *run) snapshot() engine.Snapshot {
	return engine.Snapshot{
		Workflow: r.wf, Now: r.now, Settings: r.settings, Pods: r.pods, Refusals: r.refusals, Locks: r, Sources: r, Memory: &r.memory,
	}
}

func (r *run) decide() engine.Plan {
	for range 20 {
		plan := engine.Advance(r.snapshot())
		changed, effects := r.ledger.Propose(lockstatus.Identity(plan.Workflow), plan.Demand)
		for _, configMap := range effects.Watch {
			r.publish(configMap)
		}
		if !changed && len(effects.Watch) == 0 {
			return plan
		}
	}
	r.t.Fatal("engine and ledger do not agree")
	return engine.Plan{}
}

func (w *world) publish(configMap semaphore.ConfigMap) {
	limits := semaphore.MissingLimits()
	if data, found := w.configMaps[configMap.Name]; found {
		limits = semaphore.ReadLimits(data, nil)
	}
	w.ledger.SetLimits(configMap, limits)
}

// act carries out a stored plan, and reports whether that changed anything.
func (r *run) act() bool {
	for _, node := range r.plan.Changed {
		if !slices.Contains(r.order, node.ID) {
			r.order = append(r.order, node.ID)
		}
	}
	for _, save := range r.plan.Save {
		r.cache[save.Cache+"/"+save.Key] = engine.CacheSource{Found: true, Outputs: save.Outputs, Created: r.now}
	}
	for _, sample := range r.plan.Metrics {
		if sample.RunningSince.IsZero() {
			r.metrics = append(r.metrics, sample)
		}
	}
	maps.DeleteFunc(r.pods, func(id string, pod engine.Pod) bool {
		return pod.Stopped() && r.wf.Status.Nodes[id].Phase.Finished() || slices.Contains(r.plan.Restart, id)
	})
	acted := len(r.plan.Restart) > 0
	for _, replacement := range r.plan.Replace {
		stop, effects := r.ledger.Replace(string(r.wf.UID), replacement.Node, replacement.Holders)
		acted = acted || len(effects.Wake) > 0
		for _, holder := range stop {
			if other := r.find(holder.Name); other.wf.Spec.Shutdown == "" {
				other.detach().Spec.Shutdown, acted = v1alpha1.ShutdownStop, true
			}
		}
	}
	for _, start := range r.plan.Start {
		if _, refused := r.refusals[start.NodeID]; !refused {
			r.start(start)
			acted = true
		}
	}
	return acted
}

func (r *run) Admitted() bool { return r.ledger.Admitted(string(r.wf.UID)) }

func (r *run) Standing(node string) engine.Standing {
	return r.ledger.Standing(string(r.wf.UID), node)
}

func (w *world) outage() error {
	if w.down {
		return errors.New("the API server is away")
	}
	return nil
}

func (w *world) Template(name string, _ bool) (engine.TemplateSource, error) {
	return engine.TemplateSource{Spec: w.templates[name], Problem: "no template " + name}, w.outage()
}

func (w *world) Parameter(configMap, key string) (engine.ParameterSource, error) {
	value, found := w.configMaps[configMap][key]
	return engine.ParameterSource{Found: found, Value: value, Problem: "no " + key + " in " + configMap}, w.outage()
}

func (w *world) Cached(cache, key string) (engine.CacheSource, error) {
	return w.cache[cache+"/"+key], w.outage()
}

func (r *run) Result(id string) (*v1alpha1.WorkflowTaskResult, error) {
	return r.reports[id], r.outage()
}
