package step

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
)

func parse(t *testing.T, text string) *v1alpha1.Template {
	template := new(v1alpha1.Template)
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), template))
	return template
}

func TestContainersFollowTheirDependencies(t *testing.T) {
	for text, want := range map[string][]string{
		"suspend: {}": nil,
		"{script: {}, sidecars: [{name: proxy}]}": {"main"},
		"containerSet: {containers: [{name: d, dependencies: [b, c, b]}, {name: b, dependencies: [a]}, {name: c}, {name: a}]}": {"c", "a", "b", "d"},
	} {
		got, err := Containers(parse(t, text))
		require.NoError(t, err)
		assert.Equal(t, want, got, text)
	}
}

func TestFaultsNameTheirField(t *testing.T) {
	const one = "containerSet: {containers: [{name: a}]"
	for text, want := range map[string]string{
		"containerSet: {}": "containerSet.containers: must have at least one",
		"containerSet: {containers: [{name: a, depends: b}]}":                   `containerSet: unknown field "containers[0].depends"`,
		"containerSet: {containers: [{name: a}, {name: a}]}":                    `containerSet.containers[1].name: "a" is the name of another`,
		"containerSet: {containers: [{name: wait}]}":                            `"wait" is reserved`,
		"containerSet: {containers: [{name: ../a}]}":                            `"../a" must be at most 63`,
		"containerSet: {containers: [{name: a, dependencies: [b]}]}":            `containers[0].dependencies: the set has no container "b"`,
		"containerSet: {containers: [{name: a}, {name: b, dependencies: [b]}]}": `containers[1].dependencies: "b" can never start`,
		one + ", volumeMounts: [{mountPath: /a}, {mountPath: /a}]}":             `volumeMounts[1].mountPath: "/a" is mounted twice`,
		one + "}\noutputs: {parameters: [{name: p}]}":                           `one must be named "main"`,
		one + "}\nsidecars: [{name: a}]":                                        `sidecars[0].name: "a" is the name of another`,
		"sidecars: [{name: main}]":                                              `sidecars[0].name: "main" is the name of another`,
		"sidecars: [{name: sluice-save}]":                                       "is reserved",
		"sidecars: [{image: x}]":                                                "sidecars[0].name: is required",
		"sidecars: [null]":                                                      "sidecars[0]: must not be null",
		"sidecars: [{name: a, mirror: true}]":                                   `sidecars[0]: unknown field "mirror"`,
	} {
		template := parse(t, text)
		_, err := ContainerSetOf(template)
		if err == nil {
			_, err = Sidecars(template)
		}
		assert.ErrorContains(t, err, want, text)
	}
}

func TestAttempts(t *testing.T) {
	for strategy, want := range map[string]struct {
		attempts int
		delay    time.Duration
		problem  string
	}{
		"null":                          {attempts: 1},
		"{retries: 0}":                  {attempts: 1},
		"{retries: '3', duration: 2s}":  {attempts: 3, delay: 2 * time.Second},
		"{retries: many}":               {problem: `retries: "many" must be`},
		"{retries: 2, duration: '-1s'}": {problem: `duration: "-1s" must be`},
	} {
		set, err := ContainerSetOf(parse(t, "containerSet: {containers: [{name: a}], retryStrategy: "+strategy+"}"))
		require.NoError(t, err)
		attempts, delay, err := set.Attempts()
		if want.problem != "" {
			assert.ErrorContains(t, err, want.problem)
		}
		assert.Equal(t, want.attempts, attempts, strategy)
		assert.Equal(t, want.delay, delay, strategy)
	}
}
