package validate

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/limits"
	"sluice.dev/sluice/internal/merge"
)

func parse[T any](t testing.TB, text string) *T {
	t.Helper()
	value := new(T)
	require.NoError(t, Decode(toJSON(t, text), value))
	return value
}

var errLater = errors.New("not known yet")

// library serves the templates "lib" and "flawed", does not know of "later" yet, and lacks any other.
func library(t testing.TB) Resolver {
	lib := parse[v1alpha1.WorkflowSpec](t, `
entrypoint: greet
arguments: {parameters: [{name: who}]}
templates:
- {name: greet, inputs: {parameters: [{name: who}]}, container: {image: i}}`)
	flawed := parse[v1alpha1.WorkflowSpec](t, `
entrypoint: greet
templates:
- {name: greet, container: {image: i}}
- {name: calls-fetch, steps: [[{name: a, template: fetch}]]}
- {name: fetch, http: {url: u}}`)
	return ResolverFunc(func(name string, _ bool) (*v1alpha1.WorkflowSpec, string, error) {
		switch name {
		case "lib":
			return lib, "", nil
		case "flawed":
			return flawed, "", nil
		case "later":
			return nil, "", errLater
		}
		return nil, "", nil
	})
}

// helpers are templates that every case may call.
const helpers = `
- {name: pod, container: {image: i}}
- {name: takes, inputs: {parameters: [{name: text}, {name: spare, default: ""}]}, container: {image: i}}
- {name: gives, script: {image: i}, outputs: {parameters: [{name: out, valueFrom: {path: /o}, globalName: shared}]}}
- {name: pause, suspend: {}}
- {name: packs, container: {image: i}, outputs: {artifacts: [{name: file, path: /f, globalName: kept}]}}
- {name: unpacks, container: {image: i}, inputs: {artifacts: [{name: file, path: /f}, {name: spare, path: /s, optional: true}]}}`

type specCase struct {
	Name string                `json:"name"`
	Spec v1alpha1.WorkflowSpec `json:"spec"`
	// Main is the entrypoint. It is put first, and the helpers after it.
	Main *v1alpha1.Template `json:"main"`
	Want string             `json:"want"`
}

func specCases(t testing.TB, file string) []specCase {
	text, err := os.ReadFile("testdata/" + file)
	require.NoError(t, err)
	cases := *parse[[]specCase](t, string(text))
	for i, c := range cases {
		if c.Main != nil {
			c.Main.Name, cases[i].Spec.Entrypoint = "main", "main"
			cases[i].Spec.Templates = append([]v1alpha1.Template{*c.Main}, *parse[[]v1alpha1.Template](t, helpers)...)
		}
	}
	return cases
}

func TestAccepted(t *testing.T) {
	for _, c := range specCases(t, "accepted.yaml") {
		t.Run(c.Name, func(t *testing.T) {
			wf := &v1alpha1.Workflow{Spec: c.Spec}
			before := wf.DeepCopy()
			require.NoError(t, Workflow(wf, library(t)))
			review := &recorder{Resolver: library(t)}
			require.NoError(t, Workflow(wf, review))
			require.Empty(t, review.warnings)
			require.Equal(t, before, wf)
		})
	}
}

type recorder struct {
	Resolver
	warnings Problems
}

func (r *recorder) Warn(problem Problem) { r.warnings = append(r.warnings, problem) }

func TestWarned(t *testing.T) {
	for _, c := range specCases(t, "warned.yaml") {
		t.Run(c.Name, func(t *testing.T) {
			require.NoError(t, Workflow(&v1alpha1.Workflow{Spec: c.Spec}, library(t)))
			review := &recorder{Resolver: library(t)}
			require.NoError(t, Workflow(&v1alpha1.Workflow{Spec: c.Spec}, review))
			require.Len(t, review.warnings, 1)
			require.NotEmpty(t, c.Want)
			require.Contains(t, strings.ReplaceAll(review.warnings.Error(), "spec.templates[0]", "main"), c.Want)
		})
	}
}

