package template

import (
	"strings"
	"testing"
	"time"

	"github.com/expr-lang/expr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/limits"
)

const awkward = "a \"b\" 'c'\n\\ <&> {{item}} \x01 é"

var testScope = Map{
	"item":                           "x",
	"retries":                        "2",
	"inputs.parameters":              `[{"name":"n"}]`,
	"inputs.parameters.n":            "3",
	"inputs.parameters.awkward":      awkward,
	"inputs.parameters.json":         `{"a":[{"b":1},{"b":2}]}`,
	"workflow.parameters.x":          "nested",
	"workflow.labels.app.io/name":    "web",
	"steps.a-b.status":               "Succeeded",
	"steps.x.status":                 "Failed",
	"steps.skipped.outputs.result":   nil,
	"cronworkflow.failed":            int64(2),
	"cronworkflow.lastScheduledTime": time.Unix(1000, 0).UTC(),
}

func TestString(t *testing.T) {
	for text, want := range map[string]string{
		"plain":                                     "plain",
		"{{item}}-{{ item }}":                       "x-x",
		"<{{inputs.parameters.awkward}}>":           "<" + awkward + ">",
		"{{=inputs.parameters.awkward}}":            awkward,
		"{{.Values.x}} {{ foo }} {{item}} {{":       "{{.Values.x}} {{ foo }} x {{",
		"{{=$env}}":                                 "{{=$env}}",
		"{{=<% %>=}}":                               "{{=<% %>=}}",
		"{{= foo + 1}}":                             "{{= foo + 1}}",
		"{{{item}}} {{ a {{item}} }}":               "{x} {{ a x }}",
		"{{workflow.parameters.{{item}}}}!":         "nested!",
		"{{=asInt(inputs.parameters.n) + 1}}":       "4",
		"{{=asFloat(retries) / 4}}":                 "0.5",
		"{{=steps['a-b'].status}}":                  "Succeeded",
		"{{=steps[item].status}}":                   "Failed",
		"{{=workflow.labels['app.io/name']}}":       "web",
		"{{='n' in inputs.parameters}}":             "true",
		"{{=toJson(workflow.parameters)}}":          `{"x":"nested"}`,
		"{{=map(1..3, # * 2)}}":                     "[2,4,6]",
		"{{=let item = {a: 1}; item.a}}":            "1",
		"{{=steps.skipped.outputs.result ?? 7}}":    "7",
		"{{=steps.none?.status ?? 'no'}}":           "no",
		"{{=inputs.parameters.none ?? 'no'}}":       "no",
		"{{=workflow.labels.none == nil}}":          "true",
		"{{=fromJSON('{}')?.a?.b ?? 1}}":            "1",
		"{{=sprig.upper(sprig.trim(' a '))}}":       "A",
		"{{=sprig.repeat(sprig.add(1,1), 'a')}}":    "aa",
		"{{=item | upper() | repeat(2)}}":           "XX",
		"{{=join(uniq(split('a,b,a', ',')))}}":      "ab",
		"{{=replace(trim(' ab '), 'a', 'c')}}":      "cb",
		"{{=item matches '^x' ? len(item) : 0}}":    "1",
		"{{=item not matches '^x'}}":                "false",
		"{{=1 < asInt(retries) < 3}}":               "true",
		"{{='abc'[1:]}}":                            "bc",
		"{{=if item == 'x' { 1 } else { 2 } }}":     "1",
		"{{=sprig.merge({a: 1}, {b: 2})}}":          `{"a":1,"b":2}`,
		"{{=cronworkflow.failed >= 2}}":             "true",
		"{{cronworkflow.lastScheduledTime}}":        "1970-01-01T00:16:40Z",
		"{{=reduce(1..4, #acc + #, 0)}}":            "10",
		"{{=len(toJson(map(1..20000, ({n: #}))))}}": "228895",

		"{{=cronworkflow.lastScheduledTime.Unix()}}":                  "1000",
		"{{=(now() - cronworkflow.lastScheduledTime).Seconds() > 1}}": "true",
		"{{=jsonpath(inputs.parameters.json, '$.a[1].b')}}":           "2",
		"{{=jsonpath(inputs.parameters.json, '$..[?(@.b > 1)].b')}}":  "[2]",
		"{{=sprig.regexReplaceAll('(a+)b', 'aab', '$1')}}":            "aa",
	} {
		got, err := String(text, testScope)
		if assert.NoError(t, err, text) {
			assert.Equal(t, want, got, text)
		}
	}
}

