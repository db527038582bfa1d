package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/test/internal/observer"
	"sluice.dev/sluice/test/internal/proxy"
	"sluice.dev/sluice/test/internal/testbed"
)

type fault struct {
	name   string
	weight int
	inject func(*trial, context.Context, *rand.Rand) error
}

// The proxies' faults last beyond their inject, and so overlap the next ones. The slow ones have little weight.
var faults = []fault{
	{"kill -9", 4, (*trial).kill},
	{"hung leader", 1, (*trial).hang},
	{"rolling restart", 1, (*trial).roll},
	{"API server restart", 0, (*trial).restartAPIServer},
	{"429", 4, (*trial).throttle},
	{"5xx", 5, (*trial).refuse},
	{"lost replies", 7, (*trial).loseReplies},
	{"lagging watch", 6, (*trial).lag},
	{"expired watch", 4, (*trial).expire},
	{"pods deleted", 3, (*trial).deletePods},
	{"workflows deleted", 3, (*trial).deleteWorkflows},
	{"workflows stopped", 2, (*trial).stopWorkflows},
}

// drawSchedule has every fault once, if there is room, and draws the rest by weight.
func drawSchedule(dice *rand.Rand, length int) []fault {
	var urn []fault
	for _, f := range faults {
		urn = append(urn, slices.Repeat([]fault{f}, f.weight)...)
	}
	schedule := slices.Clone(faults)
	for len(schedule) < length {
		schedule = append(schedule, oneOf(dice, urn...))
	}
	dice.Shuffle(len(schedule), func(i, j int) { schedule[i], schedule[j] = schedule[j], schedule[i] })
	return schedule[:length]
}

// kill mostly strikes the leader. It comes back as a restarted container does, under its name, or as a new pod.
func (t *trial) kill(ctx context.Context, dice *rand.Rand) error {
	spare, rename := dice.IntN(5) == 0, dice.IntN(2) == 0
	leader, standby, err := t.fleet.roles(ctx)
	if err != nil {
		return err
	}
	if spare {
		leader = standby
	}
	leader.replace(rename, func(r *testbed.Replica) { r.Kill() })
	return nil
}

// hang freezes the leader until the standby has had the lease for a moment, and lets it come back.
func (t *trial) hang(ctx context.Context, dice *rand.Rand) error {
	leader, standby, err := t.fleet.roles(ctx)
	if err != nil {
		return err
	}
	frozen, _ := leader.current()
	frozen.Freeze()
	defer frozen.Thaw()
	if err := t.fleet.awaitLead(ctx, standby); err != nil {
		return err
	}
	return testbed.Sleep(ctx, between(dice, 0, time.Second))
}

// roll replaces the standby and then the leader. The hand-over lasts from the leader's SIGTERM until its successor
// has written a workflow that was submitted after the leader had gone.
func (t *trial) roll(ctx context.Context, _ *rand.Rand) error {
	if err := testbed.Sleep(ctx, time.Until(t.calmAt)); err != nil {
		return err
	}
	var unclean error
	terminate := func(r *testbed.Replica) { unclean = r.Terminate(30 * time.Second) }
	_, standby, err := t.fleet.roles(ctx)
	if err != nil {
		return err
	}
	standby.replace(true, terminate)
	if err := t.fleet.awaitReady(ctx); err != nil {
		return err
	}
	leader, _, err := t.fleet.roles(ctx)
	if err != nil {
		return err
	}
	began, canary := time.Now(), fmt.Sprintf("canary-%d", len(t.summary.Schedule))
	leader.replace(true, terminate)
	if err := t.submit(ctx, []testbed.Job{{Name: canary, Priority: 2}}); err != nil {
		return err
	}
	var seen observer.Moment
	err = t.await(ctx, "a new leader", func(h *observer.History) bool { seen = h.Workflows[canary].Seen; return seen.Happened() })
	if err != nil {
		return err
	}
	took := seen.Time.Sub(began)
	t.summary.HandOvers = append(t.summary.HandOvers, took.Seconds())
	if t.handOver > 0 && took > t.handOver {
		t.summary.add(observer.Violation{Rule: ruleHandOver, Detail: fmt.Sprintf("the hand-over at %s took %s (the leader's exit: %v)", began.Format(time.TimeOnly), took, unclean)})
	}
	return nil
}

func (t *trial) restartAPIServer(ctx context.Context, _ *rand.Rand) error {
	began := time.Now()
	err := t.RestartAPIServer(ctx)
	t.tolerance.Outages = append(t.tolerance.Outages, observer.Period{From: began, To: time.Now()})
	return err
}

