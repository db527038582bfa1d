package semaphore_test

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"sluice.dev/sluice/controller/semaphore"
)

var (
	limitsMap = semaphore.ConfigMap{Namespace: "ci", Name: "limits"}
	shared    = semaphore.Claim{Lock: semaphore.SemaphoreName("ci", "limits", "shared"), Weight: 1}
)

// backlog is a ledger with ten slots and a queue whose length stays the same.
type backlog struct {
	ledger *semaphore.Ledger
	shape
	made    int
	running []string
}

type shape struct {
	claims      func(i int) []semaphore.Claim
	namespaces  int
	annotations map[string]string
	// blocked waiters stand before the queue, in a namespace that stays full.
	blocked     bool
	parallelism int
}

func mutex(name string) semaphore.Claim {
	return semaphore.Claim{Lock: semaphore.MutexName("ci", name), Weight: 1}
}

func sharedOnly(int) []semaphore.Claim { return []semaphore.Claim{shared} }

func sharedAndOwn(i int) []semaphore.Claim { return []semaphore.Claim{shared, mutex(strconv.Itoa(i))} }

func newBacklog(s shape, waiters int) *backlog {
	b := &backlog{ledger: semaphore.New(), shape: s}
	b.ledger.Open()
	b.ledger.SetParallelism(s.parallelism, 0)
	if s.blocked {
		b.ledger.SetNamespaceParallelism("full", 1)
		b.ledger.Restore(semaphore.Workflow{UID: "occupant", Namespace: "full"}, true, nil, nil)
		for range waiters {
			b.submit("full")
		}
	}
	for range waiters + 10 {
		b.submit(strconv.Itoa(b.made % max(s.namespaces, 1)))
	}
	b.note(b.ledger.SetLimits(limitsMap, semaphore.ReadLimits(map[string]string{"shared": "10"}, s.annotations)))
	return b
}

func (b *backlog) submit(namespace string) {
	b.made++
	uid := strconv.Itoa(b.made)
	workflow := semaphore.Workflow{UID: uid, Namespace: namespace, Name: uid, Created: time.Unix(int64(b.made), 0)}
	_, effects := b.ledger.Propose(workflow, semaphore.Demand{Requests: []semaphore.Request{{Claims: b.claims(b.made)}}})
	b.note(effects)
	b.note(b.ledger.Settle(uid, true))
}

func (b *backlog) note(effects semaphore.Effects) {
	for _, woken := range effects.Wake {
		if b.ledger.Standing(woken.UID, "").Granted {
			b.running = append(b.running, woken.UID)
		}
	}
}

// handOver ends the oldest holder and adds one waiter.
func (b *backlog) handOver() {
	holder := b.running[0]
	b.running = b.running[1:]
	b.note(b.ledger.Forget(holder))
	b.submit(strconv.Itoa(b.made % max(b.namespaces, 1)))
}

func BenchmarkHandOver(b *testing.B) {
	shapes := []struct {
		name string
		shape
	}{
		{"one-lock", shape{claims: sharedOnly}},
		{"same-two-locks", shape{claims: func(int) []semaphore.Claim { return []semaphore.Claim{shared, mutex("all")} }}},
		{"own-second-lock", shape{claims: sharedAndOwn}},
		{"full-namespace", shape{claims: sharedAndOwn, blocked: true}},
		{"full-controller", shape{claims: sharedAndOwn, namespaces: 5, parallelism: 8}},
		{"fair-share", shape{claims: sharedOnly, namespaces: 100, annotations: map[string]string{semaphore.AnnotationFairShare: "namespace"}}},
		{"rate", shape{claims: sharedOnly, annotations: map[string]string{semaphore.AnnotationRate: "1000000000/h"}}},
	}
	for _, s := range shapes {
		for _, waiters := range []int{10, 30_000} {
			b.Run(fmt.Sprintf("%s/waiters=%d", s.name, waiters), func(b *testing.B) {
				queue := newBacklog(s.shape, waiters)
				for b.Loop() {
					queue.handOver()
				}
			})
		}
	}
}

func BenchmarkMemoryPerWaiter(b *testing.B) {
	const waiters = 30_000
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for b.Loop() {
		before := heap()
		queue := newBacklog(shape{claims: sharedOnly}, waiters)
		b.ReportMetric((heap()-before)/waiters, "B/waiter")
		runtime.KeepAlive(queue)
	}
}

// fanOut returns a ledger in which one workflow has 50 steps running and the rest waiting.
func fanOut(steps int) (*semaphore.Ledger, semaphore.Workflow, semaphore.Demand) {
	ledger, workflow := semaphore.New(), semaphore.Workflow{UID: "big", Namespace: "ci", Name: "big"}
	var demand semaphore.Demand
	for i := range steps {
		demand.Requests = append(demand.Requests, semaphore.Request{Node: "big-" + strconv.Itoa(i), Claims: sharedOnly(i)})
	}
	ledger.Open()
	ledger.Propose(workflow, demand)
	ledger.SetLimits(limitsMap, semaphore.ReadLimits(map[string]string{"shared": "50"}, nil))
	ledger.Propose(workflow, demand)
	ledger.Settle(workflow.UID, true)
	return ledger, workflow, demand
}

func BenchmarkProposeAgain(b *testing.B) {
	ledger, workflow, demand := fanOut(10_000)
	b.ReportAllocs()
	for b.Loop() {
		ledger.Propose(workflow, demand)
	}
}

func BenchmarkStandings(b *testing.B) {
	ledger, workflow, _ := fanOut(10_000)
	b.ReportAllocs()
	for b.Loop() {
		ledger.Standings(workflow.UID)
	}
}

func TestProposingTheSameAgainAllocatesNothing(t *testing.T) {
	ledger, workflow, demand := fanOut(10_000)
	assert.Zero(t, testing.AllocsPerRun(5, func() {
		ledger.Propose(workflow, demand)
		ledger.Settle(workflow.UID, true)
	}))
}
