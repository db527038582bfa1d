// Package simnode plays a kubelet that runs nothing: each pod ends when and how a script says.
//
// A pod that merely runs for a while costs one status write, straight from Pending to its end. One that
// is held, or any under Options.ShowRunning, is first bound and marked Running, as on a real node.
package simnode

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/podlife"
)

// Name is the node that pods are bound to. It has no Node object.
const Name = "simulated"

const workers = 16

// Options configure a node. The zero value runs every pod as its annotations say.
type Options struct {
	// Namespace limits the node to one namespace.
	Namespace string
	// Script is asked once for each pod, when it is first seen. Nil means Annotated.
	Script func(*corev1.Pod) Outcome
	// ShowRunning binds every pod and marks it Running before it ends.
	ShowRunning bool
	// Argo writes a completed WorkflowTaskResult for every pod with a wait container, as Argo's executor
	// would. Without it Argo's pods get one only for outputs, which is all that its controller needs.
	Argo bool
	// OnEnd is called after the write that ends a pod, with the time at which that write was sent.
	OnEnd func(pod *corev1.Pod, sent time.Time)
}

// Node is a running simulated node.
type Node struct {
	options Options
	client  *localcluster.Client
	pods    cache.SharedIndexInformer
	queue   workqueue.TypedRateLimitingInterface[string]
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu   sync.Mutex
	runs map[string]*run
}

// run is what the node remembers of a pod.
type run struct {
	uid      types.UID
	outcome  Outcome
	started  time.Time
	stopping time.Time
}

// Start returns once the node watches pods. It runs until Stop, or until ctx ends.
func Start(ctx context.Context, config *rest.Config, options Options) (*Node, error) {
	client, err := localcluster.Connect(config)
	if err != nil {
		return nil, err
	}
	if options.Script == nil {
		options.Script = Annotated
	}
	n := &Node{
		options: options,
		client:  client,
		pods:    podlife.NewInformer(client.Kube.CoreV1().Pods(options.Namespace), &corev1.Pod{}, nil),
		queue:   podlife.NewQueue[string](),
		runs:    map[string]*run{},
	}
	if err := podlife.Enqueue(n.pods, n.queue.Add); err != nil {
		return nil, err
	}
	ctx, n.cancel = context.WithCancel(ctx)
	n.running.Go(func() { n.pods.RunWithContext(ctx) })
	n.running.Go(func() { podlife.Work(ctx, n.queue, workers, n.sync) })
	if !cache.WaitFor(ctx, "", n.pods.HasSyncedChecker()) {
		n.Stop()
		return nil, fmt.Errorf("listing pods: %w", context.Cause(ctx))
	}
	return n, nil
}

// Stop ends the node and leaves its pods as they are.
func (n *Node) Stop() {
	n.cancel()
	n.running.Wait()
	n.client.Close()
}

func (n *Node) sync(ctx context.Context, key string) error {
	object, exists, err := n.pods.GetStore().GetByKey(key)
	if err != nil || !exists {
		n.forget(key)
		return err
	}
	pod := object.(*corev1.Pod)
	if podlife.Ended(pod) {
		n.forget(key)
		return podlife.ConfirmDeletion(ctx, n.client.Kube.CoreV1(), pod)
	}
	err = n.advance(ctx, key, pod, n.runOf(key, pod))
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // The pod has changed, so another event is on its way.
	}
	return err
}

// advance makes the pod's next write if it is due, and otherwise asks to be called when it is.
func (n *Node) advance(ctx context.Context, key string, pod *corev1.Pod, r *run) error {
	due := func(at time.Time) bool {
		left := time.Until(at)
		if left > 0 {
			n.queue.AddAfter(key, left)
		}
		return left <= 0
	}
	deadline, hasDeadline := podlife.Deadline(pod, r.started)
	overdue := hasDeadline && due(deadline)
	shown := n.options.ShowRunning || r.outcome.Hold || r.outcome.HoldStop || r.outcome.StopAfter > 0 || r.outcome.Pending != "" || r.outcome.Linger
	onlySidecarsRun := mainEnded(pod) && len(pod.Spec.Containers) == 1

	switch {
	case overdue || pod.DeletionTimestamp != nil || onlySidecarsRun:
		if r.stopping.IsZero() {
			r.stopping = time.Now()
		}
		if !r.outcome.HoldStop && due(r.stopping.Add(r.outcome.StopAfter)) {
			return n.stop(ctx, pod, r, overdue)
		}
	case shown && pod.Spec.NodeName == "":
		return podlife.Bind(ctx, n.client.Kube.CoreV1(), pod, Name)
	case shown && pod.Status.StartTime == nil:
		return n.show(ctx, pod, r)
	case !r.outcome.Hold && r.outcome.Pending == "" && !mainEnded(pod) && due(r.started.Add(r.outcome.After)):
		return n.end(ctx, pod, r.started, r.outcome)
	}
	return nil
}

func (n *Node) runOf(key string, pod *corev1.Pod) *run {
	n.mu.Lock()
	r := n.runs[key]
	n.mu.Unlock()
	if r != nil && r.uid == pod.UID {
		return r
	}
	r = &run{uid: pod.UID, outcome: n.options.Script(pod), started: time.Now()}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.runs[key] = r
	return r
}

func (n *Node) forget(key string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.runs, key)
}
