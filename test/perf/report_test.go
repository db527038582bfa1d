package main

import (
	"encoding/xml"
	"testing"

	"github.com/stretchr/testify/require"
)

func drainRun(column string, k kind, seconds float64) result {
	return result{Workload: "drain", Size: 300, Column: column, Kind: k, Build: "1", Figures: map[figure]float64{elapsed: seconds, cpu: 1}}
}

func TestVerdict(t *testing.T) {
	once := func(value float64) spread { return spread{median: value, high: value, runs: 1} }
	five, none := target{factor: 5}, target{}
	require.Equal(t, "met", five.verdict(once(2), once(10), once(1)))
	require.Equal(t, "missed", five.verdict(once(2.1), once(10), once(2)))
	require.Equal(t, "missed", five.verdict(once(3), once(10), spread{}))
	require.Equal(t, "out of reach; within 1.3× of the floor", five.verdict(once(5), once(10), once(4)))
	require.Equal(t, "out of reach; not within 1.3× of the floor", five.verdict(once(6), once(10), once(4)))
	require.Equal(t, "no peer", five.verdict(once(1), spread{}, once(1)))
	require.Equal(t, "met", none.verdict(once(0), spread{}, spread{}))
	require.Equal(t, "missed", none.verdict(spread{high: 1, runs: 3}, spread{}, spread{}))
}

func TestReportComparesWithTheBetterTuningAndLeavesFailedRunsOut(t *testing.T) {
	failed := drainRun("sluice", kindSluice, 0.1)
	failed.Error = "over the limit"
	s := &results{Runs: []result{
		drainRun("sluice", kindSluice, 4), drainRun("sluice", kindSluice, 9), drainRun("sluice", kindSluice, 5), failed,
		drainRun("peer-slow", kindPeer, 60), drainRun("peer-fast", kindPeer, 30), drainRun("floor", kindFloor, 4),
	}}
	require.Contains(t, s.markdown(), "| Time | 5.00 s (4.00 s–9.00 s) | 30.0 s | 4.00 s | 6.00× | 1.25× | 5× | met |")
	require.Contains(t, s.markdown(), "**sluice failed:** over the limit")
	require.NoError(t, xml.Unmarshal([]byte(s.plot()), new(struct{})))
	require.Contains(t, s.plot(), "peer-fast")
}

func TestResumingRunsOnlyWhatIsMissingForThisBuild(t *testing.T) {
	s := settings{out: t.TempDir(), qps: 1000, shrink: 1}
	saved, err := openResults(s)
	require.NoError(t, err)
	saved.add(drainRun("sluice", kindSluice, 4))
	require.NoError(t, saved.save())

	saved, err = openResults(s)
	require.NoError(t, err)
	drain := []workload{{name: "drain"}}
	require.Len(t, plan(saved, drain, []column{{name: "sluice", build: "1"}}, 3), 2)
	require.Len(t, plan(saved, drain, []column{{name: "sluice", build: "2"}}, 3), 3)
	rebuilt := drainRun("sluice", kindSluice, 3)
	rebuilt.Build = "2"
	saved.add(rebuilt)
	require.Equal(t, []result{rebuilt}, saved.Runs)

	s.qps = 20
	_, err = openResults(s)
	require.ErrorContains(t, err, "choose another folder")
}

func TestPeerTunings(t *testing.T) {
	columns, err := settings{peer: "argo", peerEnv: "fast: A=1 B=x:y; slow:A=2;"}.peerColumns()
	require.NoError(t, err)
	tunings := map[string][]string{}
	for _, c := range columns {
		tunings[c.name] = c.env
	}
	require.Equal(t, map[string][]string{"peer-defaults": nil, "peer-fast": {"A=1", "B=x:y"}, "peer-slow": {"A=2"}}, tunings)

	for env, want := range map[string]string{"A=1; A=2": "already a column peer-tuned", "fast: A": `"A" is not KEY=value`} {
		_, err := settings{peer: "argo", peerEnv: env}.peerColumns()
		require.ErrorContains(t, err, want)
	}
	_, err = settings{columns: "peer"}.pickColumns()
	require.ErrorContains(t, err, `no column is named "peer"`)
}
