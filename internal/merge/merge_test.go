package merge

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	if text == "" {
		return nil
	}
	value := new(T)
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), value))
	return value
}

func encode(t *testing.T, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return data
}

func TestOverAgreesWithStrategicMerge(t *testing.T) {
	layers := []string{
		`{}`,
		`{entrypoint: a, parallelism: 0, nodeSelector: {x: "1", z: "1"}, ttlStrategy: {secondsAfterSuccess: 5}}`,
		`{entrypoint: b, parallelism: 3, nodeSelector: {x: "2"}, ttlStrategy: {secondsAfterFailure: 9}, hostNetwork: true}`,
		`{volumes: [{name: a}, {name: b, emptyDir: {medium: Memory}}, {name: c}], retryStrategy: {limit: 0}, hostNetwork: false}`,
		`{volumes: [{name: d}, {name: b, emptyDir: {sizeLimit: 1Gi}}], retryStrategy: {limit: "3", backoff: {factor: 2}}}`,
		`{volumes: [{name: c}, {name: e}, {name: a}], synchronization: {mutexes: [{name: m}]}}`,
		`{synchronization: {mutexes: [{name: k}], semaphores: [{namespace: s}]}}`,
		`{templates: [{name: t, script: {name: c, env: [{name: A, value: a}], resources: {limits: {cpu: 1}}}}]}`,
		`{templates: [{name: t, script: {name: c, env: [{name: B, value: b}], resources: {limits: {cpu: 2, memory: 1Gi}}}}]}`,
	}
	for _, upperText := range layers {
		for _, lowerText := range layers {
			upper, lower := parse[v1alpha1.WorkflowSpec](t, upperText), parse[v1alpha1.WorkflowSpec](t, lowerText)
			upperJSON, lowerJSON := encode(t, upper), encode(t, lower)
			want, err := strategicpatch.StrategicMergePatch(lowerJSON, upperJSON, v1alpha1.WorkflowSpec{})
			require.NoError(t, err)
			require.JSONEq(t, string(want), string(encode(t, over(upper, lower))), "%s over %s", upperText, lowerText)
			require.Equal(t, upperJSON, encode(t, upper), "the upper layer was modified")
			require.Equal(t, lowerJSON, encode(t, lower), "the lower layer was modified")
		}
	}
}

