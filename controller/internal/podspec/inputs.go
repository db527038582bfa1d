package podspec

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/internal/artifact"
)

const (
	inputsVolume = "input-artifacts"
	inputsDir    = "/argo/inputs/artifacts"
	// mirrorDir is where the loader has those of main's volumes on which an input lies.
	mirrorDir = "/mainctrfs"
)

// addLoader adds the init container that loads the input artifacts, ahead of the template's own.
func (b transfers) addLoader() error {
	// An optional input that nobody supplied leaves nothing at its path.
	inputs := slices.DeleteFunc(slices.Clone(b.files.inputs), func(a artifact.Artifact) bool { return a.Optional && !a.IsSupplied() })
	if len(inputs) == 0 {
		return nil
	}
	if err := b.requireLinux("its input artifacts"); err != nil {
		return err
	}
	loader, err := b.newTransfer(LoaderName, "load", artifact.Task{Artifacts: inputs}, b.initPatch)
	if err != nil {
		return err
	}
	loader.Command = append(loader.Command, "--")
	// Inputs are placed by the mounts that the author wrote, and not by each other's.
	written := b.main().DeepCopy()
	for _, input := range inputs {
		destination, err := b.placeInput(input, written, loader.Container)
		if err != nil {
			return fmt.Errorf("input artifact %q: %w", input.Name, err)
		}
		loader.Command = append(loader.Command, literal([]string{destination})...)
	}
	b.chooseLoadersUser(loader.Container)
	return b.addTransfer(loader, &b.pod.Spec.InitContainers)
}

// placeInput mounts what lets an input appear in main, and returns where the loader has to put it.
func (b transfers) placeInput(input artifact.Artifact, written, loader *corev1.Container) (string, error) {
	if !input.IsSupplied() {
		return "", errors.New("was not supplied")
	}
	target, err := input.CleanPath()
	if err != nil {
		return "", fmt.Errorf("path %w", err)
	}
	target = path.Join("/", target)
	mount := mountOf(written, target)
	if mount == nil {
		if !mounts(loader, inputsDir) {
			b.mount(emptyDir(inputsVolume), inputsDir, loader)
		}
		main := b.main()
		main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: inputsVolume, SubPath: input.Name, MountPath: target})
		return path.Join(inputsDir, input.Name), nil
	}
	if isReadOnly(findVolume(b.pod.Spec.Volumes, mount.Name)) {
		return "", fmt.Errorf("path %q lies on the volume %q, which cannot be written", input.Path, mount.Name)
	}
	// A mount that is read-only in main is still written here.
	addMounts(loader, []corev1.VolumeMount{{
		Name: mount.Name, MountPath: path.Join(mirrorDir, mount.MountPath), SubPath: mount.SubPath, SubPathExpr: mount.SubPathExpr,
	}})
	for _, variable := range written.Env {
		if strings.Contains(mount.SubPathExpr, "$("+variable.Name+")") {
			loader.Env = append(loader.Env, variable)
		}
	}
	return path.Join(mirrorDir, target), nil
}

func isReadOnly(volume *corev1.Volume) bool {
	return volume.Secret != nil || volume.ConfigMap != nil || volume.Projected != nil || volume.DownwardAPI != nil ||
		volume.Image != nil || volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ReadOnly
}

// chooseLoadersUser makes main the owner of its inputs, which keep their modes, unless the loader was given a user.
func (b transfers) chooseLoadersUser(loader *corev1.Container) {
	for _, chosen := range []*corev1.Container{b.settings.Executor, b.initPatch} {
		if chosen != nil && chosen.SecurityContext != nil {
			return
		}
	}
	context := loader.SecurityContext
	main := cmp.Or(b.main().SecurityContext.DeepCopy(), &corev1.SecurityContext{})
	pod := cmp.Or(b.pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	context.RunAsUser, context.RunAsGroup = main.RunAsUser, main.RunAsGroup
	// A new claim belongs to root. If the step may be root and names no other user or group, only root can fill it.
	mayBeRoot := cmp.Or(main.RunAsUser, pod.RunAsUser, pod.FSGroup) == nil && !ptr.Deref(cmp.Or(main.RunAsNonRoot, pod.RunAsNonRoot), false)
	if mayBeRoot && slices.ContainsFunc(loader.VolumeMounts, func(m corev1.VolumeMount) bool {
		return strings.HasPrefix(m.MountPath, mirrorDir) && findVolume(b.pod.Spec.Volumes, m.Name).EmptyDir == nil
	}) {
		context.RunAsUser = new(int64(0))
	}
	if ptr.Deref(context.RunAsUser, 1) == 0 {
		context.RunAsNonRoot = new(false)
	}
}
