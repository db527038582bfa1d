package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/database/dbtest"
	"sluice.dev/sluice/test/internal/observer"
	"sluice.dev/sluice/test/internal/testbed"
)

// fanoutWithNeighbours is fanout with a one-pod workflow each second beside it, and the cost of each tenth of it.
func fanoutWithNeighbours(ctx context.Context, r *run) error {
	err := r.sample(aloneTime, 9, func(i int) (time.Duration, error) {
		return r.timeJob(ctx, testbed.Job{Name: fmt.Sprintf("alone-%d", i)})
	})
	if err != nil {
		return err
	}
	var beside, wall, cost []float64
	base, stepsDone := r.podCount(), make(chan struct{})
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return fanout(ctx, r) })
	group.Go(func() (err error) {
		defer close(stepsDone)
		wall, cost, err = r.deciles(ctx, base)
		return err
	})
	group.Go(func() error {
		for {
			took, err := r.timeJob(ctx, testbed.Job{Name: fmt.Sprintf("beside-%d", len(beside))})
			if err != nil {
				return err
			}
			beside = append(beside, took.Seconds())
			select {
			case <-stepsDone:
				return nil
			case <-time.After(time.Second):
			}
		}
	})
	if err := group.Wait(); err != nil {
		return err
	}
	r.set(besideTime, median(beside))
	r.set(besideWorst, slices.Max(beside))
	// The first tenth also pays for expanding the loop, which would flatter the ratio.
	r.set(costDrift, cost[9]/cost[1])
	r.result.addSeries(string(besideTime), beside)
	r.result.addSeries(seriesStepWall, wall)
	r.result.addSeries(seriesStepCPU, cost)
	return nil
}

// wide runs steps under no limit, each for long enough that all have begun before the first ends.
func wide(ctx context.Context, r *run) error {
	return r.load(ctx, 0, 1, testbed.Job{Waves: []int{r.size}, Runtime: time.Duration(r.size) * 5 * time.Millisecond})
}

// offloadedFanout is fanout with the nodes in PostgreSQL.
func offloadedFanout(ctx context.Context, r *run) error {
	server, err := dbtest.Start(ctx, dbtest.PostgreSQL)
	if err != nil {
		return err
	}
	defer server.Stop()
	db, err := server.Create(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }() // The server goes too.
	if _, err := r.Kube.CoreV1().Secrets(testbed.ControllerNamespace).Create(ctx, dbtest.Secret(), metav1.CreateOptions{}); err != nil {
		return err
	}
	if err := r.SetKey(ctx, testbed.ControllerNamespace, testbed.ConfigName, "persistence", "{nodeStatusOffLoad: true, "+db.Connection(nil, "")+"}"); err != nil {
		return err
	}
	// A new start is sure to have read the config.
	if err := r.halt(ctx); err != nil {
		return err
	}
	if _, err := r.start(ctx, "restarted"); err != nil {
		return err
	}
	if err := r.startProfile(ctx); err != nil {
		return err
	}
	return fanout(ctx, r)
}

// deciles returns the wall time and the controller's CPU time for each step, in each tenth of the fan-out.
func (r *run) deciles(ctx context.Context, next int) (wall, cost []float64, err error) {
	before, err := r.controller.Usage()
	if err != nil {
		return nil, nil, err
	}
	began, steps, tenth := time.Now(), 0, float64(r.size)/10
	for decile := 1; decile <= 10; decile++ {
		err := r.Observer.Wait(ctx, func(h *observer.History) bool {
			for ; next < len(h.Pods); next++ {
				if len(h.Pods[next].StepLocks) > 0 {
					steps++
				}
			}
			return steps >= decile*r.size/10
		})
		if err != nil {
			return nil, nil, err
		}
		now, err := r.controller.Usage()
		if err != nil {
			return nil, nil, err
		}
		wall, cost = append(wall, time.Since(began).Seconds()/tenth), append(cost, (now.CPU-before.CPU).Seconds()/tenth)
		began, before = time.Now(), now
	}
	return wall, cost, nil
}

// configMaps compares the memory of a controller with a semaphore in use: alone, while unrelated ConfigMaps pour
// into its namespace, and after a start beside them.
func configMaps(ctx context.Context, r *run) error {
	peak := func(f figure, name string) error {
		if _, err := r.timeJob(ctx, testbed.Job{Name: name, WorkflowLocks: poolLock}); err != nil {
			return err
		}
		usage, err := r.controller.Usage()
		r.set(f, float64(usage.PeakMemory))
		return err
	}
	if err := r.SetLimit(ctx, pool, 2); err != nil {
		return err
	}
	if err := r.Submit(ctx, testbed.Job{Name: "holder", WorkflowLocks: poolLock, Endless: true}); err != nil {
		return err
	}
	if err := peak(aloneMemory, "alone"); err != nil {
		return err
	}
	err := r.meter(ctx, func() error {
		return testbed.Each(ctx, r.size, func(ctx context.Context, i int) error {
			text := rand.Text()
			_, err := r.Kube.CoreV1().ConfigMaps(testbed.Namespace).Create(ctx, &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s%d", testbed.Ballast, i)},
				Data:       map[string]string{"text": strings.Repeat(text, 40_000/len(text))},
			}, metav1.CreateOptions{})
			return err
		})
	})
	if err != nil {
		return err
	}
	if err := r.halt(ctx); err != nil {
		return err
	}
	took, err := r.start(ctx, "restarted")
	if err != nil {
		return err
	}
	r.setTime(firstPod, took)
	return peak(restartMemory, "beside")
}

// soak runs two workflows a second, each with a lock name of its own, which the controller then deletes.
func soak(ctx context.Context, r *run) error {
	if err := r.SetLimit(ctx, pool, 2); err != nil {
		return err
	}
	var memory []float64
	err := r.meter(ctx, func() error {
		tick := time.NewTicker(time.Second / 2)
		defer tick.Stop()
		for i := range 2 * r.size {
			<-tick.C
			name := fmt.Sprintf("soak-%d", i)
			err := r.Submit(ctx, testbed.Job{
				Name: name, Waves: []int{1, 2}, Runtime: stepTime, WorkflowLocks: []testbed.Lock{{Name: name}}, StepLocks: poolLock,
				PodGC: v1alpha1.PodGCOnPodCompletion, Expires: true,
			})
			if err != nil {
				return err
			}
			usage, err := r.controller.Usage()
			if err != nil {
				return err
			}
			memory = append(memory, float64(usage.Memory))
		}
		if _, err := r.Observer.CatchUp(ctx); err != nil {
			return err
		}
		return r.Observer.Wait(ctx, func(h *observer.History) bool { return h.Open() == 0 })
	})
	if err != nil {
		return err
	}
	var tenths []float64
	for i := range 10 {
		tenths = append(tenths, median(memory[i*len(memory)/10:(i+1)*len(memory)/10]))
	}
	r.result.addSeries(seriesMemory, tenths)
	r.set(memoryDrift, tenths[9]/tenths[2]) // The heap is still finding its size in the first two.
	return nil
}
