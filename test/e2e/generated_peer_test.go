//go:build peer

package e2e

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/test/internal/differential"
)

var (
	peerSeed      = flag.Uint64("seed", 1, "the seed of the first generated workflow")
	peerCount     = flag.Uint64("count", 2000, "how many workflows to generate")
	peerImageless = flag.Uint64("imageless", 300, "how many more to generate with resource, data, http and plugin steps")
	peerCases     = flag.String("cases", "", "a YAML file of cases by name, to run in place of generated ones")
	peerShrink    = flag.Int("shrink", 5, "how many kinds of difference to shrink")
	peerCache     = flag.String("cache", "", "the folder that keeps Argo's outcomes")
	peerPatience  = flag.Duration("patience", 10*time.Second, "how long nothing may happen before a workflow counts as stuck")
)

const (
	generatedBatch = 200
	shrinkRounds   = 4
	sampleSize     = 40
)

// peerPair is both controllers, each in a namespace of its own.
type peerPair struct {
	t      *testing.T
	argo   differential.Cache
	sluice differential.Run
}

func startPeerPair(t *testing.T) *peerPair {
	cluster := startPeerCluster(t, peerV4)
	start := func(name peerName, namespace string) differential.Run {
		e := newPeerEnv(t, cluster, peerV4, namespace)
		e.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: workflow-controller-configmap},
			data: {nodeEvents: "enabled: false\n", workflowEvents: "enabled: false\n", disableAgentPodCreation: "true"}}`)
		e.args = []string{"--qps=1000", "--burst=1000", "--loglevel=error", "--workflow-workers=4"}
		e.start(name, "LEADER_ELECTION_DISABLE=true", "DEFAULT_REQUEUE_TIME=500ms", "GOGC=400")
		// The first workflow also waits for the controller to start.
		runner := &differential.Runner{Client: cluster.Client, Namespace: namespace, Patience: 2 * time.Minute}
		_, err := runner.Run(t.Context(), []differential.Case{{Spec: []byte(`{"entrypoint": "main", "templates": [{"name": "main", "suspend": {"duration": "0"}}]}`)}})
		require.NoError(t, err)
		runner.Patience = *peerPatience
		return runner.Run
	}
	return &peerPair{t: t, argo: differential.Cache{Dir: cmp.Or(*peerCache, t.TempDir()), Run: start(peerArgo, "side-one")}, sluice: start(peerSluice, "side-two")}
}

func (p *peerPair) compare(ctx context.Context, cases []differential.Case) (comparisons []differential.Comparison, err error) {
	for batch := range slices.Chunk(cases, generatedBatch) {
		var argo, sluice []differential.Trace
		both, ctx := errgroup.WithContext(ctx)
		both.Go(func() (err error) { argo, err = p.argo.Get(ctx, batch); return err })
		both.Go(func() (err error) { sluice, err = p.sluice(ctx, batch); return err })
		if err := both.Wait(); err != nil {
			return nil, err
		}
		for i, c := range batch {
			comparisons = append(comparisons, differential.Comparison{Case: c, Argo: outcomeOf(p.t, argo[i]), Sluice: outcomeOf(p.t, sluice[i])})
		}
		p.t.Logf("%s compared %d of %d", time.Now().Format(time.TimeOnly), len(comparisons), len(cases))
	}
	return comparisons, nil
}

// TestPeerGenerated runs generated workflows under both controllers, and reports the smallest of each kind of difference.
func TestPeerGenerated(t *testing.T) {
	names, cases, deliberate := peerCaseList(t)
	p := startPeerPair(t)
	comparisons, err := p.compare(t.Context(), cases)
	require.NoError(t, err)
	byKind, phases, rows, same, pods := map[string][]int{}, map[string]int{}, map[string]int{}, 0, 0
	for i, c := range comparisons {
		kind, excepted := c.Kind(), c.Excepted()
		if row := deliberate[names[i]]; row != "" {
			assert.NotEmpty(t, kind, "%s does not differ", names[i])
			assert.Contains(t, string(readFile(t, "../../docs/compatibility.md")), "\n| "+row+" |")
			continue
		}
		byKind[kind] = append(byKind[kind], i)
		phases[c.Argo.Phase()]++
		pods += c.Argo.Pods()
		if kind == "" && len(excepted) == 0 {
			same++
		}
		for _, row := range excepted {
			rows[row]++
		}
	}
	t.Logf("%d of %d agree; %d of those in every fact. Under Argo they make %d pods, and end as %v", len(byKind[""]), len(cases), same, pods, phases)
	for _, row := range slices.Sorted(maps.Keys(rows)) {
		t.Logf("%4d differ on purpose: %s", rows[row], row)
	}
	if *peerRecord {
		recordSample(t, names, comparisons, byKind[""])
	}
	delete(byKind, "")

	var smallest []differential.Comparison
	commonestFirst := func(a, b string) int { return cmp.Or(len(byKind[b])-len(byKind[a]), cmp.Compare(a, b)) }
	for _, kind := range slices.SortedFunc(maps.Keys(byKind), commonestFirst) {
		indexes := byKind[kind]
		slices.SortFunc(indexes, func(a, b int) int { return cases[a].Size() - cases[b].Size() })
		smallest = append(smallest, comparisons[indexes[0]])
		if *peerCases == "" {
			indexes = indexes[:1]
		}
		for _, i := range indexes {
			t.Errorf("=== %s, one of %d: %s\n%s", names[i], len(byKind[kind]), kind, comparisons[i])
		}
	}
	shrunk, err := differential.Shrink(t.Context(), p.compare, smallest[:min(len(smallest), *peerShrink)], shrinkRounds)
	for _, c := range shrunk {
		t.Logf("=== shrunk: %s\n%s", c.Kind(), c)
	}
	require.NoError(t, err)
}

// peerCaseList also returns, by name, the row of each written case that differs on purpose.
func peerCaseList(t *testing.T) (names []string, cases []differential.Case, deliberate map[string]string) {
	if *peerCases == "" {
		for seed := *peerSeed; seed < *peerSeed+*peerCount; seed++ {
			names, cases = append(names, fmt.Sprintf("seed %d", seed)), append(cases, differential.Generate(seed))
		}
		for seed := *peerSeed; seed < *peerSeed+*peerImageless; seed++ {
			names, cases = append(names, fmt.Sprintf("imageless seed %d", seed)), append(cases, differential.GenerateImageless(seed))
		}
		return names, cases, nil
	}
	var named map[string]struct {
		differential.Case

		Deliberate string `json:"deliberate"`
	}
	deliberate = map[string]string{}
	require.NoError(t, yaml.UnmarshalStrict(readFile(t, *peerCases), &named))
	for _, name := range slices.Sorted(maps.Keys(named)) {
		names, cases = append(names, name), append(cases, named[name].Case)
		deliberate[name] = named[name].Deliberate
	}
	return names, cases, deliberate
}

// recordSample keeps cases on which both agree, one a line. They are kept whole, so the generator is free to change.
func recordSample(t *testing.T, names []string, comparisons []differential.Comparison, agreeing []int) {
	path := generatedSample
	if *peerCases != "" {
		path = writtenSample
	} else {
		agreeing = agreeing[:min(len(agreeing), sampleSize)]
	}
	var text []byte
	for _, i := range agreeing {
		text = append(text, differential.Record{Name: names[i], Case: comparisons[i].Case, Argo: comparisons[i].Argo}.Line()...)
	}
	require.NoError(t, os.WriteFile(path, text, 0o644))
}
