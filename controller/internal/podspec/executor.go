package podspec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/executor"
)

const (
	initName       = "init"
	executorVolume = "var-run-argo"
	executorDir    = "/var/run/argo"
	executorPath   = executorDir + "/" + executor.Name
	progressPath   = executorDir + "/" + executor.ProgressFile

	podTokenDir         = "/var/run/secrets/kubernetes.io/serviceaccount"
	executorTokenDir    = "/var/run/secrets/sluice.dev/executor"
	executorTokenVolume = "exec-sa-token"
	// tokenSecretSuffix follows an account's name in the name of its token's Secret, unless the account says otherwise.
	tokenSecretSuffix = ".service-account-token"
)

// ExecutorError returns the message of a container that failed through the executor's fault and not its command's.
// Its node's phase is Error.
func ExecutorError(state *corev1.ContainerStateTerminated) (message string, ok bool) {
	if state == nil || state.ExitCode != executor.ExitError {
		return "", false
	}
	return strings.CutPrefix(state.Message, executor.MessagePrefix)
}

// executorReason says why the step needs the executor, and is empty if it does not.
func (b *builder) executorReason() string {
	switch {
	case b.reports():
		return "its result, output parameters or progress"
	case pauses(b.main()):
		return executor.PauseBeforeVariable + " or " + executor.PauseAfterVariable
	case b.largeScript() != "":
		return "a script too large for an annotation"
	case len(b.largeArguments) > 0:
		return "an argument above 128 KiB"
	}
	return ""
}

// pauses reports whether a container may ask to be paused for debugging.
func pauses(container *corev1.Container) bool {
	return slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool {
		return (v.Name == executor.PauseBeforeVariable || v.Name == executor.PauseAfterVariable) && (v.Value == "true" || v.ValueFrom != nil)
	})
}

// addExecutor adds the init container that installs the executor and its files, if the step needs any of them.
func (b *builder) addExecutor() error {
	reason, script := b.executorReason(), b.largeScript()
	if reason == "" {
		return nil
	}
	if runsOnWindows(&b.pod.Spec) {
		return fmt.Errorf("the step runs on Windows and needs the executor for %s, but the executor runs only on Linux", reason)
	}
	installer, err := b.installer()
	if err != nil {
		return err
	}
	variables, err := b.task(script).Environment()
	if err != nil {
		return err
	}
	for _, variable := range variables {
		installer.Env = append(installer.Env, corev1.EnvVar{Name: variable.Name, Value: variable.Value})
	}
	installer.Command, installer.Args = []string{executor.Name, "init", "--dir", executorDir}, nil
	b.mount(emptyDir(executorVolume), executorDir, installer, b.main())
	if script != "" {
		installer.Command = append(installer.Command, "--script", scriptPath)
		b.mount(emptyDir(scriptVolume), scriptDir, installer, b.main())
	}
	wraps := b.reports() || pauses(b.main())
	if len(b.largeArguments) > 0 || pauses(b.main()) {
		installer.Command = append(installer.Command, "--task-version", strconv.Itoa(executor.TaskVersion))
	}
	b.mountLargeArguments()
	b.pod.Spec.InitContainers = slices.Insert(b.pod.Spec.InitContainers, 0, *installer)
	if !wraps {
		return nil
	}
	return b.wrapCommand()
}