// spoil sets a fault on the proxies of both replicas.
func (t *trial) spoil(dice *rand.Rand, set func(p *proxy.Proxy, period time.Duration)) time.Duration {
	period := between(dice, 300*time.Millisecond, 2*time.Second)
	for _, r := range t.fleet.replicas {
		set(r.Proxy, period)
	}
	if end := time.Now().Add(period); end.After(t.calmAt) {
		t.calmAt = end
	}
	return period
}

func (t *trial) throttle(_ context.Context, dice *rand.Rand) error {
	share := oneOf(dice, 0.1, 0.3, 0.8)
	t.spoil(dice, func(p *proxy.Proxy, period time.Duration) { p.Refuse(http.StatusTooManyRequests, share, period) })
	return nil
}

func (t *trial) refuse(_ context.Context, dice *rand.Rand) error {
	code := oneOf(dice, http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout)
	share := oneOf(dice, 0.1, 0.3, 0.8)
	t.spoil(dice, func(p *proxy.Proxy, period time.Duration) { p.Refuse(code, share, period) })
	return nil
}

// loseReplies includes 429, after which client-go sends the write again without telling its caller.
func (t *trial) loseReplies(_ context.Context, dice *rand.Rand) error {
	code := oneOf(dice, 0, 0, http.StatusInternalServerError, http.StatusGatewayTimeout, http.StatusTooManyRequests)
	share := oneOf(dice, 0.2, 0.5, 1)
	t.spoil(dice, func(p *proxy.Proxy, period time.Duration) { p.LoseReplies(code, share, period) })
	return nil
}

func drawResource(dice *rand.Rand) string {
	return oneOf(dice, "pods", "pods", "workflows", "workflows", "configmaps", "workflowtasksets")
}

func (t *trial) lag(_ context.Context, dice *rand.Rand) error {
	resource, began := drawResource(dice), time.Now()
	period := t.spoil(dice, func(p *proxy.Proxy, period time.Duration) { p.LagWatches(resource, period) })
	if resource == "configmaps" {
		t.tolerance.Outages = append(t.tolerance.Outages, observer.Period{From: began, To: began.Add(period)})
	}
	return nil
}

func (t *trial) expire(_ context.Context, dice *rand.Rand) error {
	resource := drawResource(dice)
	for _, r := range t.fleet.replicas {
		r.Proxy.ExpireWatches(resource)
	}
	return nil
}

// disturb acts on up to five of the names that choose returns. Each maps to its workflow.
func (t *trial) disturb(choose func(*observer.History) map[string]string, act func(name string) error) error {
	var victims map[string]string
	t.Observer.Read(func(h *observer.History) { victims = choose(h) })
	done := 0
	for name, workflow := range victims {
		if _, ours := t.jobs[workflow]; !ours || done == 5 {
			continue
		}
		done++
		t.disturbed[workflow] = true
		if err := act(name); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// deletePods takes pods that run, and pods that have ended but whose outcome may not be stored yet.
func (t *trial) deletePods(ctx context.Context, _ *rand.Rand) error {
	return t.disturb(func(h *observer.History) map[string]string {
		pods := map[string]string{}
		for _, pod := range h.Pods {
			if !pod.Deleted.Happened() && (!pod.Stopped.Happened() || pod.Pinned) {
				pods[pod.Name] = pod.Workflow
			}
		}
		return pods
	}, func(name string) error {
		return t.Kube.CoreV1().Pods(testbed.Namespace).Delete(ctx, name, metav1.DeleteOptions{})
	})
}

// holdersAndWaiters returns about as many of the one as of the other.
func holdersAndWaiters(h *observer.History) map[string]string {
	chosen, count := map[string]string{}, map[bool]int{}
	for name, workflow := range h.Workflows {
		if holds := len(workflow.Holding) > 0; !workflow.Over() && count[holds] < 3 {
			count[holds]++
			chosen[name] = name
		}
	}
	return chosen
}

func (t *trial) deleteWorkflows(ctx context.Context, _ *rand.Rand) error {
	return t.disturb(holdersAndWaiters, func(name string) error {
		return t.Argo.Workflows(testbed.Namespace).Delete(ctx, name, metav1.DeleteOptions{})
	})
}

func (t *trial) stopWorkflows(ctx context.Context, dice *rand.Rand) error {
	patch := fmt.Appendf(nil, `{"spec":{"shutdown":%q}}`, oneOf(dice, "Stop", "Terminate"))
	return t.disturb(holdersAndWaiters, func(name string) error {
		_, err := t.Argo.Workflows(testbed.Namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}
