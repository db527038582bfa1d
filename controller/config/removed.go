package config

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

// removed holds the keys that Argo dropped during v3. A team that comes from an early v3 still has them.
type removed struct {
	ExecutorImage             string                       `json:"executorImage"`
	ExecutorImagePullPolicy   corev1.PullPolicy            `json:"executorImagePullPolicy"`
	ExecutorResources         *corev1.ResourceRequirements `json:"executorResources"`
	ContainerRuntimeExecutor  v1alpha1.Opaque              `json:"containerRuntimeExecutor"`
	ContainerRuntimeExecutors v1alpha1.Opaque              `json:"containerRuntimeExecutors"`
	DockerSockPath            v1alpha1.Opaque              `json:"dockerSockPath"`
	KubeletPort               v1alpha1.Opaque              `json:"kubeletPort"`
	KubeletInsecure           v1alpha1.Opaque              `json:"kubeletInsecure"`
}

// readRemoved warns of each removed key. One that has a successor is honoured unless that is set too.
func (c *Config) readRemoved(r *findings) {
	renamed := func(old, successor string) *corev1.Container {
		r.warn(old, "is the old name of "+successor+", which wins if both are set")
		c.Executor = cmp.Or(c.Executor, &corev1.Container{})
		return c.Executor
	}
	if c.ExecutorImage != "" {
		executor := renamed("executorImage", "executor.image")
		executor.Image = cmp.Or(executor.Image, c.ExecutorImage)
	}
	if c.ExecutorImagePullPolicy != "" {
		executor := renamed("executorImagePullPolicy", "executor.imagePullPolicy")
		executor.ImagePullPolicy = cmp.Or(executor.ImagePullPolicy, c.ExecutorImagePullPolicy)
	}
	if c.ExecutorResources != nil {
		if executor := renamed("executorResources", "executor.resources"); executor.Resources.Size() == 0 {
			executor.Resources = *c.ExecutorResources
		}
	}
	for _, key := range []struct {
		name  string
		value v1alpha1.Opaque
	}{
		{"containerRuntimeExecutor", c.ContainerRuntimeExecutor}, {"containerRuntimeExecutors", c.ContainerRuntimeExecutors},
		{"dockerSockPath", c.DockerSockPath}, {"kubeletPort", c.KubeletPort}, {"kubeletInsecure", c.KubeletInsecure},
	} {
		if key.value != nil {
			r.lacks(key.name, "there is one executor, and it talks to neither the kubelet nor the container runtime")
		}
	}
}
