// Package podspec turns a resolved template into its pod. [Build] is pure; [Resolver] adds the little
// that takes a request to find out.
package podspec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/step"
)

// DefaultExecutorImage is used when neither a flag nor the config names an image.
const DefaultExecutorImage = "sluice-executor:dev"

const annotationDefaultContainer = "kubectl.kubernetes.io/default-container"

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
	if request.Node.ID == AgentID {
		return b.buildAgent()
	}
	if err := b.readTemplate(); err != nil {
		return nil, err
	}
	b.pod = (&corev1.Pod{ObjectMeta: b.metadata(), Spec: b.placement()}).DeepCopy()
	// Patches see the pod as its author wrote it. What follows them cannot be patched away.
	stages := []func() error{
		b.addContainers, b.addDeadline, b.applyPatches,
		b.finishAgentContainer, b.addVolumes, b.avoidHosts, b.moveLargeArguments, b.addListedEntrypoints, b.checkArguments,
		b.addScript, b.addLoader, b.addLister, b.addExecutor, b.mirrorFiles, b.addUploader, b.addRelay,
		b.shareProcesses, b.adaptToWindows,
	}
	for _, stage := range stages {
		if err := stage(); err != nil {
			return nil, err
		}
	}
	return b.pod, nil
}

type builder struct {
	Request

	settings Settings
	pod      *corev1.Pod

	// own names the containers that decide the step's outcome, each after its dependencies.
	own []string
	// set is nil unless the template is a container set.
	set      *step.ContainerSet
	sidecars []v1alpha1.UserContainer
	files    files
	// reports means that the step's outputs arrive in a WorkflowTaskResult.
	reports bool
	// runsAgent means that main runs workflow-agent, for a template that names no image.
	runsAgent bool
	// data is nil unless the template is a data template.
	data *step.Data

	// initPatch and waitPatch are what the patches say of Argo's containers of those names, or nil. They go to the
	// helpers that run before the step and beside it.
	initPatch, waitPatch *corev1.Container
	// largeArguments are the arguments that go into files, by their container's name and the file's path.
	largeArguments map[string]string
}

// readTemplate decodes the template's opaque fields.
func (b *builder) readTemplate() (err error) {
	if err := b.asContainer(); err != nil {
		return err
	}
	if b.set, err = step.ContainerSetOf(b.Template); err != nil {
		return err
	}
	if b.own, err = step.Containers(b.Template); err != nil {
		return err
	}
	if len(b.own) == 0 {
		return fmt.Errorf("template %q has neither a container nor a script nor a containerSet", b.Template.Name)
	}
	if b.sidecars, err = step.Sidecars(b.Template); err != nil {
		return err
	}
	b.reports = NeedsExecutor(b.Template, b.CaptureResult)
	if b.files, err = filesOf(b.Template); err != nil {
		return err
	}
	return b.checkSize()
}

// container returns one of the pod's containers or init containers, or nil. Adding a container makes it stale.
func (b *builder) container(name string) *corev1.Container {
	for container := range allContainers(b.pod) {
		if container.Name == name {
			return container
		}
	}
	return nil
}

// main returns the container that has the step's inputs and outputs. A set that has none may lack it.
func (b *builder) main() *corev1.Container { return b.container(v1alpha1.MainContainerName) }

// primary returns the container that reports for the step: main, or else the last of a set.
func (b *builder) primary() *corev1.Container { return b.container(b.primaryName()) }

func (b *builder) primaryName() string {
	if slices.Contains(b.own, v1alpha1.MainContainerName) {
		return v1alpha1.MainContainerName
	}
	return b.own[len(b.own)-1]
}

// metadata lays the controller's labels and annotations over the user's, since it finds its pods by them.
func (b *builder) metadata() metav1.ObjectMeta {
	meta := ownedBy(b.Workflow, b.Workflow.PodName(b.Node))
	labels := map[string]string{}
	annotations := map[string]string{annotationDefaultContainer: b.primaryName()}
	for _, user := range []*v1alpha1.Metadata{b.Spec.PodMetadata, &b.Template.Metadata} {
		if user != nil {
			maps.Copy(labels, user.Labels)
			maps.Copy(annotations, user.Annotations)
		}
	}
	maps.Copy(labels, meta.Labels)
	labels[v1alpha1.LabelCompleted] = "false"
	setIf(labels, v1alpha1.LabelOnExit, "true", b.OnExit)
	setIf(labels, v1alpha1.LabelInstanceID, b.settings.InstanceID, b.settings.InstanceID != "")
	annotations[v1alpha1.AnnotationNodeName] = b.Node.Name
	annotations[v1alpha1.AnnotationNodeID] = b.Node.ID
	setIf(annotations, AnnotationReports, "true", b.reports)
	setIf(annotations, AnnotationDaemon, "true", step.IsDaemon(b.Template))
	setIf(annotations, AnnotationContainers, strings.Join(b.own, ","), b.set != nil)
	if gc := b.Spec.PodGC; gc != nil {
		delay, err := time.ParseDuration(gc.DeleteDelayDuration)
		if err != nil || delay < 0 {
			delay = b.settings.PodGCDelay
		}
		annotations[v1alpha1.AnnotationPodGCStrategy] = fmt.Sprintf("%s/%s", gc.Strategy, delay)
	}
	meta.Labels, meta.Annotations = labels, annotations
	if !b.settings.NoFinalizer {
		meta.Finalizers = []string{v1alpha1.FinalizerPodStatus}
	}
	return meta
}

func setIf(values map[string]string, key, value string, present bool) {
	if present {
		values[key] = value
	} else {
		delete(values, key)
	}
}

func ownedBy(workflow *v1alpha1.Workflow, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:      name,
		Namespace: workflow.Namespace,
		Labels:    map[string]string{v1alpha1.LabelWorkflow: workflow.Name},
		OwnerReferences: []metav1.OwnerReference{
			*metav1.NewControllerRef(workflow, v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflow)),
		},
	}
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
