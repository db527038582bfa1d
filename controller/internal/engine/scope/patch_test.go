package scope

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice.dev/sluice/internal/template"
)

func TestPodSpecPatch(t *testing.T) {
	t.Parallel()
	const breakout = "x\", \"hostNetwork\": true, \"y\": \"\nhostPID: true"
	quotedBreakout := JSON(breakout)
	for name, test := range map[string]struct{ patch, value, want, problem string }{
		"the whole patch as JSON": {patch: "{{v}}", value: `{"hostname": "h"}`, want: `{"hostname": "h"}`},
		"the whole patch as YAML": {patch: "{{v}}\n", value: "hostname: h\nsubdomain: s", want: `{"hostname": "h", "subdomain": "s"}`},
		"an empty patch":          {patch: "{{v}}"},
		"a line":                  {patch: "hostname: h\n{{v}}\n", value: "subdomain: s", want: `{"hostname": "h", "subdomain": "s"}`},
		"an empty line":           {patch: "hostname: h\r\n{{v}}\r\n", want: `{"hostname": "h"}`},
		"an indented line": {
			patch: "containers:\n- name: main\n  {{v}}\n", value: "image: i", want: `{"containers": [{"name": "main", "image": "i"}]}`,
		},
		"the lines of a list": {
			patch: "tolerations:\n{{v}}\n", value: "- key: a\n- key: b", want: `{"tolerations": [{"key": "a"}, {"key": "b"}]}`,
		},
		"a line of JSON": {
			patch: "{\n  \"hostname\": \"h\",\n  {{v}}\n}", value: `"subdomain": "s"`, want: `{"hostname": "h", "subdomain": "s"}`,
		},
		"elements": {
			patch: "containers: [{name: main, args: [a, {{v}}]}]", value: `b, "c d", 1`, want: `{"containers": [{"name": "main", "args": ["a", "b", "c d", "1"]}]}`,
		},
		"no elements":       {patch: `{"tolerations": [{{v}}]}`, want: `{"tolerations": []}`},
		"entries":           {patch: `{"nodeSelector": { {{v}} }}`, value: `"a": "1", "b": "2"`, want: `{"nodeSelector": {"a": "1", "b": "2"}}`},
		"a list as a value": {patch: `{"tolerations": {{v}}}`, value: `[{"key": "a"}]`, want: `{"tolerations": [{"key": "a"}]}`},
		"an element":        {patch: "tolerations:\n- {{v}}", value: `{"key": "a"}`, want: `{"tolerations": [{"key": "a"}]}`},
		"a number":          {patch: "priority: {{v}}", value: "3", want: `{"priority": 3}`},
		"a key":             {patch: "nodeSelector:\n  {{v}}: x", value: "a/b", want: `{"nodeSelector": {"a/b": "x"}}`},
		"a quantity": {
			patch: "overhead: {cpu: {{v}}, memory: {{v}}Gi}", value: "2", want: `{"overhead": {"cpu": 2, "memory": "2Gi"}}`,
		},
		"a number as text":     {patch: "hostname: {{v}}", value: "007", want: `{"hostname": "007"}`},
		"a string's own quote": {patch: `{"hostname": {{=toJson(v)}}}`, value: `a "b"`, want: `{"hostname": "a \"b\""}`},

		"no field from a quoted value": {patch: `{"hostname": "{{v}}"}`, value: breakout, want: `{"hostname": ` + quotedBreakout + `}`},
		"no field from a bare value":   {patch: `hostname: {{v}}`, value: breakout, want: `{"hostname": ` + quotedBreakout + `}`},
		"no field from a block":        {patch: "hostname: |-\n  {{v}}\n", value: breakout, want: `{"hostname": ` + quotedBreakout + `}`},
		"no field from a number":       {patch: "priority: {{v}}", value: "1\nhostPID: true", problem: "neither YAML nor JSON"},
		"no field from elements":       {patch: `{"tolerations": [{{v}}]}`, value: `], "hostPID": true, "x": [`, problem: "cannot stand within"},
		"a value like a marker":        {patch: `hostname: {{v}}`, value: "sluicetagx0x", want: `{"hostname": "sluicetagx0x"}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got, err := resolverOf(t, "{}").Workflow().With(template.Map{"v": test.value}).PodSpecPatch(test.patch)
			switch {
			case test.problem != "":
				assert.ErrorContains(t, err, test.problem, "%s", got)
			case !assert.NoError(t, err):
			case test.want == "":
				assert.Nil(t, got)
			default:
				assert.JSONEq(t, test.want, string(got))
			}
		})
	}
}
