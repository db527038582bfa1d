package podspec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/envjson"
	"sluice.dev/sluice/internal/executor"
	"sluice.dev/sluice/internal/step"
)

// The containers that the controller may add, all from the executor's image.
const (
	initName = "init"
	// LoaderName is the init container that loads input artifacts.
	LoaderName = step.HelperPrefix + "load"
	// UploaderName is the container that stores output artifacts and logs.
	UploaderName = step.HelperPrefix + "save"
	// RelayName is the container that stores reports as executor.serviceAccountName.
	RelayName = step.HelperPrefix + "report"
)

// IsHelper reports whether a container is one that the controller added for artifacts or reports.
func IsHelper(container string) bool { return strings.HasPrefix(container, step.HelperPrefix) }

// ExecutorError returns the message of a container that failed through the executor's fault and not its command's.
// Its node's phase is Error.
func ExecutorError(state *corev1.ContainerStateTerminated) (message string, ok bool) {
	if state == nil || state.ExitCode != executor.ExitError {
		return "", false
	}
	if message, ok := strings.CutPrefix(state.Message, artifact.MessagePrefix); ok {
		return message, true
	}
	return strings.CutPrefix(state.Message, executor.MessagePrefix)
}

// helpers makes containers of the executor's image.
type helpers struct{ *builder }

// helper returns a container of the executor's image, less its command. By default it passes the restricted Pod
// Security profile. It has the given resources unless the config or the patch, which may be nil, has any.
func (b helpers) helper(name string, resources corev1.ResourceRequirements, patch *corev1.Container) (*corev1.Container, error) {
	config := cmp.Or(b.settings.Executor.DeepCopy(), &corev1.Container{})
	helper := &corev1.Container{
		Image:           cmp.Or(b.settings.ExecutorImage, config.Image, DefaultExecutorImage),
		ImagePullPolicy: cmp.Or(b.settings.ExecutorImagePullPolicy, config.ImagePullPolicy),
		Env:             config.Env,
		Resources:       config.Resources,
		SecurityContext: cmp.Or(config.SecurityContext, b.restrictedContext()),
	}
	// Mixed with those of a patch, a request could pass its limit.
	if !hasResources(config) && (patch == nil || !hasResources(patch)) {
		helper.Resources = resources
	}
	if patch != nil {
		var err error
		if helper, err = overlay(helper, patch); err != nil {
			return nil, fmt.Errorf("podSpecPatch: %w", err)
		}
	}
	helper.Name, helper.Args = name, nil
	return helper, b.addVolumesOf(helper)
}

func hasResources(container *corev1.Container) bool {
	return len(container.Resources.Requests)+len(container.Resources.Limits) > 0
}

func (b helpers) restrictedContext() *corev1.SecurityContext {
	context := &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	if pod := b.pod.Spec.SecurityContext; pod == nil || ptr.Deref(pod.RunAsUser, 1) != 0 {
		context.RunAsNonRoot = new(true)
	}
	return context
}

var (
	helperRequests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")}
	helperLimits   = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("256Mi")}
)

// helperResources names only the resources that the step does, since a quota may demand those of every container.
func (b helpers) helperResources() corev1.ResourceRequirements {
	own := b.primary().Resources
	resources := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for name, request := range helperRequests {
		_, requested := own.Requests[name]
		_, limited := own.Limits[name]
		if requested || limited {
			resources.Requests[name] = request.DeepCopy()
		}
		if limited {
			resources.Limits[name] = helperLimits[name].DeepCopy()
		}
	}
	return resources
}

// installerResources satisfy a quota that demands them and cost nothing: a pod is charged the larger of an init
// container's and its containers'.
func (b helpers) installerResources() corev1.ResourceRequirements {
	own := b.primary().Resources
	return corev1.ResourceRequirements{Requests: computeOnly(own.Requests), Limits: computeOnly(own.Limits)}
}

func computeOnly(resources corev1.ResourceList) corev1.ResourceList {
	kept := corev1.ResourceList{}
	for name := range helperRequests {
		if amount, ok := resources[name]; ok {
			kept[name] = amount.DeepCopy()
		}
	}
	return kept
}

// helperTask is what a helper is told.
type helperTask interface {
	Environment() ([]envjson.Variable, error)
}

func giveTask(container *corev1.Container, task helperTask) error {
	variables, err := task.Environment()
	for _, variable := range variables {
		container.Env = append(container.Env, corev1.EnvVar{Name: variable.Name, Value: variable.Value})
	}
	return err
}

// prepend puts a helper first. The kubelet starts containers in order, so no pull of a step's image delays it.
func prepend(containers *[]corev1.Container, helper *corev1.Container) {
	*containers = slices.Insert(*containers, 0, *helper)
}

// requireLinux refuses a step that needs the executor's image on a node that cannot run it.
func (b helpers) requireLinux(reason string) error {
	if runsOnWindows(&b.pod.Spec) {
		return fmt.Errorf("the step runs on Windows and needs the executor for %s, but the executor runs only on Linux", reason)
	}
	return nil
}

// executorToken returns the volume with the token of executor.serviceAccountName.
func (b helpers) executorToken() corev1.Volume {
	secret := &corev1.SecretVolumeSource{SecretName: b.executorAccount() + tokenSecretSuffix}
	return corev1.Volume{Name: executorTokenVolume, VolumeSource: corev1.VolumeSource{Secret: secret}}
}
