package engine_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
)

const shapeTemplates = `
  - {name: pod, container: {image: x, command: [x]}}
  - {name: locked, container: {image: x, command: [x]}, ` + takesPool + `}
  - {name: again, retryStrategy: {limit: 2}, container: {image: x, command: [x]}, ` + takesPool + `}
  - {name: two, steps: [[{name: a, template: pod}], [{name: b, template: pod}]], ` + takesPool + `}
  - {name: inner, steps: [[{name: a, template: locked}]]}
  - {name: hundred, steps: [[{name: a, template: locked, withSequence: {count: 100}}]]}
  - {name: impatient, annotations: {sluice.dev/lock-timeout: 24h}, container: {image: x, command: [x]}, ` + takesPool + `}
  - {name: timed, timeout: 24h, container: {image: x, command: [x]}, ` + takesPool + `}
  - {name: counted, metrics: {prometheus: [{name: runs, help: Runs, counter: {value: "1"}}]}, container: {image: x, command: [x]}, ` + takesPool + `}
  - {name: instant, suspend: {duration: "0"}, synchronization: {mutexes: [{name: m}]}}
  - name: out
    inputs: {parameters: [{name: v}]}
    outputs: {parameters: [{name: v, valueFrom: {supplied: {}, default: "{{inputs.parameters.v}}"}}]}
    suspend: {duration: "0"}`

func loopOver(template, fields string) func(int) string {
	return func(items int) string {
		return fmt.Sprintf("%ssteps: [[{name: s, template: %s, withSequence: {count: %d}}]]", fields, template, items)
	}
}

// loopWith gives the looped step further fields.
func loopWith(fields string) func(int) string { return loopOver("locked, "+fields, "") }

// written lists a task for each item, given its number.
func written(opening, closing string, task func(int) string) func(int) string {
	return func(items int) string {
		tasks := make([]string, items)
		for i := range tasks {
			tasks[i] = task(i)
		}
		return opening + strings.Join(tasks, ", ") + closing
	}
}

var shapes = []struct {
	name string
	size int
	main func(items int) string
}{
	{"semaphore", 1000, loopOver("locked", "")},
	{"parallelism", 1000, loopOver("pod", "parallelism: 50, ")},
	{"retries", 1000, loopOver("again", "")},
	{"locked-steps", 400, loopOver("two", "")},
	{"mutex-without-pods", 2000, loopOver("instant", "")},
	{"index-into-aggregate", 1000, func(items int) string {
		return fmt.Sprintf(`dag: {tasks: [{name: a, template: out, withSequence: {count: %[1]d}, arguments: {parameters: [{name: v, value: "{{item}}"}]}},
     {name: b, template: out, depends: a, withSequence: {count: %[1]d},
      arguments: {parameters: [{name: v, value: "{{=jsonpath(tasks.a.outputs.parameters.v, '$[' + item + ']')}}"}]}}]}`, items)
	}},
	{"lock-timeout", 500, loopOver("impatient", "")},
	{"timeout", 500, loopOver("timed", "")},
	{"lifecycle-hook", 500, loopWith(`hooks: {bad: {template: pod, expression: 'steps.s.status == "Failed"'}}`)},
	{"exit-hook", 500, loopWith("hooks: {exit: {template: pod}}")},
	{"when", 1000, loopWith(`when: "{{item}} % 2 == 0"`)},
	{"metrics", 1000, loopOver("counted", "")},
	{"semaphore-and-parallelism", 1000, loopOver("locked", "parallelism: 20, ")},
	{"fail-fast", 1000, loopOver("pod", "parallelism: 50, failFast: true, ")},
	{"unlimited", 1000, loopOver("pod", "")},
	{"looped-task", 1000, func(items int) string {
		return fmt.Sprintf("dag: {tasks: [{name: a, template: locked, withSequence: {count: %d}}, {name: b, template: pod, depends: a}]}", items)
	}},
	{"lock-within-items", 600, loopOver("inner", "")},
	{"loop-of-loops", 1000, func(items int) string { return loopOver("hundred", "")(items / 100) }},
	{"wide-group", 600, written("steps: [[", "]]", func(i int) string { return fmt.Sprintf("{name: t%d, template: locked}", i) })},
	{"dag-chain", 300, written("dag: {tasks: [{name: t0, template: pod}, ", "]}", func(i int) string {
		return fmt.Sprintf("{name: t%d, template: pod, depends: t%d}", i+1, i)
	})},
	{"wide-dag", 600, written("dag: {tasks: [", "]}", func(i int) string { return fmt.Sprintf("{name: t%d, template: locked}", i) })},
	{"chain", 300, written("steps: [", "]", func(i int) string { return fmt.Sprintf("[{name: t%d, template: pod}]", i) })},
}

// BenchmarkGrowth runs whole workflows at two sizes, with the real pass and encoding and no API server. Pods end four
// at a time, 250 in a second, and 50 slots limit them.
func BenchmarkGrowth(b *testing.B) {
	for _, shape := range shapes {
		for _, items := range []int{shape.size, 10 * shape.size} {
			b.Run(fmt.Sprintf("%s/%d", shape.name, items), func(b *testing.B) {
				var r *run
				before := cpuTime(b)
				for b.Loop() {
					r = runShape(b, shape.main(items))
				}
				b.ReportMetric(float64((cpuTime(b)-before).Milliseconds())/float64(b.N), "CPU-ms")
				b.ReportMetric(float64(r.writes), "writes")
				b.ReportMetric(float64(r.bytesWritten)/(1<<20), "MiB-written")
			})
		}
	}
}

// cpuTime includes the garbage collector's, and depends less on the machine's other work than the clock does.
func cpuTime(t testing.TB) time.Duration {
	var usage syscall.Rusage
	require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func runShape(t testing.TB, main string) *run {
	const tick, batch = 4 * time.Millisecond, 4
	w := newPoolWorld(t, true, 50)
	w.flushDelay, w.workLimit = 250*time.Millisecond, 16<<20
	w.startController()
	r := w.submit("w", "spec:\n  entrypoint: main\n  templates:\n  - {name: main, "+main+"}"+shapeTemplates)
	var gathersUntil time.Time
	for next := 0; r.record.Active(); {
		if !w.now.Before(gathersUntil) || r.due() {
			if result := r.reconcile(); !result.Yielded {
				gathersUntil = w.now.Add(result.Gather)
			}
		}
		w.now = w.now.Add(tick / batch)
		for end := min(next+batch, len(r.created)); next < end; next++ {
			r.end(r.created[next], nil)
			w.now = w.now.Add(tick)
		}
	}
	require.Equal(t, v1alpha1.WorkflowSucceeded, r.wf.Status.Phase, r.wf.Status.Message)
	return r
}
