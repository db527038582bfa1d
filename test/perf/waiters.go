package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/simnode"
	"sluice.dev/sluice/test/internal/observer"
	"sluice.dev/sluice/test/internal/testbed"
)

// queueUp leaves one workflow holding a semaphore of one slot, and the rest of count waiting.
func (r *run) queueUp(ctx context.Context, count int) error {
	job, first := testbed.Job{WorkflowLocks: poolLock, Endless: true}, r.podCount()
	if err := r.SetLimit(ctx, pool, 1); err != nil {
		return err
	}
	if err := r.submitAll(ctx, "queued", count, job); err != nil {
		return err
	}
	if _, err := r.awaitPod(ctx, first); err != nil {
		return err
	}
	return r.settle(ctx)
}

// handOver ends the holder's pod, and times from when that was stored until the next pod was.
func (r *run) handOver(ctx context.Context, f figure) error {
	return r.sample(f, 9, func(int) (took time.Duration, err error) {
		// A peer that polls is never quiet for long, so this is a plain pause.
		if err := testbed.Sleep(ctx, quiet/4); err != nil {
			return 0, err
		}
		next := r.podCount()
		holder, err := r.awaitPod(ctx, next-1)
		if err != nil {
			return 0, err
		}
		if err := r.Node.End(ctx, testbed.Namespace, holder.Name, simnode.Outcome{}); err != nil {
			return 0, err
		}
		err = r.Observer.Wait(ctx, func(h *observer.History) bool {
			if len(h.Pods) > next {
				took = h.Pods[next].Created.Time.Sub(h.Pods[next-1].Stopped.Time)
			}
			return len(h.Pods) > next
		})
		return took, err
	})
}

func waiters(ctx context.Context, r *run) error { return r.backlog(ctx, 0) }

// waitersWithHistory restarts beside five finished workflows for every three that wait.
func waitersWithHistory(ctx context.Context, r *run) error { return r.backlog(ctx, r.size*5/3) }

// backlog takes all the figures of a deep queue from one, since building it is the slow part.
func (r *run) backlog(ctx context.Context, finished int) error {
	err := r.meter(ctx, func() error {
		began := time.Now()
		err := r.queueUp(ctx, r.size+1)
		r.setTime(elapsed, time.Since(began)-quiet)
		return err
	})
	if err != nil {
		return err
	}
	if err := r.rest(ctx); err != nil {
		return err
	}
	if err := r.handOver(ctx, handoverTime); err != nil || r.kind == kindFloor {
		return err
	}
	if err := r.settle(ctx); err != nil {
		return err
	}
	return r.restart(ctx, finished)
}

func (r *run) rest(ctx context.Context) error {
	before := r.controller.Proxy.Counts()
	if err := testbed.Sleep(ctx, max(20*time.Second/time.Duration(r.shrink), quiet)); err != nil {
		return err
	}
	totals := r.controller.Proxy.Counts().Since(before).Totals()
	r.set(restRequests, float64(totals.Requests()-totals.Watches)) // The API server ends watches in its own time.
	usage, err := r.controller.Usage()
	r.set(restMemory, float64(usage.Memory))
	return err
}

// restart times from the start of a new process, with a slot free, until the next pod exists.
func (r *run) restart(ctx context.Context, finished int) error {
	if err := r.halt(ctx); err != nil {
		return err
	}
	if err := r.plantFinished(ctx, finished); err != nil {
		return fmt.Errorf("storing finished workflows: %w", err)
	}
	if err := r.SetLimit(ctx, pool, 2); err != nil {
		return err
	}
	for f, selector := range map[figure]string{listTime: "", listOpenTime: v1alpha1.LabelCompleted + "!=true"} {
		if err := r.timeList(ctx, f, selector); err != nil {
			return fmt.Errorf("listing workflows: %w", err)
		}
	}
	next, began := r.podCount(), time.Now()
	if err := r.launch(ctx); err != nil {
		return err
	}
	pod, err := r.awaitPod(ctx, next)
	if err != nil {
		return err
	}
	r.setTime(firstPod, pod.Created.Time.Sub(began))
	r.set(restartRatio, r.result.Figures[firstPod]/r.result.Figures[listTime])
	if err := testbed.Sleep(ctx, max(10*time.Second/time.Duration(r.shrink), quiet)); err != nil {
		return err
	}
	usage, err := r.controller.Usage()
	r.set(restartMemory, float64(usage.PeakMemory))
	return err
}

// plantFinished copies the warm-up workflow, as this controller finished it, straight into etcd.
// Running that many would take most of an hour.
func (r *run) plantFinished(ctx context.Context, count int) error {
	const model = "warm-up"
	original, err := r.Argo.Workflows(testbed.Namespace).Get(ctx, model, metav1.GetOptions{})
	if err != nil {
		return err
	}
	stored, err := r.Store.Get(ctx, testbed.WorkflowKey(model))
	if err != nil {
		return err
	}
	err = testbed.Each(ctx, count, func(ctx context.Context, i int) error {
		name := fmt.Sprintf("%s%d", testbed.Ballast, i)
		value := bytes.ReplaceAll(stored.Kvs[0].Value, []byte(model), []byte(name))
		_, err := r.Store.Put(ctx, testbed.WorkflowKey(name), string(bytes.ReplaceAll(value, []byte(original.UID), []byte(uuid.NewUUID()))))
		return err
	})
	// A consistent list fails until the API server's cache has taken them all in.
	for err == nil && ctx.Err() == nil {
		if _, behind := r.Argo.Workflows(testbed.Namespace).List(ctx, metav1.ListOptions{LabelSelector: "none"}); behind == nil {
			break
		}
	}
	return err
}

// timeList times a list from the API server's cache, through the proxy, by a client that decodes nothing.
func (r *run) timeList(ctx context.Context, f figure, selector string) error {
	config := r.controller.Proxy.Config()
	config.DisableCompression = true
	client, err := v1alpha1.NewClient(config)
	if err != nil {
		return err
	}
	began := time.Now()
	body, err := client.RESTClient().Get().Namespace(testbed.Namespace).Resource(v1alpha1.ResourceWorkflows).
		Param("resourceVersion", "0").Param("labelSelector", selector).Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(io.Discard, body)
	r.setTime(f, time.Since(began))
	return err
}