func TestLibraryIsWarnedOfNearMissesOnly(t *testing.T) {
	review := &recorder{}
	require.NoError(t, WorkflowTemplate(&metav1.ObjectMeta{}, parse[v1alpha1.WorkflowSpec](t, `
arguments: {parameters: [{name: region}, {name: db}]}
volumes: [{name: data}]
templates:
- name: a
  container:
    image: "{{workflow.parameters.regoin}}{{workflow.parameters.env}}{{workflow.labels.team}}{{workflow.outputs.parameters.x}}"
    volumeMounts: [{name: dta, mountPath: /a}, {name: theirs, mountPath: /b}]`), nil, review))
	require.Len(t, review.warnings, 2)
	assert.Equal(t, "did you mean {{workflow.parameters.region}}?", review.warnings[0].Suggestion)
	assert.Equal(t, `did you mean "data"?`, review.warnings[1].Suggestion)
}

func TestCronWorkflowIsWarned(t *testing.T) {
	const run = `workflowSpec: {workflowTemplateRef: {name: lib}, arguments: {parameters: [{name: who, value: me}%s]}}`
	for _, c := range []struct{ spec, argument, want string }{
		{spec: `schedule: "0 3 29 2 *", when: "{{= cronworkflow.lastScheduledTime == nil || cronworkflow.labels.a == 'b' }}"`},
		{spec: `schedule: "0 3 30 2 *"`, want: "never fires"},
		{spec: `schedules: ["@daily", "CRON_TZ=Asia/Tokyo 0 0 31 4,6 *"]`, want: "schedules[1]: "},
		{spec: `schedule: "@every 5ms"`, want: "fires every second"},
		{spec: `schedule: "@daily", stopStrategy: {expression: cronworkflow.faild > 1}`, want: `did you mean "cronworkflow.failed"?`},
		{spec: `schedule: "@daily"`, argument: ", {name: day, value: d}", want: `spec.workflowSpec.arguments.parameters[1].name: no template declares or reads "day"`},
	} {
		review := &recorder{Resolver: library(t)}
		require.NoError(t, CronWorkflow(parse[v1alpha1.CronWorkflow](t, "spec: {"+c.spec+", "+fmt.Sprintf(run, c.argument)+"}"), nil, review))
		if c.want == "" {
			assert.Empty(t, review.warnings)
		} else {
			assert.ErrorContains(t, review.warnings, c.want)
		}
	}
}

func TestRefused(t *testing.T) {
	for _, c := range specCases(t, "refused.yaml") {
		t.Run(c.Name, func(t *testing.T) {
			var problems Problems
			require.ErrorAs(t, Workflow(&v1alpha1.Workflow{Spec: c.Spec}, library(t)), &problems)
			require.Len(t, problems, 1)
			require.NotEmpty(t, c.Want)
			require.Contains(t, strings.ReplaceAll(problems.Error(), "spec.templates[0]", "main"), c.Want)
		})
	}
}

func TestUnknownReferencePassesThrough(t *testing.T) {
	wf := parse[v1alpha1.Workflow](t, `
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - [{name: a, templateRef: {name: later, template: t}}]
    - [{name: b, templateRef: {name: later, template: t}, when: "{{steps.a.outputs.parameters.x}} == {{workflow.outputs.parameters.y}}"}]`)
	assert.Same(t, errLater, Workflow(wf, library(t)))
	wf.Spec.OnExit = "absent"
	assert.ErrorAs(t, Workflow(wf, library(t)), new(Problems), "what is wrong already need not wait")
}

func TestPinnedSpecNeedsNoLookUp(t *testing.T) {
	wf := parse[v1alpha1.Workflow](t, `spec: {workflowTemplateRef: {name: gone}}`)
	wf, _ = merge.Workflow(wf, parse[v1alpha1.WorkflowSpec](t, `{entrypoint: a, templates: [{name: a, script: {}}]}`), nil)
	assert.EqualError(t, Workflow(wf, nil), "WorkflowTemplate/gone: spec.templates[0].script.image: is required")
}

func TestMetadata(t *testing.T) {
	wf := parse[v1alpha1.Workflow](t, `
metadata: {annotations: {sluice.dev/lock-polcy: skip}}
spec: {entrypoint: a, templates: [{name: a, suspend: {}}]}`)
	wf.Name = strings.Repeat("n", 64)
	err := Workflow(wf, nil)
	assert.ErrorContains(t, err, "metadata.name: has 64 characters, and may have 63")
	assert.ErrorContains(t, err, `did you mean "sluice.dev/lock-policy"?`)
}

