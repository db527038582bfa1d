package scope

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/templates"
)

// resolverOf begins a pass over the workflow "w", whose nodes need no IDs.
func resolverOf(t *testing.T, spec string, stored ...*v1alpha1.NodeStatus) *Resolver {
	t.Helper()
	now := time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)
	wf := &v1alpha1.Workflow{ObjectMeta: metav1.ObjectMeta{Name: "w", Namespace: "ns", CreationTimestamp: metav1.NewTime(now)}}
	require.NoError(t, yaml.UnmarshalStrict([]byte(spec), &wf.Spec))
	wf.Status.Nodes = map[string]*v1alpha1.NodeStatus{}
	for _, node := range stored {
		node.ID = v1alpha1.NodeID("w", node.Name)
		wf.Status.Nodes[node.ID] = node
	}
	state, damage := pass.Begin(pass.Snapshot{Workflow: wf, Now: now}, &nodes.Cache{}, &pass.Sweeps{})
	require.NoError(t, damage)
	r := &Resolver{State: state, Library: templates.Library{State: state, Cache: templates.Cache{}}, Cache: &Cache{}}
	require.NoError(t, r.LoadArguments())
	return r
}

func bind(r *Resolver, c *Call) (*Call, error) {
	if err := r.Define(c); err != nil {
		return nil, err
	}
	return c, r.Bind(c, nil)
}

func entrypoint(t *testing.T, r *Resolver) *Call {
	t.Helper()
	c, err := bind(r, &Call{Address: r.State.Nodes.AddressOf("w"), Step: &v1alpha1.WorkflowStep{Template: "main"}})
	require.NoError(t, err)
	return c
}

func TestWhereAnInputGetsItsValue(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ input, arguments, want, problem string }{
		{input: `{name: a, default: d}`, want: "d"},
		{input: `{name: a, default: d, value: v}`, want: "v"},
		{input: `{name: a, value: v}`, arguments: `{name: a, value: passed}`, want: "passed"},
		{input: `{name: a, default: d}`, arguments: `{name: a, value: ""}`, want: ""},
		{input: `{name: a, default: "{{inputs.parameters.b}}!"}, {name: b}`, arguments: `{name: b, value: b}`, want: "b!"},
		{input: `{name: a, default: d}`, arguments: `{name: a, value: "{{steps.skipped.outputs.parameters.bare}}"}`, want: "d"},
		{input: `{name: a, default: d}`, arguments: `{name: a, value: "{{steps.skipped.outputs.parameters.safe}}"}`, want: "fallback"},
		{input: `{name: a}`, arguments: `{name: a, valueFrom: {expression: "1 + 1"}}`, want: "2"},
		{input: `{name: a}`, problem: "inputs.parameters.a was not supplied"},
		{input: `{name: a}`, arguments: `{name: a, value: "{{steps.skipped.outputs.parameters.bare}}"}`, problem: "has no value"},
	} {
		r := resolverOf(t, `templates:
- {name: main, steps: [[{name: skipped, template: make}], [{name: s, template: use, arguments: {parameters: [`+test.arguments+`]}}]]}
- {name: make, outputs: {parameters: [{name: bare, valueFrom: {path: /a}}, {name: safe, valueFrom: {path: /b, default: fallback}}]}}
- {name: use, inputs: {parameters: [`+test.input+`]}}`,
			&v1alpha1.NodeStatus{Name: "w[0].skipped", Type: v1alpha1.NodeTypeSkipped, Phase: v1alpha1.NodeSkipped, TemplateName: "make"})
		main := entrypoint(t, r)
		c, err := bind(r, &Call{Address: r.State.Nodes.AddressOf("w[1].s"), Step: main.Def.Members["s"].Step, Boundary: main})
		if test.problem != "" {
			assert.ErrorContains(t, err, test.problem, "%+v", test)
		} else if assert.NoError(t, err, "%+v", test) {
			assert.Equal(t, test.want, c.Inputs[0].Value.String(), "%+v", test)
		}
	}
}

func TestALoopsOutputsAreListedInTheOrderOfItsItems(t *testing.T) {
	t.Parallel()
	group := &v1alpha1.NodeStatus{Name: "w.a", Type: v1alpha1.NodeTypeTaskGroup, Phase: v1alpha1.NodeFailed}
	stored := []*v1alpha1.NodeStatus{group}
	add := func(name string, phase v1alpha1.NodePhase, text string) {
		outputs := &v1alpha1.Outputs{Result: &text, Parameters: []v1alpha1.Parameter{{Name: "p", Value: new(v1alpha1.AnyString(text))}}}
		stored = append(stored, &v1alpha1.NodeStatus{Name: name, Type: v1alpha1.NodeTypePod, Phase: phase, Outputs: outputs})
		group.Children = append(group.Children, v1alpha1.NodeID("w", name))
	}
	add("w.a(10:x)", v1alpha1.NodeSucceeded, "text")
	add("w.a(2:x)", v1alpha1.NodeSucceeded, `{"n": 1}`)
	add("w.a(3:x)", v1alpha1.NodeFailed, "left out")
	r := resolverOf(t, `templates: [{name: main, dag: {tasks: [{name: a, template: main, withItems: [x]}]}}]`, stored...)
	for tag, want := range map[string]string{
		"{{tasks.a.outputs.result}}":       `[{"n":1},"text"]`,
		"{{tasks.a.outputs.parameters.p}}": `["{\"n\": 1}","text"]`,
		"{{tasks.a.outputs.parameters}}":   `[{"p":"{\"n\": 1}"},{"p":"text"}]`,
	} {
		got, err := r.In(entrypoint(t, r)).String(tag)
		require.NoError(t, err)
		assert.Equal(t, want, got, tag)
	}
}

func TestItems(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ value, suffix, key, want string }{
		{`"a (b) <c>"`, `(3:a b <c>)`, "", "a (b) <c>"},
		{`1.50`, `(3:1.50)`, "", "1.50"},
		{`[1, "<"]`, `(3:[1 <])`, "", `[1,"\u003c"]`},
		{`null`, `(3:[])`, "", "null"},
		{`{"z": "x", "a": {"b": true}}`, `(3:a:{"b":true},z:x)`, "a.b", "true"},
		{`{"a.b": "dotted"}`, `(3:a.b:dotted)`, "a.b", "dotted"},
	} {
		item := &Item{Index: 3, Value: json.RawMessage(test.value)}
		assert.Equal(t, test.suffix, item.Suffix())
		got, _ := item.variable(test.key)
		assert.Equal(t, test.want, got)
		index, isItem := ItemIndex("w.s"+item.Suffix(), "w.s(")
		assert.True(t, isItem)
		assert.Equal(t, 3, index)
	}
}

func TestArgumentsThatDoubleEachOtherEndAtTheLimit(t *testing.T) {
	t.Parallel()
	spec, name := "arguments:\n  parameters:\n  - {name: p, value: x}\n", "p"
	for range 60 {
		spec += "  - {name: " + name + "p, value: '" + strings.Repeat("{{workflow.parameters."+name+"}}", 2) + "'}\n"
		name += "p"
	}
	r := resolverOf(t, spec)
	short, err := r.Workflow().String("{{workflow.parameters.pppp}}")
	require.NoError(t, err)
	assert.Equal(t, "xxxxxxxx", short)
	_, err = r.Workflow().String("{{workflow.parameters." + name + "}}")
	assert.ErrorContains(t, err, "over the limit")
}
