package engine_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/reconcile"
	"sluice.dev/sluice/controller/semaphore"
)

const (
	poolSlots = 3
	takesPool = "synchronization: {semaphores: [{configMapKeyRef: {name: limits, key: k}}]}"
)

// loopOfAnything is a loop of items that run any mix of steps, with a lock or a parallelism somewhere. A pod's
// arguments say how it ends, and which holder it runs under.
func loopOfAnything(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	outer, inner, parallelism := takesPool, "", ""
	holder := "holder={{workflow.name}}-{{inputs.parameters.i}}"
	switch random.IntN(3) {
	case 0:
		outer, inner, holder = "", takesPool+", ", holder+"-{{inputs.parameters.step}}"
	case 1:
		outer, parallelism, holder = "", "  parallelism: 3\n", "unlocked"
	}
	exit, retries := pick("0", "0", "{{=asInt(inputs.parameters.i) == 7 ? 1 : 0}}"), ""
	if random.IntN(3) == 0 {
		exit, retries = "{{=asInt(retries) < asInt(inputs.parameters.i) % 3 ? 1 : 0}}", "retryStrategy: {limit: "+pick("1", "2")+"}, "
	}
	step := func(name, value string) string {
		return fmt.Sprintf(`{name: %s, template: %s%s, arguments: {parameters: [{name: i, value: "{{inputs.parameters.i}}"}, {name: step, value: %s}, {name: v, value: "%s"}]}`,
			name, pick("pod", "pod", "pod", "pause"), pick("", "", `, when: "{{inputs.parameters.i}} % 4 != 1"`), name, value)
	}
	made := func(group string) string { return "{{" + group + ".a.status}}" }
	item := pick(
		"steps: [["+step("a", "")+"}], ["+step("b", made("steps"))+"}, "+step("c", "")+"}]]",
		"dag: {tasks: ["+step("a", "")+"}, "+step("b", made("tasks"))+", depends: a}, "+step("c", "")+", depends: a}]}")
	callee := pick("item", "pod")
	if callee == "pod" && outer != "" {
		inner = takesPool + ", "
	}
	loop := `{name: s, template: ` + callee + `, withSequence: {count: 14}, arguments: {parameters: [{name: i, value: "{{item}}"}]}` +
		pick("", "", ", onExit: tidy") + "}"
	return "spec:\n  entrypoint: main\n" + parallelism + "  templates:\n" +
		pick("  - {name: main, steps: [["+loop+"], [{name: last, template: tidy}]]}\n",
			"  - {name: main, dag: {failFast: false, tasks: ["+loop+", {name: last, template: tidy, depends: s}]}}\n") +
		"  - name: item\n    inputs: {parameters: [{name: i}]}\n    " + outer + "\n    " + item + "\n" +
		"  - {name: pod, " + inner + retries + `inputs: {parameters: [{name: i}, {name: step, default: only}, {name: v, default: ""}]},
     container: {image: x, command: [x], args: ["exit=` + exit + `", "` + holder + `", "v={{inputs.parameters.v}}"]}}
  - {name: pause, inputs: {parameters: [{name: i}, {name: step}, {name: v}]}, suspend: {duration: "0"}}
  - {name: tidy, container: {image: x, command: [x]}}`
}

// running lists the pods of all workflows that have not ended.
func (w *world) running() (all []startedPod) {
	for _, r := range w.runs {
		for _, id := range slices.Sorted(maps.Keys(r.pods)) {
			if !r.pods[id].Stopped() {
				all = append(all, r.started[id])
			}
		}
	}
	return all
}

// tenure is from a holder's first pod to the end of its last, in moves.
type tenure struct{ from, until int }

// runWithMishaps ends pods in a random order until none is left. Mishap is called in between, and every pass is
// checked against the limits.
func (w *world) runWithMishaps(random *rand.Rand, mishap func()) {
	holders, move := map[string]tenure{}, 0
	for w.settle(); len(w.running()) > 0; move++ {
		unlocked := map[string]int{}
		for _, pod := range w.running() {
			if holder := pairs(pod.args())["holder"]; holder != "" {
				known, found := holders[holder]
				if !found {
					known.from = move
				}
				holders[holder] = tenure{known.from, move}
			} else if slices.Contains(pod.args(), "unlocked") {
				unlocked[pod.Workflow.Name]++
				require.LessOrEqual(w.t, unlocked[pod.Workflow.Name], 3, "parallelism")
			}
		}
		for range 1 + random.IntN(2) {
			if running := w.running(); len(running) > 0 {
				pod := running[random.IntN(len(running))]
				w.find(pod.Workflow.Name).end(pod.Node.ID, nil)
			}
		}
		mishap()
		w.settle()
		w.checkNoSlotIdles()
	}
	for at := range move {
		inUse := maps.Clone(holders)
		maps.DeleteFunc(inUse, func(_ string, t tenure) bool { return at < t.from || at > t.until })
		require.LessOrEqual(w.t, len(inUse), poolSlots, "holders at move %d: %v", at, inUse)
	}
}

