package main

import (
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/test/e2e/harness"
	"sluice.dev/sluice/test/internal/observer"
	"sluice.dev/sluice/test/internal/testbed"
)

func TestChaos(t *testing.T) {
	controller := harness.Build(t, "workflow-controller")
	// The folder outlives the test, for the evidence.
	base := settings{controller: controller, out: filepath.Join(harness.Root(t), "out", "chaos"), seed: 1, lease: 3 * time.Second, patience: time.Minute}

	t.Run("the controller keeps its promises through every sort of fault", func(t *testing.T) {
		t.Parallel()
		s := base
		s.workflows, s.faults = 150, len(faults)
		outcome, err := s.run(t.Context(), t.Output())
		require.NoError(t, err)
		require.Empty(t, outcome.Violations)
		require.Len(t, outcome.Faults, len(faults))
		require.Greater(t, outcome.Outcomes["Succeeded"], 100)
		require.Positive(t, outcome.Coverage.Filling)
		require.Positive(t, outcome.Requests)
	})

	t.Run("the observer catches a controller that is shown a false limit", func(t *testing.T) {
		t.Parallel()
		s := base
		s.out, s.workflows, s.sabotage = t.TempDir(), 10, true
		outcome, err := s.run(t.Context(), t.Output())
		require.NoError(t, err)
		require.NotEmpty(t, outcome.Violations)
		for _, violation := range outcome.Violations {
			require.Equal(t, observer.OverLimit, violation.Rule, violation.Detail)
			require.Contains(t, violation.Detail, fixed.String())
		}
		evidence, err := filepath.Glob(filepath.Join(s.out, "*", "workflow-"+outcome.Violations[0].Workflows[0]+".json"))
		require.NoError(t, err)
		require.Len(t, evidence, 1)
	})
}

func TestTheSeedDecidesTheScheduleAndTheLoad(t *testing.T) {
	draw := func(seed uint64) (names []string, job testbed.Job) {
		dice := rand.New(rand.NewPCG(seed, 0))
		for _, f := range drawSchedule(dice, roundFaults) {
			names = append(names, f.name)
		}
		return names, drawJob(dice)
	}
	schedule, job := draw(1)
	again, sameJob := draw(1)
	other, _ := draw(2)
	require.Equal(t, schedule, again)
	require.Equal(t, job, sameJob)
	require.NotEqual(t, schedule, other)
	for _, f := range faults {
		require.Contains(t, schedule, f.name)
	}
}
