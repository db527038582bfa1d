package flow

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/internal/limits"
)

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), value))
	return value
}

func TestSequences(t *testing.T) {
	t.Parallel()
	for sequence, want := range map[string]string{
		`{count: 2}`:                               `"0" "1"`,
		`{count: 0}`:                               ``,
		`{start: " 7 ", count: "2"}`:               `"7" "8"`,
		`{start: 1, end: -1}`:                      `"1" "0" "-1"`,
		`{start: 9, end: 10, format: "n%02x"}`:     `"n09" "n0a"`,
		`{count: -1}`:                              `withSequence.count is negative`,
		`{end: "1.5"}`:                             `withSequence.end is not a whole number`,
		`{end: "99999999999999999999"}`:            `withSequence.end is not a whole number`,
		`{count: 1, format: '%d%d%d%d%d%d%d%d%d'}`: `withSequence.format has 9 verbs, which is over the limit of 8`,
	} {
		list, err := sequenceItems(*decode[v1alpha1.Sequence](t, sequence), limits.LoopItems)
		var got []string
		if err != nil {
			got = append(got, err.Error())
		}
		for i := range list.count {
			got = append(got, string(list.value(i)))
		}
		assert.Equal(t, want, strings.Join(got, " "), sequence)
	}
	_, err := sequenceItems(*decode[v1alpha1.Sequence](t, `{start: "-1000000000000", end: "1000000000000"}`), limits.LoopItems)
	assert.ErrorContains(t, err, "2000000000001 items, which is over the limit")
}

func TestBackoff(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		backoff  string
		attempts int
		want     string
	}{
		{`{duration: "10"}`, 5, "10 seconds"},
		{`{duration: 1m, factor: 2}`, 1, "1 minute 0 seconds"},
		{`{duration: 45s, factor: "2"}`, 3, "3 minutes 0 seconds"},
		{`{duration: 1m, factor: 2, cap: 90m}`, 5000, "1 hour 30 minutes"},
	} {
		wait, err := backoffAfter(decode[v1alpha1.Backoff](t, test.backoff), test.attempts)
		require.NoError(t, err)
		assert.Equal(t, test.want, spellDuration(wait), test.backoff)
	}
	wait, err := backoffAfter(decode[v1alpha1.Backoff](t, `{duration: 1m, factor: 2}`), 5000)
	require.NoError(t, err)
	assert.Greater(t, wait, 24*time.Hour, "a wait does not overflow")
	_, err = backoffAfter(decode[v1alpha1.Backoff](t, `{duration: 1m, cap: soon}`), 1)
	assert.ErrorContains(t, err, "backoff.cap")
}

func TestWhatEachPolicyRetries(t *testing.T) {
	t.Parallel()
	attempts := []*v1alpha1.NodeStatus{
		{Name: "failed", Phase: v1alpha1.NodeFailed}, {Name: "error", Phase: v1alpha1.NodeError},
		{Name: "timeout", Phase: v1alpha1.NodeError, Message: "dial tcp: i/o timeout"}, {Name: "matched", Phase: v1alpha1.NodeFailed, Message: "spot"},
	}
	for strategy, want := range map[string]string{
		`{}`:                              "failed matched",
		`{expression: "true"}`:            "failed error timeout matched",
		`{retryPolicy: Always}`:           "failed error timeout matched",
		`{retryPolicy: OnError}`:          "error timeout",
		`{retryPolicy: OnTransientError}`: "timeout matched",
	} {
		var got []string
		for _, attempt := range attempts {
			if retriesOn(decode[v1alpha1.RetryStrategy](t, strategy), attempt, regexp.MustCompile("spot")) {
				got = append(got, attempt.Name)
			}
		}
		assert.Equal(t, want, strings.Join(got, " "), strategy)
	}
}

func TestALoopsOutcomeDoesNotDependOnWhichItemEndsFirst(t *testing.T) {
	t.Parallel()
	step := decode[v1alpha1.WorkflowStep](t, `{continueOn: {error: true}}`)
	items := []*v1alpha1.NodeStatus{
		{Phase: v1alpha1.NodeError}, {Phase: v1alpha1.NodeFailed}, {Phase: v1alpha1.NodeFailed}, {Phase: v1alpha1.NodeError}, {Phase: v1alpha1.NodeRunning}, nil,
	}
	for _, order := range [][]int{{0, 1, 2, 3, 4, 5}, {5, 4, 3, 2, 1, 0}, {2, 5, 3, 0, 4, 1}} {
		var o outcome
		for _, i := range order {
			o.add(items[i], true)
			o.note(&call{Call: scope.Call{Step: step, Item: &scope.Item{Index: i}}}, items[i])
		}
		assert.Same(t, items[1], o.culprit.node)
		assert.Same(t, items[3], o.last.node)
		assert.Equal(t, []int{1, 1}, []int{o.unstarted, o.unfinished})
	}
}

func TestWhichFinishedNodesWereRunning(t *testing.T) {
	t.Parallel()
	for node, want := range map[string]bool{
		`{type: Pod, phase: Succeeded}`:                                 true,
		`{type: Pod, phase: Failed, outputs: {exitCode: "1"}}`:          true,
		`{type: Steps, phase: Failed}`:                                  true,
		`{type: Pod, phase: Running}`:                                   false,
		`{type: Pod, phase: Error}`:                                     false,
		`{type: Skipped, phase: Error}`:                                 false,
		`{type: Steps, phase: Failed, reason: LockNotAcquired}`:         false,
		`{type: Pod, phase: Succeeded, memoizationStatus: {hit: true}}`: false,
	} {
		assert.Equal(t, want, wasRunning(decode[v1alpha1.NodeStatus](t, node)), node)
	}
}