func TestWorkflowTemplateMayLeaveThingsOpen(t *testing.T) {
	spec := parse[v1alpha1.WorkflowSpec](t, `
arguments: {parameters: [{name: open}]}
templates: [{name: a, container: {image: "{{workflow.parameters.theirs}}"}}]`)
	assert.NoError(t, WorkflowTemplate(&metav1.ObjectMeta{}, spec, nil, nil))
	spec.Templates[0].Sidecars = []v1alpha1.Opaque{[]byte("{}")}
	assert.ErrorContains(t, WorkflowTemplate(&metav1.ObjectMeta{}, spec, nil, nil), "spec.templates[0].sidecars[0].name: is required")
}

func TestDefaults(t *testing.T) {
	assert.NoError(t, Defaults(parse[v1alpha1.Workflow](t, `spec: {onExit: theirs, templateDefaults: {timeout: 1m}}`)))
	assert.ErrorContains(t, Defaults(parse[v1alpha1.Workflow](t, `spec: {podGC: {strategy: Always}}`)), "spec.podGC.strategy")
}

func TestCronWorkflow(t *testing.T) {
	const run = `workflowSpec: {entrypoint: a, templates: [{name: a, container: {image: "{{workflow.labels.team}}"}}]}`
	defaults := parse[v1alpha1.Workflow](t, `metadata: {labels: {team: a}}`)
	for spec, want := range map[string]string{
		`schedules: ["@hourly", "0 9 * * 1-5"], timezone: Asia/Tokyo, when: "{{= cronworkflow.failed == 0 }}"`: "",
		`schedule: "* * * * *"`:                             "",
		`schedule: "@every -5s"`:                            "must be above zero",
		`schedule: "TZ=UTC @every 0s"`:                      "must be above zero",
		`schedule: "TZ=UTC @daily", timezone: UTC`:          "a time zone of its own",
		`suspend: true`:                                     "spec.schedules: must have at least one",
		`schedules: ["* * * *"]`:                            "spec.schedules[0]: ",
		`schedules: ["TZ=UTC"]`:                             "only a time zone",
		`schedule: "@daily", timezone: Mars/Base`:           "spec.timezone: ",
		`schedule: "@daily", concurrencyPolicy: forbid`:     `did you mean "Forbid"?`,
		`schedule: "@daily", startingDeadlineSeconds: -1`:   "spec.startingDeadlineSeconds: must be at least 0",
		`schedule: "@daily", stopStrategy: {expression: (}`: "spec.stopStrategy.expression: ",
	} {
		cwf := parse[v1alpha1.CronWorkflow](t, "spec: {"+spec+", "+run+"}")
		if err := CronWorkflow(cwf, defaults, nil); want != "" {
			assert.ErrorContains(t, err, want)
			continue
		}
		assert.NoError(t, CronWorkflow(cwf, defaults, nil))
		assert.ErrorContains(t, CronWorkflow(cwf, nil, nil), "spec.workflowSpec.templates[0].container.image: failed to resolve")
		cwf.Name = strings.Repeat("n", 53)
		assert.ErrorContains(t, CronWorkflow(cwf, defaults, nil), "may have 52")
	}
}

func TestLimits(t *testing.T) {
	nested := func(depth int) string {
		return strings.Repeat("{steps: [[{name: s, inline: ", depth-2) + "{suspend: {}}" + strings.Repeat("}]]}", depth-2)
	}
	for name, c := range map[string]struct {
		limit int
		step  func(n int) string
	}{
		"withItems": {limits.LoopItems, func(n int) string { return "template: pod, withItems: [" + strings.Repeat("1,", n) + "]" }},
		"count":     {limits.LoopItems, func(n int) string { return fmt.Sprintf("template: pod, withSequence: {count: %d}", n) }},
		"countdown": {limits.LoopItems, func(n int) string { return fmt.Sprintf("template: pod, withSequence: {start: %d, end: 1}", n) }},
		"when":      {limits.ExpressionBytes, func(n int) string { return "template: pod, when: a == " + strings.Repeat("b", n-5) }},
		"inline":    {limits.Depth, func(n int) string { return "inline: " + nested(n) }},
		"parameter": {limits.ParameterBytes, func(n int) string {
			return "template: pod, arguments: {parameters: [{name: p, value: " + strings.Repeat("v", n) + "}]}"
		}},
	} {
		validate := func(n int) error {
			return Workflow(parse[v1alpha1.Workflow](t,
				"spec: {entrypoint: main, templates: [{name: pod, suspend: {}}, {name: main, steps: [[{name: s, "+c.step(n)+"}]]}]}"), nil)
		}
		assert.NoError(t, validate(c.limit), name)
		assert.ErrorContains(t, validate(c.limit+1), fmt.Sprintf("limit of %d", c.limit), name)
	}
}