// checkNoSlotIdles relies on a step that is outside the window being counted behind one in the queue.
func (w *world) checkNoSlotIdles() {
	w.keeper.Change(func(ledger *semaphore.Ledger) semaphore.Effects {
		for _, usage := range ledger.Usage() {
			require.True(w.t, usage.Held >= usage.Limit || usage.Waiting+usage.Behind == 0, "%+v", usage)
		}
		return semaphore.Effects{}
	})
}

// graph is what must not depend on when a workflow was stored.
func (r *run) graph() string {
	lines := []string{fmt.Sprint(r.wf.Status.Phase, r.wf.Status.Progress)}
	for id, node := range r.wf.Status.Nodes {
		pod := r.started[id]
		line := fmt.Sprint(node.Name, node.Type, node.Phase, node.Progress, node.BoundaryID, pod.times, compact(node.Inputs), compact(node.Outputs),
			slices.Sorted(slices.Values(node.Children)), slices.Sorted(slices.Values(node.OutboundNodes)))
		if pod.times > 0 {
			line += fmt.Sprint(pod.args())
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func newPoolWorld(t testing.TB, drafts bool, slots int) *world {
	w := newWorld(t, false)
	w.drafts, w.flushDelay, w.unchecked = drafts, time.Hour, true
	if drafts {
		w.settings.Window = pass.Window{From: 500, Size: 64}
	}
	w.startController()
	w.do([]string{"configmap", "limits", fmt.Sprint("k=", slots)}, "")
	return w
}

func TestDraftsSurviveRestartsAndClients(t *testing.T) {
	t.Parallel()
	journaled := 0
	for seed := range 6 * *seeds {
		random := rand.New(rand.NewPCG(seed, 1))
		text, stops := loopOfAnything(random), seed%3 == 2
		plain, w := newPoolWorld(t, false, poolSlots), newPoolWorld(t, true, poolSlots)
		want, r := plain.submit("w", text), w.submit("w", text)
		plain.runWithMishaps(random, func() {})
		require.NotContains(t, want.wf.Status.Message, "invalid spec", text)

		w.settings.Window = pass.Window{Size: random.IntN(3)}
		w.workLimit = []int{0, 20_000, 6000}[random.IntN(3)]
		w.runWithMishaps(random, func() {
			switch roll := random.IntN(40); {
			case roll < 4:
				w.startController()
			case roll < 6 && r.record.Active():
				r.patch(fmt.Sprintf("metadata: {labels: {edit: e%d}}", r.version))
			case roll < 8 && len(w.runs) == 1:
				// It takes any slot that a replay lets go of too early.
				rival := w.submit("rival", strings.Replace(text, "spec:\n", "spec:\n  priority: 1\n", 1))
				w.startController()
				rival.reconcile()
			case roll < 9 && stops && r.record.Active():
				r.patch("spec: {shutdown: Stop}")
				w.startController()
			}
		})
		require.False(t, r.record.Active(), "seed %d\n%s", seed, text)
		for id, pod := range r.started {
			require.Equal(t, 1, pod.times, "seed %d: the pods of %s", seed, pod.Node.Name)
			require.NotNil(t, r.wf.Status.Nodes[id], "seed %d: the node of %s", seed, pod.Node.Name)
		}
		if r.wf.Spec.Shutdown == "" {
			require.Equal(t, want.graph(), r.graph(), "seed %d\n%s", seed, text)
		}
		journaled += r.journaled
	}
	require.Greater(t, journaled, int(*seeds), "pods that ran ahead of the status")
}

func TestAHandOverWithinALargeLoopIsNoWrite(t *testing.T) {
	t.Parallel()
	const steps = 1000
	w := newPoolWorld(t, true, 10)
	r := w.submit("w", fanOut(steps, "semaphores: [{configMapKeyRef: {name: limits, key: k}}]"))
	w.settle()
	require.Equal(t, v1alpha1.Progress("0/1000"), r.wf.Status.Progress)
	require.Less(t, len(r.wf.Status.Nodes), 200)
	w.startController()
	w.keeper.Change(func(ledger *semaphore.Ledger) semaphore.Effects {
		usage := ledger.Usage()[0]
		require.Equal(t, steps-10, usage.Waiting+usage.Behind, "the queue's length, as the status gives it")
		return semaphore.Effects{}
	})
	w.settle()

	for next := range steps / 2 {
		require.Len(t, w.running(), 10)
		r.end(v1alpha1.NodeID("w", fmt.Sprintf("w[0].s(%d:%d)", next, next)), nil)
		w.settle()
	}
	require.LessOrEqual(t, r.writes, 4, "one for each doubling of the nodes")
	require.NoError(t, w.reconciler.Flush(t.Context(), reconcile.Budget{}))
	require.Equal(t, v1alpha1.Progress("500/1000"), r.wf.Status.Progress)
	require.Len(t, r.pods, 10, "the finished pods are released")
}

func TestALoopWhoseWaitIsTimedQueuesAllItsItems(t *testing.T) {
	t.Parallel()
	const mutex = "synchronization: {mutexes: [{name: m}]}"
	for _, fields := range []string{"annotations: {sluice.dev/lock-timeout: 1h}", "timeout: 1h"} {
		w := newPoolWorld(t, true, 1)
		r := w.submit("w", `spec:
  entrypoint: main
  templates:
  - {name: main, steps: [[{name: s, template: step, withSequence: {count: 600}}]]}
  - {name: step, container: {image: x, command: [x]}, `+mutex+", "+fields+"}")
		w.settle()
		require.Len(t, r.wf.Status.Nodes, 602, "%s: %s", fields, r.wf.Status.Message)
	}
}

func TestEachItemThatPassesThroughAWindowGetsItsHook(t *testing.T) {
	t.Parallel()
	const items = 600
	w := newPoolWorld(t, true, 50)
	hooked := loopWith(`hooks: {begun: {template: pod, expression: 'steps.s.status == "Running"'}}`)
	r := w.submit("w", "spec:\n  entrypoint: main\n  templates:\n  - {name: main, "+hooked(items)+"}"+shapeTemplates)
	w.settle()
	require.Less(t, len(r.wf.Status.Nodes), items/2)
	for running := w.running(); len(running) > 0; running = w.running() {
		for _, pod := range running {
			r.end(pod.Node.ID, nil)
		}
		w.settle()
	}
	require.Equal(t, v1alpha1.WorkflowSucceeded, r.wf.Status.Phase)
	require.Len(t, r.started, 2*items)
}

func TestPodsAreGatheredOnlyWhereNothingWaitsForTheirEnd(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		main, spec string
		gather     time.Duration
	}{
		"wide":                  {main: loopOver("pod", "")(600), gather: 60 * time.Millisecond},
		"within parallelism":    {main: loopOver("pod", "parallelism: 700, ")(600), gather: 60 * time.Millisecond},
		"narrow":                {main: loopOver("pod", "")(400)},
		"beyond parallelism":    {main: loopOver("pod", "parallelism: 550, ")(600)},
		"beyond the workflow's": {main: loopOver("pod", "")(600), spec: "parallelism: 550"},
		"under locks":           {main: loopOver("locked", "")(600)},
		"under its own lock":    {main: loopOver("pod", "")(600), spec: takesPool},
	} {
		w := newPoolWorld(t, true, 1000)
		r := w.submit("w", "spec:\n  entrypoint: main\n  "+test.spec+"\n  templates:\n  - {name: main, "+test.main+"}"+shapeTemplates)
		w.settle()
		require.GreaterOrEqual(t, len(w.running()), 400, name)
		require.Equal(t, test.gather, r.reconcile().Gather, name)
		r.patch("spec: {shutdown: Stop}")
		require.Zero(t, r.reconcile().Gather, "%s, stopped", name)
	}
}

func TestAWindowHoldsUpNoStepThatCouldRun(t *testing.T) {
	t.Parallel()
	const templates = `
  - {name: own, inputs: {parameters: [{name: m}]}, container: {image: x, command: [x]}, synchronization: {mutexes: [{name: "{{inputs.parameters.m}}"}]}}
  - {name: around, steps: [[{name: s, template: locked}]], ` + takesPool + `}
  - {name: some, parallelism: 1, steps: [[{name: s, template: locked, withSequence: {count: 600}}]]}`
	for name, test := range map[string]struct {
		main          string
		slots, starts int
	}{
		"a late item has another lock": {`steps: [[{name: s, template: own, withSequence: {count: 600},
     arguments: {parameters: [{name: m, value: "m{{=asInt(item) > 590}}"}]}}]]`, 0, 2},
		"the queue's lock is wanted within a holder": {"steps: [[{name: a, template: locked, withSequence: {count: 3}}, {name: s, template: around}, " +
			"{name: b, template: locked, withSequence: {count: 600}}]]", 6, 5},
		"the queued steps lack room":     {"steps: [[{name: a, template: some}, {name: b, template: locked, withSequence: {count: 600}}]]", 5, 5},
		"more slots than a window holds": {"steps: [[{name: s, template: inner, withSequence: {count: 600}}]]", 400, 400},
	} {
		w := newPoolWorld(t, true, test.slots)
		r := w.submit("w", "spec:\n  entrypoint: main\n  templates:\n  - {name: main, "+test.main+"}"+templates+shapeTemplates)
		w.settle()
		require.Equal(t, test.starts, len(w.running()), "%s: %s", name, r.wf.Status.Message)
	}
}

func TestARaisedLimitServesAllOfALargeLoopBeforeALaterWorkflow(t *testing.T) {
	t.Parallel()
	for _, workLimit := range []int{0, 1 << 20} {
		w := newPoolWorld(t, true, 1)
		w.workLimit = workLimit
		const takes = "semaphores: [{configMapKeyRef: {name: limits, key: k}}]"
		first, later := w.submit("w", fanOut(700, takes)), w.submit("later", fanOut(10, takes))
		w.settle()
		w.do([]string{"configmap", "limits", "k=703"}, "")
		require.Equal(t, []int{700, 3}, []int{len(first.started), len(later.started)}, "with a work limit of %d", workLimit)
	}
}