func TestSpec(t *testing.T) {
	for name, c := range map[string]struct{ own, referenced, defaults, want string }{
		"precedence": {`{entrypoint: a}`, `{entrypoint: b, onExit: b}`, `{onExit: c, priority: 1}`, `{entrypoint: a, onExit: b, priority: 1}`},
		"an argument comes whole from one layer": {
			`{arguments: {parameters: [{name: p, valueFrom: {configMapKeyRef: {name: m, key: k}}}, {name: q}]}}`,
			`{arguments: {parameters: [{name: p, value: x, enum: [x]}, {name: q, value: z}]}}`, ``,
			`{arguments: {parameters: [{name: p, valueFrom: {configMapKeyRef: {name: m, key: k}}}, {name: q, value: z}]}}`,
		},
		"a hook is taken whole": {
			`{hooks: {exit: {template: a}}}`, ``, `{hooks: {exit: {templateRef: {name: r}}, other: {template: b}}}`,
			`{hooks: {exit: {template: a}, other: {template: b}}}`,
		},
		"suspend is the workflow's own": {`{}`, `{suspend: true}`, ``, `{}`},
		"a toleration needs no key": {
			`{tolerations: [{operator: Exists}]}`, ``, `{tolerations: [{key: gpu}]}`, `{tolerations: [{operator: Exists}, {key: gpu}]}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			spec := func(text string) *v1alpha1.WorkflowSpec { return parse[v1alpha1.WorkflowSpec](t, text) }
			require.Equal(t, spec(c.want), Spec(spec(c.own), spec(c.referenced), spec(c.defaults)))
		})
	}
}

func TestWorkflow(t *testing.T) {
	wf := parse[v1alpha1.Workflow](t, `{metadata: {labels: {a: own}}, spec: {entrypoint: main}}`)
	defaults := Defaults(
		parse[v1alpha1.Workflow](t, `{metadata: {labels: {b: team}}, spec: {priority: 2}}`),
		parse[v1alpha1.Workflow](t, `{metadata: {labels: {a: all, b: all}}, spec: {priority: 1, onExit: bye}}`))

	merged, changed := Workflow(wf, nil, defaults)
	require.True(t, changed)
	require.Equal(t, parse[v1alpha1.Workflow](t, `{metadata: {labels: {a: own, b: team}}, spec: {entrypoint: main, priority: 2, onExit: bye}}`), merged)

	again, changed := Workflow(merged, nil, defaults)
	require.False(t, changed)
	require.Same(t, merged, again)

	stored, changed := Workflow(wf, &v1alpha1.WorkflowSpec{OnExit: "theirs"}, defaults)
	require.True(t, changed)
	require.Equal(t, wf.Spec, stored.Spec)
	require.Equal(t, parse[v1alpha1.WorkflowSpec](t, `{entrypoint: main, priority: 2, onExit: theirs}`), stored.ExecSpec())

	require.Zero(t, testing.AllocsPerRun(10, func() { Workflow(wf, nil, nil) }))
}

func TestTemplateDropsDefaultBodiesOfAnotherType(t *testing.T) {
	defaults := parse[v1alpha1.Template](t, `{timeout: 1m, container: {image: base}, script: {image: other}, http: {url: u}}`)
	require.Equal(t,
		parse[v1alpha1.Template](t, `{name: t, timeout: 1m, container: {image: base, command: [x]}}`),
		Template(parse[v1alpha1.Template](t, `{name: t, container: {command: [x]}}`), defaults))
	require.Equal(t,
		parse[v1alpha1.Template](t, `{timeout: 1m, suspend: {}}`),
		Template(parse[v1alpha1.Template](t, `{suspend: {}}`), defaults))
}

func TestRestrict(t *testing.T) {
	allowed := parse[v1alpha1.WorkflowSpec](t, `{workflowTemplateRef: {name: r}, priority: 1}`)
	loose := parse[v1alpha1.WorkflowSpec](t, `{workflowTemplateRef: {name: r}, priority: 1, podSpecPatch: x, hostNetwork: false}`)
	require.NoError(t, Restrict(allowed, "Strict"))
	require.NoError(t, Restrict(loose, ""))
	require.ErrorContains(t, Restrict(loose, "Secure"), "spec.hostNetwork, spec.podSpecPatch may not be set")
	require.ErrorContains(t, Restrict(&v1alpha1.WorkflowSpec{}, "Strict"), "workflowTemplateRef is required")
	require.Equal(t, allowed, Restricted(loose))
}

func TestArtifactsMergeByNameAndTheirSettingsByField(t *testing.T) {
	own := parse[v1alpha1.WorkflowSpec](t, `{artifactGC: {strategy: Never}, artifactRepositoryRef: {key: k}, arguments: {artifacts: [{name: a, raw: {data: own}}]}}`)
	defaults := parse[v1alpha1.WorkflowSpec](t, `{artifactGC: {strategy: OnWorkflowDeletion, serviceAccountName: gc}, artifactRepositoryRef: {configMap: c},
  arguments: {artifacts: [{name: a, s3: {key: lower}}, {name: b, s3: {key: b}}]}}`)
	want := parse[v1alpha1.WorkflowSpec](t, `{artifactGC: {strategy: Never, serviceAccountName: gc}, artifactRepositoryRef: {configMap: c, key: k},
  arguments: {artifacts: [{name: a, raw: {data: own}}, {name: b, s3: {key: b}}]}}`)
	merged := Spec(own, nil, defaults)
	require.JSONEq(t, string(encode(t, want)), string(encode(t, merged)))
	require.Equal(t, merged, Spec(merged, nil, defaults), "a second merge changes nothing")
}

func TestRestrictionsKeepTheCollectorsPodOutOfReach(t *testing.T) {
	const harmless = `{workflowTemplateRef: {name: t}, artifactGC: {strategy: Never}}`
	require.NoError(t, Restrict(parse[v1alpha1.WorkflowSpec](t, harmless), "Strict"))
	for _, field := range []string{"serviceAccountName: admin", "podMetadata: {}", "podSpecPatch: p"} {
		own := parse[v1alpha1.WorkflowSpec](t, `{workflowTemplateRef: {name: t}, artifactGC: {strategy: Never, `+field+`}}`)
		require.ErrorContains(t, Restrict(own, "Strict"), "spec.artifactGC")
		require.Equal(t, parse[v1alpha1.WorkflowSpec](t, harmless), Restricted(own))
	}
}

func TestSidecarsMergeByNameAndASetByField(t *testing.T) {
	merged := Template(
		parse[v1alpha1.Template](t, `{sidecars: [{name: a, args: [x]}], containerSet: {containers: [{name: main}]}}`),
		parse[v1alpha1.Template](t, `{sidecars: [{name: a, image: i}, {name: b, image: j}], containerSet: {retryStrategy: {retries: 2}}}`))
	require.JSONEq(t, `{
		"sidecars": [{"name": "a", "image": "i", "args": ["x"], "resources": {}}, {"name": "b", "image": "j", "resources": {}}],
		"containerSet": {"containers": [{"name": "main"}], "retryStrategy": {"retries": 2}}}`, string(encode(t, merged)))
}
