package step

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/api/v1alpha1"
)

// MaxContainers is how many containers a step may have, of all kinds.
const MaxContainers = 500

// ContainerSet is several containers in one pod, which may wait for each other.
type ContainerSet struct {
	Containers []Container `json:"containers"`
	// VolumeMounts are given to every container.
	VolumeMounts  []corev1.VolumeMount `json:"volumeMounts,omitempty"`
	RetryStrategy *RetryStrategy       `json:"retryStrategy,omitempty"`
}

// Container is one container of a set. Its command starts once those of its dependencies have succeeded.
type Container struct {
	corev1.Container `json:",inline"`

	Dependencies []string `json:"dependencies,omitempty"`
}

// RetryStrategy runs a failed command again inside its container.
type RetryStrategy struct {
	// Duration is the time between two attempts.
	Duration string              `json:"duration,omitempty"`
	Retries  *intstr.IntOrString `json:"retries,omitempty"`
}

// ContainerSetOf returns a template's set, or nil if it has none. The set's names are unique and its dependencies
// have no cycle. An error starts with the field's path within the template.
func ContainerSetOf(template *v1alpha1.Template) (*ContainerSet, error) {
	if len(template.ContainerSet) == 0 {
		return nil, nil
	}
	set := new(ContainerSet)
	if err := decode(template.ContainerSet, set); err != nil {
		return nil, fmt.Errorf("containerSet: %w", err)
	}
	if err := set.check(template); err != nil {
		return nil, fmt.Errorf("containerSet.%w", err)
	}
	return set, nil
}

func (s *ContainerSet) check(template *v1alpha1.Template) error {
	if len(s.Containers) == 0 {
		return errors.New("containers: must have at least one container")
	}
	if len(s.Containers) > MaxContainers {
		return fmt.Errorf("containers: the set has %d containers; the limit is %d", len(s.Containers), MaxContainers)
	}
	names := map[string]bool{}
	for i := range s.Containers {
		if err := takeName(names, s.Containers[i].Name); err != nil {
			return fmt.Errorf("containers[%d].name: %w", i, err)
		}
	}
	for i := range s.Containers {
		for _, dependency := range s.Containers[i].Dependencies {
			if !names[dependency] {
				return fmt.Errorf("containers[%d].dependencies: the set has no container %q", i, dependency)
			}
		}
	}
	paths := map[string]bool{}
	for i, mount := range s.VolumeMounts {
		if paths[mount.MountPath] {
			return fmt.Errorf("volumeMounts[%d].mountPath: %q is mounted twice", i, mount.MountPath)
		}
		paths[mount.MountPath] = true
	}
	files := len(template.Inputs.Artifacts) + len(template.Outputs.Artifacts) + len(template.Outputs.Parameters)
	if files > 0 && !names[v1alpha1.MainContainerName] {
		return errors.New(`containers: one must be named "main", since the template has artifacts or output parameters`)
	}
	reached := map[string]bool{}
	for _, container := range s.InOrder() {
		reached[container.Name] = true
	}
	if i := slices.IndexFunc(s.Containers, func(c Container) bool { return !reached[c.Name] }); i >= 0 {
		return fmt.Errorf("containers[%d].dependencies: %q can never start, since they lead to a cycle", i, s.Containers[i].Name)
	}
	return nil
}

// InOrder returns the containers, each after its dependencies. It leaves out those behind a cycle.
func (s *ContainerSet) InOrder() []*Container {
	var order []*Container
	unmet, dependants := map[string]int{}, map[string][]*Container{}
	for i := range s.Containers {
		c := &s.Containers[i]
		if unmet[c.Name] = len(c.Dependencies); len(c.Dependencies) == 0 {
			order = append(order, c)
		}
		for _, dependency := range c.Dependencies {
			dependants[dependency] = append(dependants[dependency], c)
		}
	}
	for i := 0; i < len(order); i++ {
		for _, dependant := range dependants[order[i].Name] {
			if unmet[dependant.Name]--; unmet[dependant.Name] == 0 {
				order = append(order, dependant)
			}
		}
	}
	return order
}

// Attempts returns how often each command may run, and the time between two runs. Its tags must be filled.
// As in Argo's executor, `retries` counts the first run too.
func (s *ContainerSet) Attempts() (attempts int, delay time.Duration, err error) {
	strategy := s.RetryStrategy
	if strategy == nil || strategy.Retries == nil {
		return 1, 0, nil
	}
	if attempts, err = strconv.Atoi(strategy.Retries.String()); err != nil || attempts < 0 {
		return 0, 0, fmt.Errorf("containerSet.retryStrategy.retries: %q must be a whole number, 0 or more", strategy.Retries)
	}
	if strategy.Duration != "" {
		if delay, err = time.ParseDuration(strategy.Duration); err != nil || delay < 0 {
			return 0, 0, fmt.Errorf(`containerSet.retryStrategy.duration: %q must be a time such as "30s"`, strategy.Duration)
		}
	}
	return max(1, attempts), delay, nil
}