// chain is a dag in which each task waits for the one before it, and reads the one halfway back.
func chain(t testing.TB, tasks int) *v1alpha1.Workflow {
	var text strings.Builder
	text.WriteString("spec:\n entrypoint: main\n templates:\n - name: main\n   dag:\n    tasks:\n    - {name: t0, template: pod}")
	for i := 1; i < tasks; i++ {
		fmt.Fprintf(&text, "\n    - {name: t%d, template: takes, depends: t%d, arguments: {parameters: [{name: text, value: '{{tasks.t%d.exitCode}}'}]}}", i, i-1, i/2)
	}
	return parse[v1alpha1.Workflow](t, text.String()+strings.ReplaceAll(helpers, "\n", "\n "))
}

func TestReadsAreOrderedAcrossALargeDAG(t *testing.T) {
	wf := chain(t, 300)
	require.NoError(t, Workflow(wf, nil))
	wf.Spec.Templates[0].DAG.Tasks[299].Depends = "t148"
	require.ErrorContains(t, Workflow(wf, nil), `tasks[299].arguments.parameters[0].value: reads task "t149" without depending on it`)
}

func TestProblemsAreBounded(t *testing.T) {
	wf := chain(t, 300)
	wf.Spec.Templates = wf.Spec.Templates[:1]
	var problems Problems
	require.ErrorAs(t, Workflow(wf, nil), &problems)
	assert.Len(t, problems, maxProblems)
	assert.True(t, strings.HasSuffix(problems.Error(), "and 45 more"))
}

// Allocations stand in for work: they are counted, where time would have to be measured.
func TestWorkIsLinear(t *testing.T) {
	repeat := func(n int, format string) string {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, format, i, i+1)
		}
		return text.String()
	}
	for name, templates := range map[string]func(n int) string{
		"doubling calls": func(n int) string {
			return repeat(n, "{name: t%d, dag: {target: a a, tasks: [{name: a, template: t%[2]d}, {name: b, template: t%[2]d}]}},") +
				fmt.Sprintf("{name: t%d, suspend: {}}", n)
		},
		"long chain": func(n int) string {
			return "{name: t0, dag: {tasks: [" + repeat(n, "{name: a%d, template: t0, depends: a%d, when: '{{tasks.a%[2]d.status}}'},") +
				fmt.Sprintf("{name: a%d, template: t0}]}}", n)
		},
		"mistyped names": func(n int) string { return repeat(n, "{name: t%d, steps: [[{name: a, template: tt%d}]]},") },
		"deep item": func(n int) string {
			return "{name: t0, steps: [[{name: a, template: t0, withItems: " + strings.Repeat("['{{workflow.name}}', ", n/3) + strings.Repeat("]", n/3) + "}]]}"
		},
	} {
		allocated := func(n int) uint64 {
			wf := parse[v1alpha1.Workflow](t, "spec: {entrypoint: t0, templates: ["+templates(n)+"]}")
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_ = Workflow(wf, nil)
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc
		}
		assert.Less(t, allocated(2900), 4*allocated(1000), name)
	}
}

func BenchmarkWorkflow(b *testing.B) {
	for _, tasks := range []int{4, 1000, 10000} {
		wf := chain(b, tasks)
		b.Run(fmt.Sprint(tasks), func(b *testing.B) {
			for b.Loop() {
				if err := Workflow(wf, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func FuzzWorkflow(f *testing.F) {
	for _, file := range []string{"accepted.yaml", "refused.yaml", "warned.yaml"} {
		for _, c := range specCases(f, file) {
			data, err := json.Marshal(c.Spec)
			require.NoError(f, err)
			f.Add(data)
		}
	}
	resolver := library(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		var wf v1alpha1.Workflow
		err := DecodeAt("spec", data, &wf.Spec)
		if err == nil {
			err = Unmerged(&wf, wf.DeepCopy(), resolver)
			require.Equal(t, err, Unmerged(&wf, wf.DeepCopy(), &recorder{Resolver: resolver}), "a review changes no verdict")
		}
		if problems, ok := errors.AsType[Problems](err); ok {
			require.NotEmpty(t, problems[0].Cause)
		} else if err != nil {
			require.Same(t, errLater, err)
		}
	})
}
