package localnode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/localcluster/sandbox"
)

// prepareVolumes gives each volume a folder. It goes on from where an earlier call failed.
func (r *podRun) prepareVolumes(ctx context.Context) error {
	for _, volume := range r.pod.Spec.Volumes {
		if r.volumes[volume.Name] != "" {
			continue
		}
		dir, err := r.prepareVolume(ctx, volume)
		if err != nil {
			return fmt.Errorf("volume %q: %w", volume.Name, err)
		}
		r.volumes[volume.Name] = dir
	}
	return nil
}

func (r *podRun) prepareVolume(ctx context.Context, volume corev1.Volume) (string, error) {
	dir := filepath.Join(r.dir, "volumes", volume.Name)
	if reference := volume.PersistentVolumeClaim; reference != nil {
		claim, err := r.node.cluster.Kube.CoreV1().PersistentVolumeClaims(r.pod.Namespace).Get(ctx, reference.ClaimName, metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		if claim.DeletionTimestamp != nil {
			return "", fmt.Errorf("claim %q is being deleted", claim.Name)
		}
		dir = filepath.Join(r.node.dir.Path, "claims", string(claim.UID))
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	if projection := asProjection(volume); projection != nil {
		return dir, r.project(ctx, projection, dir)
	}
	return dir, nil
}

// mounts returns a container's volume mounts and its termination log.
func (r *podRun) mounts(container corev1.Container, env map[string]string) ([]sandbox.Mount, error) {
	log := sandbox.Mount{Source: r.terminationLog(container), Target: filepath.Join("/", container.TerminationMessagePath)}
	if err := os.WriteFile(log.Source, nil, 0o644); err != nil {
		return nil, err
	}
	mounts := []sandbox.Mount{log}
	for _, mount := range container.VolumeMounts {
		source, err := subPath(r.volumes[mount.Name], cmp.Or(mount.SubPath, expand(mount.SubPathExpr, env), "."))
		if err != nil {
			return nil, fmt.Errorf("subPath of volume %q: %w", mount.Name, err)
		}
		volume := r.pod.Spec.Volumes[slices.IndexFunc(r.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		readOnly := mount.ReadOnly || asProjection(volume) != nil || volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ReadOnly
		mounts = append(mounts, sandbox.Mount{Source: source, Target: filepath.Join("/", mount.MountPath), ReadOnly: readOnly})
	}
	return mounts, nil
}

// subPath returns a path inside a volume, made as a folder if it is missing. It may not lead out of the volume.
func subPath(volume, path string) (string, error) {
	root, err := os.OpenRoot(volume)
	if err != nil {
		return "", err
	}
	defer root.Close()
	if _, err = root.Stat(path); errors.Is(err, fs.ErrNotExist) {
		err = root.MkdirAll(path, 0o755)
	}
	return filepath.Join(volume, path), err
}
