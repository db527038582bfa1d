package sources

import (
	"context"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/engine/pass"
)

// Parameters reads values from labelled ConfigMaps, and wakes exactly the workflows that found one lacking.
type Parameters struct {
	configMaps *informers.ConfigMaps
	client     typedcorev1.ConfigMapsGetter
	wake       func(cache.ObjectName)

	mu sync.Mutex
	// waiters and awaited index the same waits both ways. Each wait follows its ConfigMap by name, so that the
	// workflow's message stays true while the ConfigMap is missing or unlabelled.
	waiters map[informers.Key]map[cache.ObjectName]struct{}
	awaited map[cache.ObjectName]map[informers.Key]func()
}

// NewParameters returns an index with no waiters. Observe must be subscribed to KindFollowed.
func NewParameters(configMaps *informers.ConfigMaps, client typedcorev1.ConfigMapsGetter, wake func(cache.ObjectName)) *Parameters {
	return &Parameters{
		configMaps: configMaps, client: client, wake: wake,
		waiters: map[informers.Key]map[cache.ObjectName]struct{}{},
		awaited: map[cache.ObjectName]map[informers.Key]func(){},
	}
}

// Observe wakes the workflows that wait for the event's ConfigMap.
func (p *Parameters) Observe(event informers.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for workflow := range p.waiters[event.Key] {
		p.wake(workflow)
	}
}

// Forget ends all waits of a workflow.
func (p *Parameters) Forget(workflow cache.ObjectName) { p.keepOnly(workflow, nil) }

func (p *Parameters) keepOnly(workflow cache.ObjectName, wanted map[informers.Key]informers.State) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, unfollow := range p.awaited[workflow] {
		if _, ok := wanted[key]; ok {
			continue
		}
		unfollow()
		delete(p.awaited[workflow], key)
		if delete(p.waiters[key], workflow); len(p.waiters[key]) == 0 {
			delete(p.waiters, key)
		}
	}
	if len(p.awaited[workflow]) == 0 {
		delete(p.awaited, workflow)
	}
}

// await notes that a workflow waits for a ConfigMap, and reports whether it did before.
func (p *Parameters) await(workflow cache.ObjectName, key informers.Key) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, ok := p.awaited[workflow][key]; ok {
		return true
	}
	if p.waiters[key] == nil {
		p.waiters[key] = map[cache.ObjectName]struct{}{}
	}
	if p.awaited[workflow] == nil {
		p.awaited[workflow] = map[informers.Key]func(){}
	}
	p.waiters[key][workflow] = struct{}{}
	p.awaited[workflow][key] = p.configMaps.Follow(key)
	return false
}

// confirm returns the true state of a ConfigMap in which the cache lacked something.
func (p *Parameters) confirm(ctx context.Context, workflow cache.ObjectName, key informers.Key) (informers.State, error) {
	if len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
		return informers.State{Presence: informers.Absent}, nil
	}
	if p.await(workflow, key) {
		if state := p.configMaps.Followed(key); state.Presence == informers.Present || state.Presence == informers.Absent {
			return state, nil
		}
	}
	// It may have been written an instant before its workflow.
	configMap, err := p.client.ConfigMaps(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return informers.State{Presence: informers.Absent}, nil
	case err != nil:
		return informers.State{}, fmt.Errorf("reading ConfigMap %q: %w", key.Name, err)
	}
	return informers.State{Presence: informers.Present, ConfigMap: configMap}, nil
}

func parameterIn(state informers.State, name, key string) pass.ParameterSource {
	problem := func(format string) pass.ParameterSource {
		return pass.ParameterSource{Problem: fmt.Sprintf(format, name, key)}
	}
	if state.Presence != informers.Present {
		return problem("ConfigMap %q, which should hold key %q, does not exist")
	}
	if state.ConfigMap.Labels[v1alpha1.LabelConfigMapType] != v1alpha1.ConfigMapTypeParameter {
		return problem("ConfigMap %q, which should hold key %q, lacks the label " +
			v1alpha1.LabelConfigMapType + "=" + v1alpha1.ConfigMapTypeParameter)
	}
	if value, ok := state.ConfigMap.Data[key]; ok {
		return pass.ParameterSource{Found: true, Value: value}
	}
	if _, ok := state.ConfigMap.BinaryData[key]; ok {
		return problem("ConfigMap %q has key %q under binaryData, and parameters are read from data")
	}
	return problem("ConfigMap %q has no key %q")
}
