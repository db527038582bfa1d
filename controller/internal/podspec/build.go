// Package podspec turns a resolved template into its pod. [Build] is pure; [Resolver] adds the little
// that takes a request to find out.
package podspec

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/artifact"
)

// DefaultExecutorImage is used when neither a flag nor the config names an image.
const DefaultExecutorImage = "sluice-executor:dev"

// Settings are the parts of the configuration that shape a pod.
type Settings struct {
	// Now turns Request.Deadline into the pod's activeDeadlineSeconds.
	Now        time.Time
	InstanceID string
	// NoFinalizer leaves the pod unpinned.
	NoFinalizer bool
	// PodGCDelay is shown in the podGC annotation of a workflow that sets no delay of its own.
	PodGCDelay time.Duration

	// MainContainer lies under every template's container. It may be nil.
	MainContainer *corev1.Container
	// Executor gives the helper containers' image, pull policy, resources, security context and environment.
	// It may be nil.
	Executor *corev1.Container
	// ExecutorImage and ExecutorImagePullPolicy come from flags, and win over Executor.
	ExecutorImage           string
	ExecutorImagePullPolicy corev1.PullPolicy
	// Images are the entrypoints that the config lists, by image name.
	Images map[string]Image
	// NoRegistries takes any other image to have no entrypoint, so that [Resolver] asks no registry.
	NoRegistries bool
	// ArtifactDrivers are the images that serve artifact plugins.
	ArtifactDrivers []artifact.Driver
	Agent           AgentSettings
}

// Image is what an image runs when a container names no command.
type Image struct {
	Entrypoint []string
	Cmd        []string
}

// Build returns the pod of a node, which shares nothing with its arguments. Pass it to [Resolver.Resolve]
// before creating it. An error is final: the same request can never give a pod.
func Build(request Request, settings Settings) (*corev1.Pod, error) {
	b := &builder{Request: request, settings: settings}
	wrapper, artifacts := wrapping{helpers{b}}, transfers{helpers{b}}
	agent := agents{artifacts}
	if request.Node.ID == AgentID {
		return agent.buildAgent()
	}
	if err := agent.asContainer(); err != nil {
		return nil, err
	}
	if err := b.readTemplate(); err != nil {
		return nil, err
	}
	b.pod = (&corev1.Pod{ObjectMeta: b.metadata(), Spec: b.placement()}).DeepCopy()
	// Patches see the pod as its author wrote it. What follows them cannot be patched away.
	stages := []func() error{
		b.addContainers, b.addDeadline, b.applyPatches,
		agent.finishAgentContainer, b.addVolumes, b.avoidHosts, b.moveLargeArguments, b.addListedEntrypoints, b.checkArguments,
		b.addScript, artifacts.addLoader, artifacts.addLister, wrapper.addExecutor, b.mirrorFiles, artifacts.addUploader, wrapper.addRelay,
		b.shareProcesses, b.adaptToWindows,
	}
	for _, stage := range stages {
		if err := stage(); err != nil {
			return nil, err
		}
	}
	return b.pod, nil
}

// addDeadline gives the pod the shorter of the time left and the template's own allowance.
func (b *builder) addDeadline() error {
	if own := b.Template.ActiveDeadlineSeconds; own != nil {
		seconds, err := strconv.ParseInt(own.String(), 10, 32)
		if err != nil || seconds <= 0 {
			return errors.New("activeDeadlineSeconds: must be a positive whole number")
		}
		b.pod.Spec.ActiveDeadlineSeconds = &seconds
	}
	if !b.Deadline.IsZero() {
		// Rounding up lets the controller act first, and say which deadline it was.
		left := int64(min(max(1, math.Ceil(b.Deadline.Sub(b.settings.Now).Seconds())), math.MaxInt32))
		b.pod.Spec.ActiveDeadlineSeconds = new(min(left, *cmp.Or(b.pod.Spec.ActiveDeadlineSeconds, &left)))
	}
	return nil
}
