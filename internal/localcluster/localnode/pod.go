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

	"sluice.dev/sluice/internal/localcluster/podlife"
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

	// kept ends when the pod is gone, wanted when it should stop, and spared when its grace is over.
	kept, wanted, spared        context.Context
	discard, terminate, killNow context.CancelFunc

	// changed asks the node to store the status. Only the node's sync uses storedVersion.
	changed       func()
	storedVersion int

	mu        sync.Mutex
	version   int
	states    map[string]corev1.ContainerState
	ended     bool
	overdue   bool
	refusal   error
	killTimer *time.Timer
	killAt    time.Time
}

func newPodRun(ctx context.Context, node *Node, pod *corev1.Pod, changed func()) *podRun {
	r := &podRun{
		node: node, pod: pod, dir: filepath.Join(node.dir.Path, string(pod.UID)), started: time.Now(), changed: changed,
		logs: map[string]*containerLog{}, volumes: map[string]string{}, states: map[string]corev1.ContainerState{},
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
	if err := r.persist(r.containers()[0].Name, "ContainerCreating", r.prepareVolumes); err != nil {
		return err
	}
	for _, container := range r.pod.Spec.InitContainers {
		if !r.runContainer(container) {
			return nil
		}
	}
	var running sync.WaitGroup
	for _, container := range r.pod.Spec.Containers {
		running.Go(func() { r.runContainer(container) })
	}
	running.Wait()
	return nil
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
		select {
		case <-time.After(retryPause):
		case <-r.wanted.Done():
		}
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
	r.update(func() { r.states[container] = state })
}

func (r *podRun) update(change func()) {
	r.mu.Lock()
	change()
	r.version++
	r.mu.Unlock()
	r.changed()
}
