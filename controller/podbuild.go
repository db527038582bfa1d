package controller

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/controller/internal/engine"
	"sluice.dev/sluice/controller/internal/fault"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/internal/lockstatus"
)

// buildPod is a [pods.Builder]. Every pod of a pass is built from the same version of the config.
func (p *pass) buildPod(ctx context.Context, start engine.PodStart) (*corev1.Pod, error) {
	request, err := start.Request()
	if err != nil {
		return nil, fault.Refusal{Message: err.Error(), Final: true}
	}
	pod, err := podspec.Build(request, p.podSettings())
	if err != nil {
		return nil, fault.Refusal{Message: err.Error(), Final: true}
	}
	if err := p.entrypoints.Resolve(ctx, pod); err != nil {
		return nil, fault.Refusal{Message: err.Error(), Final: errors.Is(err, podspec.ErrUnresolvable)}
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