// installer returns the init container, less its command. By default it passes the restricted Pod Security profile.
func (b *builder) installer() (*corev1.Container, error) {
	config := cmp.Or(b.settings.Executor.DeepCopy(), &corev1.Container{})
	installer := &corev1.Container{
		Name:            initName,
		Image:           cmp.Or(b.settings.ExecutorImage, config.Image, DefaultExecutorImage),
		ImagePullPolicy: cmp.Or(b.settings.ExecutorImagePullPolicy, config.ImagePullPolicy),
		Env:             config.Env,
		Resources:       config.Resources,
		SecurityContext: cmp.Or(config.SecurityContext, b.restrictedContext()),
	}
	if len(config.Resources.Requests)+len(config.Resources.Limits) == 0 {
		// This satisfies a quota that demands them and costs nothing: a pod is charged the larger of the two.
		main := b.main().Resources
		installer.Resources = corev1.ResourceRequirements{Requests: computeOnly(main.Requests), Limits: computeOnly(main.Limits)}
	}
	if containerIndex(b.pod.Spec.InitContainers, initName) >= 0 {
		installer.Name = "sluice-" + initName
	}
	if b.initPatch == nil {
		return installer, nil
	}
	if len(b.initPatch.Resources.Requests)+len(b.initPatch.Resources.Limits) > 0 {
		installer.Resources = config.Resources // Mixed with the main container's, a request could pass its limit.
	}
	patched, err := overlay(installer, b.initPatch)
	if err != nil {
		return nil, fmt.Errorf("podSpecPatch: %w", err)
	}
	return patched, nil
}

func (b *builder) restrictedContext() *corev1.SecurityContext {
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

func computeOnly(resources corev1.ResourceList) corev1.ResourceList {
	kept := corev1.ResourceList{}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if amount, ok := resources[name]; ok {
			kept[name] = amount.DeepCopy()
		}
	}
	return kept
}

func (b *builder) task(script string) *executor.Task {
	task := &executor.Task{
		Version: executor.TaskVersion,
		Report: executor.Metadata{
			Name:      b.Node.ID,
			Namespace: b.Workflow.Namespace,
			Labels:    map[string]string{v1alpha1.LabelWorkflow: b.Workflow.Name},
			OwnerReferences: []executor.Owner{{
				APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindWorkflow,
				Name: b.Workflow.Name, UID: string(b.Workflow.UID),
			}},
		},
		CaptureResult: b.CaptureResult,
		GraceSeconds:  ptr.Deref(b.pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds),
		Script:        script,
		Arguments:     b.largeArguments,
	}
	setIf(task.Report.Labels, v1alpha1.LabelInstanceID, b.settings.InstanceID, b.settings.InstanceID != "")
	for _, output := range b.Template.Outputs.Parameters {
		parameter := executor.Parameter{Name: output.Name, Value: (*string)(output.Value), GlobalName: output.GlobalName}
		if from := output.ValueFrom; from != nil && from.Path != "" {
			parameter.ValueFrom = &executor.ValueFrom{Path: from.Path, Default: (*string)(from.Default)}
		}
		task.Parameters = append(task.Parameters, parameter)
	}
	return task
}

// wrapCommand puts the executor in front of the main container's command.
func (b *builder) wrapCommand() error {
	main, credentials := b.main(), podTokenDir
	if account := b.executorAccount(); !b.reports() {
		credentials = ""
	} else if account != "" {
		credentials = executorTokenDir
		secret := &corev1.SecretVolumeSource{SecretName: account + tokenSecretSuffix}
		b.mount(corev1.Volume{Name: executorTokenVolume, VolumeSource: corev1.VolumeSource{Secret: secret}}, credentials, main)
	} else if !ptr.Deref(b.pod.Spec.AutomountServiceAccountToken, true) && !mounts(main, podTokenDir) {
		return errors.New("executor.serviceAccountName must not be empty if automountServiceAccountToken is false " +
			"and the step has outputs")
	}
	wrapper := []string{
		executorPath, "run", "--dir", executorDir, "--credentials", credentials,
		"--termination-log", cmp.Or(main.TerminationMessagePath, corev1.TerminationMessagePathDefault), "--",
	}
	main.Command = append(wrapper, main.Command...)
	return nil
}

func isWrapped(container *corev1.Container) bool {
	return len(container.Command) > 0 && container.Command[0] == executorPath
}

// lacksCommand reports whether the executor wraps a container that names no command.
func lacksCommand(main *corev1.Container) bool {
	return isWrapped(main) && slices.Index(main.Command, "--") == len(main.Command)-1
}