// Compiling reroutes operators and built-ins through the budget, which must not change what they give.
func TestExpressionsGiveWhatTheLibraryGives(t *testing.T) {
	for _, expression := range []string{
		`1..3`, `3..1`, `2 in 1..3`, `sort([3, 1, 2], "desc")`, `sortBy([{a: 2}, {a: 1}], .a, "asc")`, `median([1, 5, 2])`,
		`split("a,b,c", ",", 2)`, `splitAfter("a,b", ",")`, `string([1, 2.5, nil])`, `string(nil)`, `toJSON({a: [1]})`,
		`fromJSON('{"a": [1, null]}').a[0]`, `date("2026-01-02").Year()`, `date("02.01.2026", "02.01.2006", "Europe/Paris").Unix()`,
		`date("2026-01-02T10:00:00Z").In(timezone("Asia/Tokyo")).Hour()`, `date("2026-01-02") + duration("36h")`,
		`trim("xax", "x")`, `replace("aaa", "a", "b", 2)`, `join(["a", "b"], "-")`, `uniq([1, 1, 2])`, `repeat("ab", 2)`, `len("é")`,
		`"abc" matches "^A|c$"`, `groupBy(1..4, string(# % 2))["0"]`, `7 / 2`, `2 ** 70`, `[1, 2, 3][-1]`, `nil ?? "a"`, `"" ?: "a"`,
		`count(1..5, # > 2)`, `flatten([[1], [2]]) | reverse()`, `toBase64("a")`, `max([1, 2.5])`, `get({a: 1}, "b") ?? 0`,
	} {
		want, wantErr := expr.Eval(expression, nil)
		got, err := Eval(expression, Map{})
		assert.Equal(t, wantErr == nil, err == nil, "%s: %v, %v", expression, wantErr, err)
		assert.Equal(t, want, got, expression)
	}
}

func TestStringErrors(t *testing.T) {
	for text, want := range map[string]string{
		"{{inputs.parameters.none}}":              "failed to resolve {{inputs.parameters.none}}",
		"{{=sprig.trim(inputs.parameters.none)}}": "failed to resolve {{inputs.parameters.none}}",
		"{{steps.skipped.outputs.result}}":        "did not produce it",
		"{{=steps.skipped.outputs.result}}":       "did not produce it",
		"{{=1 +}}":                                "unexpected token",
		"{{=nil}}":                                "gives nil",
		"{{=asInt(item)}}":                        "int(x)",
		"{{=sprig.nope()}}":                       "no function sprig.nope",
		"{{=sprig.trim(1)}}":                      "takes a string as argument 1",
		"{{=sprig.trim()}}":                       "takes 1 arguments",
		"{{=sprig.env('HOME')}}":                  "environment",
		"{{=sprig.expandenv('$HOME')}}":           "environment",
		"{{=sprig.getHostByName('localhost')}}":   "network",
		"{{=sprig.genPrivateKey('rsa')}}":         "not available",

		strings.Repeat("{{=repeat('a', 600000)}}", 2):               "over the limit of 1048576 bytes",
		"{{=" + strings.Repeat("1", limits.ExpressionBytes) + "1}}": "over the limit of 65536",
	} {
		_, err := String(text, testScope)
		assert.ErrorContains(t, err, want, excerpt(text))
	}
}

func TestExpressionsLookUpOnlyWhatTheyRead(t *testing.T) {
	var asked []string
	scope := ScopeFunc(func(name string) (any, bool) {
		asked = append(asked, name)
		return testScope.Lookup(name)
	})
	holds, err := EvalBool(`steps["a-b"].status == "Succeeded" || steps.x.status == "Failed"`, scope)
	require.NoError(t, err)
	assert.True(t, holds)
	assert.Equal(t, []string{"steps.a-b.status"}, asked)
}

func TestEvalReadsMissingVariablesAsNil(t *testing.T) {
	holds, err := EvalBool(`steps.later.status == "Running"`, testScope)
	require.NoError(t, err)
	assert.False(t, holds)

	_, err = EvalString(`steps.later.status + "!"`, testScope)
	assert.Equal(t, &UnresolvedError{Name: "steps.later.status"}, err)
	_, err = EvalBool(`item`, testScope)
	assert.ErrorContains(t, err, "not true or false")
}

