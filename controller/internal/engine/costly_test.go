package engine_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/internal/limits"
)

var seeds = flag.Uint64("seeds", 10, "how many costly workflows to generate")

const (
	lightWork, heavyWork = 1 << 18, 2 << 20
	// slowTrue takes more than a light pass may, and at most slowWork.
	slowTrue, slowWork = "len(filter(1..4000, # < 0)) == 0", 2 << 20
	neighbour          = "spec: {entrypoint: leaf, synchronization: {mutexes: [{name: m}]}, templates: [{name: leaf, suspend: {duration: '0'}}]}"
)

// costlyWorkflow nests a few templates, and puts cost wherever the language takes an expression.
func costlyWorkflow(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	rarely := func(text string) string { return pick(text, "", "", "") }
	value := func() string {
		return pick(`"x"`, `"{{=repeat('x', 300000)}}"`, `"{{=repeat('<', 100000)}}"`, `"{{=`+slowTrue+`}}"`)
	}
	depth := 1 + random.IntN(3)
	text := "spec:\n  entrypoint: t0\n  synchronization: {mutexes: [{name: m}]}\n" + rarely("  onExit: leaf\n") +
		rarely(`  workflowMetadata: {labelsFrom: {l: {expression: "string(`+slowTrue+`)"}}}`+"\n") + "  templates:\n"
	for level := range depth {
		step := func(name string) string {
			callee := pick(fmt.Sprint("t", level+1), fmt.Sprint("t", level+1), fmt.Sprint("t", level+1), "t0")
			return "{name: " + name + ", template: " + strings.Replace(callee, fmt.Sprint("t", depth), "leaf", 1) +
				pick("", ", withSequence: {count: 20}", ", withSequence: {count: 20000}", `, withParam: "{{=toJson(1..3000)}}"`) +
				rarely(`, when: "{{=`+pick("", "!")+`(`+slowTrue+`)}}"`) + rarely(", arguments: {parameters: [{name: p, value: "+value()+"}]}") +
				rarely(`, hooks: {h: {template: leaf, expression: "!(`+slowTrue+`)"}}`) + rarely(", onExit: leaf") + "}"
		}
		text += fmt.Sprintf("  - name: t%d\n    inputs: {parameters: [{name: p, default: %s}]}\n", level, value()) +
			rarely(`    outputs: {parameters: [{name: o, valueFrom: {expression: "repeat('x', 400000)"}}]}`+"\n") +
			rarely(`    retryStrategy: {retryPolicy: Always, expression: "`+slowTrue+`"}`+"\n") + rarely("    parallelism: 2\n") +
			pick("    steps: [["+step("a")+"], ["+step("b")+"]]\n", "    steps: [["+step("a")+", "+step("b")+"]]\n",
				"    dag: {target: a a b b, tasks: ["+step("a")+", "+step("b, depends: a")+"]}\n")
	}
	return text + "  - name: leaf\n    inputs: {parameters: [{name: p, default: " + value() + "}]}\n" +
		rarely("    synchronization: {mutexes: [{name: inner}]}\n") +
		rarely(`    metrics: {prometheus: [{name: g, help: h, when: "{{=`+slowTrue+`}}", gauge: {realtime: true, value: "{{duration}}"}}]}`+"\n") +
		pick("    suspend: {duration: '0'}\n", "    suspend: {}\n", "    parallelism: 3\n    steps: [[{name: s, template: pod}]]\n") +
		"  - {name: pod, container: {image: x, command: [x]}}"
}

// damage edits some nodes as no controller would.
func damage(random *rand.Rand, wf *v1alpha1.Workflow) {
	ids := slices.Sorted(maps.Keys(wf.Status.Nodes))
	anyID := func() string { return ids[random.IntN(len(ids))] }
	for range min(len(ids), 3) {
		id := anyID()
		node := wf.Status.Nodes[id]
		if node == nil {
			continue
		}
		switch random.IntN(8) {
		case 0:
			node.Children = append(node.Children, anyID(), "missing")
		case 1:
			node.OutboundNodes = append(node.OutboundNodes, anyID(), anyID())
		case 2:
			node.BoundaryID = anyID()
		case 3:
			types := []v1alpha1.NodeType{"", v1alpha1.NodeTypePod, v1alpha1.NodeTypeRetry, v1alpha1.NodeTypeTaskGroup, v1alpha1.NodeTypeDAG}
			node.Type = types[random.IntN(len(types))]
		case 4:
			node.Phase = []v1alpha1.NodePhase{"Gone", v1alpha1.NodeSucceeded, v1alpha1.NodePending}[random.IntN(3)]
		case 5:
			node.ID, node.Name = anyID(), pickName(random, wf, anyID())
		case 6:
			node.Children, node.Inputs, node.Outputs = nil, nil, nil
		default:
			delete(wf.Status.Nodes, id)
		}
	}
}

func pickName(random *rand.Rand, wf *v1alpha1.Workflow, id string) string {
	if node := wf.Status.Nodes[id]; node != nil && random.IntN(2) == 0 {
		return node.Name
	}
	return ""
}

