package localnode

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/localcluster/podlife"
)

// A kubelet restarts a container at once the first time, and then after pauses that double between these.
const (
	firstBackOff = 10 * time.Second
	maxBackOff   = 5 * time.Minute
)

// startSidecar runs a native sidecar, and restarts it whenever it exits. It returns once the sidecar has started or
// the pod is being stopped. The result stops the sidecar and waits for it.
func (r *podRun) startSidecar(container corev1.Container) (stop func()) {
	wanted, terminate := context.WithCancel(context.Background())
	starting, started := context.WithCancel(r.wanted)
	var running sync.WaitGroup
	running.Go(func() {
		defer r.logs[container.Name].close()
		for pause := time.Duration(0); ; pause = min(max(2*pause, firstBackOff), maxBackOff) {
			r.runContainer(wanted, container, started)
			if !r.backOff(container.Name, pause) {
				return
			}
		}
	})
	<-starting.Done()
	return func() {
		terminate()
		running.Wait()
	}
}

// backOff waits before a container that has exited is restarted, and reports whether it should be.
func (r *podRun) backOff(container string, pause time.Duration) bool {
	if r.wanted.Err() != nil {
		return false
	}
	r.change(container, func(c *containerState) {
		c.last, c.state = c.state, podlife.Waiting("CrashLoopBackOff", fmt.Sprintf("back-off %s restarting failed container", pause))
	})
	again := sleep(r.wanted, pause)
	r.change(container, func(c *containerState) {
		if again {
			c.restarts++
		} else {
			c.state = c.last
		}
	})
	return again
}
