package localnode

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/internal/localcluster/podlife"
	"sluice.dev/sluice/internal/localcluster/sandbox"
)

// retryPause paces the attempts of a pod that lacks a ConfigMap, a Secret or a claim.
const retryPause = 250 * time.Millisecond

// podRun is one pod on this node, from its start until it is deleted.
type podRun struct {
	node    *Node
	pod     *corev1.Pod
	dir     string
	started time.Time
	logs    map[string]*containerLog
	// volumes maps names to folders. It is complete before any container starts.
	volumes map[string]string
	// sandbox is set, under mu, before any container starts.
	sandbox *sandbox.Pod

	// kept ends when the pod is gone, wanted when it should stop, and spared when its grace is over.
	kept, wanted, spared        context.Context
	discard, terminate, killNow context.CancelFunc

	// changed asks the node to store the status. Only the node's sync uses storedVersion.
	changed       func()
	storedVersion int

	mu        sync.Mutex
	version   int
	states    map[string]containerState
	ended     bool
	overdue   bool
	refusal   error
	killTimer *time.Timer
	killAt    time.Time
}

func newPodRun(ctx context.Context, node *Node, pod *corev1.Pod, changed func()) *podRun {
	r := &podRun{
		node: node, pod: pod, dir: filepath.Join(node.dir.Path, string(pod.UID)), started: time.Now(), changed: changed,
		logs: map[string]*containerLog{}, volumes: map[string]string{}, states: map[string]containerState{},
	}
	for _, container := range r.containers() {
		r.logs[container.Name] = newContainerLog(filepath.Join(r.dir, container.Name+".log"), func(line string) {
			if node.options.OnLog != nil {
				node.options.OnLog(pod, container.Name, line)
			}
		})
	}
	r.kept, r.discard = context.WithCancel(ctx)
	r.wanted, r.terminate = context.WithCancel(context.Background())
	r.spared, r.killNow = context.WithCancel(context.Background())
	if pod.DeletionTimestamp != nil {
		r.terminate()
	}
	return r
}

func (r *podRun) containers() []corev1.Container {
	return slices.Concat(r.pod.Spec.InitContainers, r.pod.Spec.Containers)
}

// live runs the pod, then keeps its logs for as long as it exists.
func (r *podRun) live() {
	forget := context.AfterFunc(r.kept, func() { r.stop(minGrace, false) })
	err := r.run()
	forget()
	if r.sandbox != nil {
		r.sandbox.Close()
	}
	r.update(func() {
		r.ended = true
		if !errors.Is(err, context.Canceled) {
			r.refusal = err
		}
		if r.killTimer != nil {
			r.killTimer.Stop()
		}
	})
	for _, log := range r.logs {
		log.close()
	}
	<-r.kept.Done()
	_ = os.RemoveAll(r.dir) // What resists goes with the node's folder.
}

func (r *podRun) run() error {
	if err := checkSupported(r.pod); err != nil {
		return err
	}
	select {
	case r.node.slots <- struct{}{}:
		defer func() { <-r.node.slots }()
	case <-r.wanted.Done():
		return r.wanted.Err()
	}
	if err := r.persist(r.containers()[0].Name, "ContainerCreating", r.prepare); err != nil {
		return err
	}
	var stopSidecars []func()
	defer func() {
		// Native sidecars outlive the other containers, and stop last to first, within the pod's grace period.
		r.stop(grace(r.pod.Spec.TerminationGracePeriodSeconds), false)
		for _, stop := range slices.Backward(stopSidecars) {
			stop()
		}
	}()
	for _, container := range r.pod.Spec.InitContainers {
		if podlife.IsSidecar(container) {
			stopSidecars = append(stopSidecars, r.startSidecar(container))
		} else if !r.runContainer(r.wanted, container, func() {}) {
			return nil
		}
	}
	var running sync.WaitGroup
	for _, container := range r.pod.Spec.Containers {
		running.Go(func() { r.runContainer(r.wanted, container, func() {}) })
	}
	running.Wait()
	return nil
}

// prepare makes what the containers share.
func (r *podRun) prepare(ctx context.Context) error {
	if err := r.prepareVolumes(ctx); err != nil {
		return err
	}
	spec := r.pod.Spec
	shared, err := r.node.runner.NewPod(ctx, sandbox.PodOptions{
		ShareProcesses: ptr.Deref(spec.ShareProcessNamespace, false),
		Alone:          len(spec.Containers) == 1 && !slices.ContainsFunc(spec.InitContainers, podlife.IsSidecar),
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sandbox = shared
	return err
}

// persist repeats a step until it works or the pod is stopped, and meanwhile shows why a container waits.
func (r *podRun) persist(container, reason string, step func(context.Context) error) error {
	shown := ""
	for r.wanted.Err() == nil {
		err := step(r.wanted)
		if err == nil {
			break
		}
		if err.Error() != shown && r.wanted.Err() == nil {
			shown = err.Error()
			r.setState(container, podlife.Waiting(reason, shown))
		}
		sleep(r.wanted, retryPause)
	}
	return r.wanted.Err()
}

// stop sends SIGTERM, and SIGKILL after the grace. A later call can only shorten the grace.
func (r *podRun) stop(grace time.Duration, overdue bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return
	}
	r.overdue = r.overdue || overdue
	r.terminate()
	if at := time.Now().Add(grace); r.killTimer == nil {
		r.killAt, r.killTimer = at, time.AfterFunc(grace, r.killNow)
	} else if at.Before(r.killAt) {
		r.killAt = at
		r.killTimer.Reset(grace)
	}
}

func (r *podRun) setState(container string, state corev1.ContainerState) {
	r.change(container, func(c *containerState) { c.state, c.started, c.ready = state, false, false })
}

// change updates the status if it makes a difference to a container.
func (r *podRun) change(container string, change func(*containerState)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.states[container]
	if change(&next); next != r.states[container] {
		r.states[container] = next
		r.version++
		r.changed()
	}
}

func (r *podRun) update(change func()) {
	r.mu.Lock()
	change()
	r.version++
	r.mu.Unlock()
	r.changed()
}