// boundedPass makes a pass, and checks the work that it counted against what it may do. The bytes that it allocated
// would show work that it did not count.
func (r *run) boundedPass(light bool) (yielded bool) {
	r.light, r.workLimit, r.plan = light, heavyWork, pass.Plan{}
	// The evaluation under way is finished, and the workflow's own are made again in each pass.
	mayDo := heavyWork + 6*slowWork
	if light {
		r.workLimit, mayDo = lightWork, 4*lightWork
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	size := r.record.Size()
	result := r.reconcile()
	runtime.ReadMemStats(&after)

	nodes := len(r.wf.Status.Nodes)
	require.LessOrEqual(r.t, r.plan.Work, mayDo+8*pass.VisitWork*nodes, "light: %v", light)
	require.LessOrEqual(r.t, r.plan.NodeBytes, limits.NodeBytes+limits.NodeBytes/32)
	require.LessOrEqual(r.t, int(after.TotalAlloc-before.TotalAlloc), 40*mayDo+20*size, "light: %v", light)
	require.NotContains(r.t, r.wf.Status.Message, "internal error")
	return result.Yielded
}

// turn is what the workers give a workflow for one event.
func (r *run) turn() {
	if r.record.Active() && r.boundedPass(true) {
		r.boundedPass(false)
	}
}

// terminate checks that a workflow ends in a few passes, whatever it is, and that its mutex goes to a waiter.
func (r *run) terminate() {
	if r.record.Active() {
		r.patch("spec: {shutdown: Terminate}")
	}
	waiter := r.submit("waiter", neighbour)
	for range 2 {
		r.turn()
		for id := range r.pods {
			r.end(id, nil)
		}
	}
	r.reconcile()
	require.False(r.t, r.record.Active(), "%.3000s", r.show([]string{"w"}))
	waiter.reconcile()
	waiter.reconcile()
	require.Equal(r.t, v1alpha1.WorkflowSucceeded, waiter.wf.Status.Phase)
}

// The test is not parallel, since it counts the process's allocations.
func TestCostlyAndDamagedWorkflowsStayWithinBounds(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			w, text := newWorld(t, false), costlyWorkflow(random)
			t.Log(text)
			w.unchecked = true
			r := w.submit("w", text)
			for range 3 {
				r.turn()
			}
			require.NotContains(t, r.wf.Status.Message, "invalid spec")
			if r.record.Active() && random.IntN(2) == 0 {
				r.edit(func(wf *v1alpha1.Workflow) { damage(random, wf) })
				w.startController()
				r.turn()
			}
			r.terminate()
		})
	}
}

func TestALightPassLeavesACostlyEvaluationToAHeavyOne(t *testing.T) {
	w := newWorld(t, false)
	w.unchecked = true
	r := w.submit("w", `spec:
  entrypoint: main
  templates:
  - {name: main, steps: [[{name: s, template: stay, when: "{{=`+slowTrue+`}}"}]]}
  - {name: stay, suspend: {}}`)
	require.True(t, r.boundedPass(true))
	assert.Zero(t, r.writes)
	require.False(t, r.boundedPass(false))
	assert.Equal(t, v1alpha1.NodeRunning, r.wf.Status.Nodes[v1alpha1.NodeID("w", "w[0].s")].Phase)
}

const everyKindOfNode = `spec:
  entrypoint: main
  onExit: pod
  synchronization: {mutexes: [{name: m}]}
  templates:
  - name: main
    dag:
      tasks:
      - {name: a, template: inner, withItems: [1, 2]}
      - {name: b, template: again, onExit: pod}
      - {name: c, template: pod, depends: a && b, arguments: {parameters: [{name: p, value: "{{tasks.a.outputs.parameters.o}}"}]}}
  - {name: inner, outputs: {parameters: [{name: o, value: x}]}, steps: [[{name: s, template: now}], [{name: t, template: locked}]]}
  - {name: again, retryStrategy: {limit: 2}, container: {image: x, command: [x]}}
  - {name: now, suspend: {duration: "0"}}
  - {name: locked, suspend: {}, synchronization: {mutexes: [{name: inner}]}}
  - {name: pod, container: {image: x, command: [x]}}`

// FuzzStoredStatus gives a new controller a workflow whose status may hold anything.
func FuzzStoredStatus(f *testing.F) {
	sample := newWorld(f, false).submit("w", everyKindOfNode)
	sample.settle()
	f.Add(compact(sample.wf.Status))
	for seed := range uint64(60) {
		wf := sample.wf.DeepCopy()
		damage(rand.New(rand.NewPCG(seed, 0)), wf)
		f.Add(compact(wf.Status))
	}
	f.Add(`{"phase":"Running","compressedNodes":"H4sIAAAA","nodes":{"w":null},"synchronization":{"mutex":{"holding":[{}]}}}`)
	f.Fuzz(func(t *testing.T, status string) {
		var fields map[string]json.RawMessage
		if json.Unmarshal([]byte(status), &fields) != nil {
			t.Skip("the API server takes only an object")
		}
		w := newWorld(t, false)
		w.unchecked = true
		r := w.submit("w", everyKindOfNode)
		r.put(fmt.Appendf(nil, `{"kind":"Workflow","metadata":%s,"spec":%s,"status":%s}`, compact(r.wf.ObjectMeta), compact(r.wf.Spec), compact(fields)))
		w.startController()
		r.turn()
		r.terminate()
	})
}

// BenchmarkTerminateUnread is the one pass that ends a workflow of 20,000 running steps, from its stored text.
func BenchmarkTerminateUnread(b *testing.B) {
	w := newWorld(b, false)
	w.unchecked = true
	r := w.submit("w", `spec:
  entrypoint: main
  templates:
  - {name: main, steps: [[{name: s, template: stay, withSequence: {count: 20000}}]]}
  - {name: stay, suspend: {}}`)
	r.reconcile()
	r.patch("spec: {shutdown: Terminate}")
	patched := r.storedWorkflow
	w.workLimit = 16 << 20
	for b.Loop() {
		r.storedWorkflow = patched
		r.reconcile()
		require.Equal(b, v1alpha1.WorkflowFailed, r.wf.Status.Phase)
	}
}
