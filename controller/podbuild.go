package controller

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/internal/engine"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/internal/lockstatus"
)

// buildPod is a [pods.Builder]. Every pod of a pass is built from the same version of the config.
func (p *pass) buildPod(ctx context.Context, start engine.PodStart) (*corev1.Pod, error) {
	request, err := start.Request()
	if err != nil {
		return nil, pods.RefusedError{Message: err.Error(), Final: true}
	}
	pod, err := podspec.Build(request, p.podSettings())
	if err != nil {
		return nil, pods.RefusedError{Message: err.Error(), Final: true}
	}
	if err := p.entrypoints.Resolve(ctx, pod); err != nil {
		return nil, pods.RefusedError{Message: err.Error(), Final: errors.Is(err, podspec.ErrUnresolvable)}
	}
	delete(pod.Annotations, pods.AnnotationHolds)
	if holds := lockstatus.EncodeHeld(p.locks.HeldAround(request.Workflow, start.NodeID)); holds != "" {
		pod.Annotations[pods.AnnotationHolds] = holds
	}
	return pod, nil
}

func (p *pass) podSettings() podspec.Settings {
	images := make(map[string]podspec.Image, len(p.config.Images))
	for name, image := range p.config.Images {
		images[name] = podspec.Image(image)
	}
	return podspec.Settings{
		Now:                     time.Now(),
		InstanceID:              p.scope.instanceID,
		NoFinalizer:             p.options.NoPodFinalizer,
		PodGCDelay:              p.config.PodGCDeleteDelayDuration.Duration,
		MainContainer:           p.config.MainContainer,
		Executor:                p.config.Executor,
		ExecutorImage:           p.options.ExecutorImage,
		ExecutorImagePullPolicy: p.options.ExecutorImagePullPolicy,
		Images:                  images,
		NoRegistries:            p.options.NoRegistries,
	}
}

// podPacer applies resourceRateLimit without holding a worker while it waits. The zero value has no limit.
type podPacer struct {
	mu     sync.Mutex
	bucket *rate.Limiter
}

func (p *podPacer) set(limit *config.RateLimit) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case limit == nil:
		p.bucket = nil
	case p.bucket == nil:
		p.bucket = rate.NewLimiter(rate.Limit(limit.Limit), limit.Burst)
	default:
		p.bucket.SetLimit(rate.Limit(limit.Limit))
		p.bucket.SetBurst(limit.Burst)
	}
}

// take returns how many of the wanted pods may be created now, and how long the next would have to wait.
func (p *podPacer) take(wanted int) (allowed int, wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bucket == nil {
		return wanted, 0
	}
	now := time.Now()
	allowed = int(math.Min(float64(wanted), p.bucket.TokensAt(now)))
	p.bucket.AllowN(now, allowed)
	seconds := math.Min(1/float64(p.bucket.Limit()), time.Hour.Seconds())
	return allowed, time.Duration(seconds * float64(time.Second))
}