func TestVariables(t *testing.T) {
	got, err := Variables(`let n = asInt(retries); sprig.trim(steps['a-b'].id ?? tasks[item].id) + string(n)`)
	require.NoError(t, err)
	assert.ElementsMatch(t, []Variable{
		{Name: "retries"}, {Name: "steps.a-b.id", Optional: true}, {Name: "tasks", Partial: true}, {Name: "item"},
	}, got)
}

func testTemplate() *v1alpha1.Template {
	limit := intstr.FromString("{{inputs.parameters.n}}")
	return &v1alpha1.Template{
		NodeSelector:  map[string]string{"a": "b", "key-{{item}}": "{{item}}", "z": "z"},
		RetryStrategy: &v1alpha1.RetryStrategy{Limit: &limit},
		Container:     &corev1.Container{Command: []string{"echo"}, Args: []string{"-n", "{{inputs.parameters.awkward}}"}},
	}
}

func TestApplyCopiesOnlyWhatChanges(t *testing.T) {
	original := testTemplate()
	got, err := Apply(original, testScope)
	require.NoError(t, err)
	assert.Equal(t, testTemplate(), original)
	assert.Equal(t, map[string]string{"a": "b", "key-x": "x", "z": "z"}, got.NodeSelector)
	assert.Equal(t, 3, got.RetryStrategy.Limit.IntValue())
	assert.Equal(t, []string{"-n", awkward}, got.Container.Args)
	assert.Same(t, &original.Container.Command[0], &got.Container.Command[0])

	plain := &corev1.Container{Image: "{{ not ours }}"}
	same, err := Apply(plain, testScope)
	require.NoError(t, err)
	assert.Same(t, plain, same)
}

func TestApplyKeepsTheShapeOfItems(t *testing.T) {
	items := []v1alpha1.Item{[]byte(`{"big":12345678901234567890,"v":["{{item}}"]}`)}
	got, err := Apply(items, Map{"item": `","`})
	require.NoError(t, err)
	assert.Equal(t, `{"big":12345678901234567890,"v":["\",\""]}`, string(got[0]))
}

func TestFieldPaths(t *testing.T) {
	_, err := Apply(testTemplate(), Map{"item": "x", "inputs.parameters.n": "1"})
	require.EqualError(t, err, "container.args[1]: failed to resolve {{inputs.parameters.awkward}}")

	var fields []string
	Walk(testTemplate(), func(field, _ string) { fields = append(fields, field) })
	assert.ElementsMatch(t, []string{
		"nodeSelector.key-{{item}}", "nodeSelector.key-{{item}}", "retryStrategy.limit", "container.args[1]",
	}, fields)
}

func TestCreationTimestamp(t *testing.T) {
	created := time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)
	for form, want := range map[string]string{
		"": "2026-03-04T05:06:07Z", ".RFC3339": "2026-03-04T05:06:07Z", ".s": "1772600767", ".Y": "2026", ".b": "Mar",
		".q": "", "Y": "", ".YY": "",
	} {
		got, ok := CreationTimestamp("workflow.creationTimestamp"+form, created)
		assert.Equal(t, want, got, form)
		assert.Equal(t, want != "", ok, form)
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{"10": 10 * time.Second, " 1m30s\n": 90 * time.Second, "0": 0} {
		got, err := ParseDuration(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, text := range []string{"", "1d", "1.5", "99999999999999"} {
		_, err := ParseDuration(text)
		assert.ErrorContains(t, err, "is not a duration")
	}
}

func FuzzString(f *testing.F) {
	for _, seed := range []string{"{{item}}", "{{= 1 + len(item) }}", "{{item.{{item}}}}", "{{{{=}}", "{{=steps[item]?.a}}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := String(text, testScope); err == nil && len(Tags(text)) == 0 {
			require.Equal(t, text, got)
		}
		got, err := String("<{{item}}{{=item}}>", Map{"item": text})
		require.NoError(t, err)
		require.Equal(t, "<"+text+text+">", got)
	})
}

func BenchmarkApply(b *testing.B) {
	template := testTemplate()
	for b.Loop() {
		if _, err := Apply(template, testScope); err != nil {
			b.Fatal(err)
		}
	}
}
