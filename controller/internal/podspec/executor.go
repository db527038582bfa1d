package podspec

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/executor"
	"sluice.dev/sluice/internal/step"
)

const (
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

// wrapping puts the executor in front of the step's commands.
type wrapping struct{ helpers }

// executorReason says why the step needs the executor, and is empty if it does not.
func (b wrapping) executorReason() string {
	switch {
	case b.reports:
		return "its result, output parameters, artifacts, archived logs or progress"
	case b.wrapsSet():
		return "the dependencies or retryStrategy of its containerSet"
	case b.pauses():
		return executor.PauseBeforeVariable + " or " + executor.PauseAfterVariable
	case b.largeScript() != "":
		return "a script too large for an annotation"
	case len(b.largeArguments) > 0:
		return "an argument above 128 KiB"
	}
	return ""
}

// wraps reports whether the executor stands in front of a container's command.
func (b wrapping) wraps(container *corev1.Container) bool {
	return asksToPause(container) || (b.reports || b.wrapsSet()) && slices.Contains(b.own, container.Name)
}

func (b wrapping) pauses() bool {
	return slices.ContainsFunc(b.pod.Spec.Containers, func(c corev1.Container) bool { return asksToPause(&c) })
}

// asksToPause is also true of a variable whose value only the kubelet knows.
func asksToPause(container *corev1.Container) bool {
	return slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool {
		return (v.Name == executor.PauseBeforeVariable || v.Name == executor.PauseAfterVariable) && (v.Value == "true" || v.ValueFrom != nil)
	})
}

// relays reports whether reports go through a container of their own, which keeps their token from the step.
func (b wrapping) relays() bool { return b.reports && b.executorAccount() != "" && !b.runsAgent }

// addExecutor adds the init container that installs the executor and its files, if the step needs any of them.
func (b wrapping) addExecutor() error {
	reason := b.executorReason()
	if reason == "" {
		return nil
	}
	if err := b.requireLinux(reason); err != nil {
		return err
	}
	task, err := b.task()
	if err != nil {
		return err
	}
	for i := range b.pod.Spec.Containers {
		if container := &b.pod.Spec.Containers[i]; b.wraps(container) {
			if err := b.wrap(container); err != nil {
				return err
			}
			if container.Name != v1alpha1.MainContainerName {
				task.Wrapped = append(task.Wrapped, container.Name)
			}
		}
	}
	b.mountLargeArguments()
	return b.addInstaller(task)
}

func (b wrapping) addInstaller(task *executor.Task) error {
	name := initName
	if b.container(name) != nil {
		name = step.HelperPrefix + initName
	}
	installer, err := b.helper(name, b.installerResources(), b.initPatch)
	if err != nil {
		return err
	}
	installer.Command = []string{executor.Name, "init", "--dir", executorDir}
	b.mount(emptyDir(executorVolume), executorDir, installer)
	if task.Script != "" {
		installer.Command = append(installer.Command, "--script", scriptPath)
		b.mount(emptyDir(scriptVolume), scriptDir, installer, b.main())
	}
	// An executor of version 1 does not read the task's version. It can run any other step, and stops at this flag.
	if len(task.Arguments) > 0 || task.Set != nil || b.files.uploads() || b.pauses() || b.relays() {
		installer.Command = append(installer.Command, "--task-version", strconv.Itoa(task.Version))
	}
	if err := giveTask(installer, task); err != nil {
		return err
	}
	prepend(&b.pod.Spec.InitContainers, installer)
	return nil
}

func (b wrapping) task() (*executor.Task, error) {
	task := &executor.Task{
		Version:       executor.TaskVersion,
		Report:        b.reportMetadata(),
		CaptureResult: b.CaptureResult,
		GraceSeconds:  ptr.Deref(b.pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds),
		Script:        b.largeScript(),
		Arguments:     b.largeArguments,
		ArchiveLogs:   b.files.archivesLogs,
	}
	for _, output := range b.Template.Outputs.Parameters {
		parameter := executor.Parameter{Name: output.Name, Value: (*string)(output.Value), GlobalName: output.GlobalName}
		if from := output.ValueFrom; from != nil && from.Path != "" || step.ReadsObject(output) {
			parameter.ValueFrom = &executor.ValueFrom{Path: from.Path, JSONPath: from.JSONPath, JQFilter: from.JQFilter, Default: (*string)(from.Default)}
		}
		task.Parameters = append(task.Parameters, parameter)
	}
	var err error
	if task.Artifacts, err = b.files.streamed(); err != nil {
		return nil, err
	}
	task.Set, err = b.setTask(task)
	return task, err
}

func (b wrapping) reportMetadata() executor.Metadata {
	report := executor.Metadata{
		Name:      b.Node.ID,
		Namespace: b.Workflow.Namespace,
		Labels:    map[string]string{v1alpha1.LabelWorkflow: b.Workflow.Name},
		OwnerReferences: []executor.Owner{{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindWorkflow,
			Name: b.Workflow.Name, UID: string(b.Workflow.UID),
		}},
	}
	setIf(report.Labels, v1alpha1.LabelInstanceID, b.settings.InstanceID, b.settings.InstanceID != "")
	return report
}

// wrap puts the executor in front of a container's command.
func (b wrapping) wrap(container *corev1.Container) error {
	wrapper := []string{executorPath, "run", "--dir", executorDir}
	if container.Name != v1alpha1.MainContainerName {
		wrapper = append(wrapper, "--container", container.Name)
	}
	switch {
	case !b.reports || container != b.primary():
	case b.relays():
		wrapper = append(wrapper, "--relayed")
	case ptr.Deref(b.pod.Spec.AutomountServiceAccountToken, true) || mounts(container, podTokenDir):
		wrapper = append(wrapper, "--credentials", podTokenDir)
	default:
		return errors.New("executor.serviceAccountName must not be empty if automountServiceAccountToken is false " +
			"and the step has outputs")
	}
	container.Command = slices.Concat(wrapper, []string{"--termination-log", terminationLog(container), "--"}, container.Command)
	b.mount(emptyDir(executorVolume), executorDir, container)
	return nil
}

func terminationLog(container *corev1.Container) string {
	return cmp.Or(container.TerminationMessagePath, corev1.TerminationMessagePathDefault)
}

// addRelay adds the only container that sees the token of executor.serviceAccountName.
func (b wrapping) addRelay() error {
	if !b.relays() {
		return nil
	}
	relay, err := b.helper(RelayName, b.helperResources(), b.waitPatch)
	if err != nil {
		return err
	}
	relay.Command = []string{
		executor.Name, "relay", "--dir", executorDir, "--credentials", executorTokenDir, "--termination-log", terminationLog(relay),
	}
	if b.pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure {
		relay.Command = append(relay.Command, "--restarts")
	}
	b.mount(b.executorToken(), executorTokenDir, relay)
	b.mount(emptyDir(executorVolume), executorDir, relay)
	if err := giveTask(relay, &executor.Task{Version: executor.TaskVersion, Report: b.reportMetadata()}); err != nil {
		return err
	}
	prepend(&b.pod.Spec.Containers, relay)
	return nil
}

func isWrapped(container *corev1.Container) bool {
	return len(container.Command) > 0 && container.Command[0] == executorPath
}

// lacksCommand reports whether the executor wraps a container that names no command.
func lacksCommand(container *corev1.Container) bool {
	return isWrapped(container) && slices.Index(container.Command, "--") == len(container.Command)-1
}
