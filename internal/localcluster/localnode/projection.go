package localnode

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// tokenSeconds is long, because a volume's token is never renewed here.
const tokenSeconds int64 = 30 * 24 * 3600

// file is one file of a projected volume. A nil mode is the volume's default.
type file struct {
	path    string
	content []byte
	mode    *int32
}

// asProjection returns a volume whose files come from the API as a projected one, and any other as nil.
func asProjection(volume corev1.Volume) *corev1.ProjectedVolumeSource {
	one := func(mode *int32, source corev1.VolumeProjection) *corev1.ProjectedVolumeSource {
		return &corev1.ProjectedVolumeSource{DefaultMode: mode, Sources: []corev1.VolumeProjection{source}}
	}
	if v := volume.ConfigMap; v != nil {
		return one(v.DefaultMode, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: v.LocalObjectReference, Items: v.Items, Optional: v.Optional,
		}})
	}
	if v := volume.Secret; v != nil {
		return one(v.DefaultMode, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: v.SecretName}, Items: v.Items, Optional: v.Optional,
		}})
	}
	if v := volume.DownwardAPI; v != nil {
		return one(v.DefaultMode, corev1.VolumeProjection{DownwardAPI: &corev1.DownwardAPIProjection{Items: v.Items}})
	}
	return volume.Projected
}

// project writes a volume's files once. The API server has checked that their paths stay inside it.
func (r *podRun) project(ctx context.Context, projection *corev1.ProjectedVolumeSource, dir string) error {
	var files []file
	for _, source := range projection.Sources {
		more, err := r.filesOf(ctx, source)
		if err != nil {
			return err
		}
		files = append(files, more...)
	}
	for _, f := range files {
		path := filepath.Join(dir, f.path)
		mode := fs.FileMode(*cmp.Or(f.mode, projection.DefaultMode, ptr.To[int32](0o644)))
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), writeExecutable(path, f.content), os.Chmod(path, mode)); err != nil {
			return err
		}
	}
	return nil
}

// writeExecutable holds off forks while it writes: a child that inherited the open file would make it fail to run.
func writeExecutable(path string, content []byte) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, content, 0o600)
}

func (r *podRun) filesOf(ctx context.Context, from corev1.VolumeProjection) ([]file, error) {
	switch {
	case from.ConfigMap != nil:
		return r.keyFiles(ctx, configMapSource(from.ConfigMap.Name, from.ConfigMap.Optional), from.ConfigMap.Items)
	case from.Secret != nil:
		return r.keyFiles(ctx, secretSource(from.Secret.Name, from.Secret.Optional), from.Secret.Items)
	case from.DownwardAPI != nil:
		return r.fieldFiles(from.DownwardAPI.Items)
	case from.ServiceAccountToken != nil:
		return r.tokenFile(ctx, from.ServiceAccountToken)
	}
	return nil, errUnsupportedSource
}

func (r *podRun) keyFiles(ctx context.Context, from source, items []corev1.KeyToPath) (files []file, _ error) {
	data, err := r.read(ctx, from)
	if err != nil {
		return nil, err
	}
	if len(items) == 0 {
		for key := range data {
			items = append(items, corev1.KeyToPath{Key: key, Path: key})
		}
	}
	for _, item := range items {
		content, found, err := from.pick(data, item.Key)
		if err != nil {
			return nil, err
		}
		if found {
			files = append(files, file{item.Path, content, item.Mode})
		}
	}
	return files, nil
}

func (r *podRun) fieldFiles(items []corev1.DownwardAPIVolumeFile) (files []file, err error) {
	for _, item := range items {
		var value string
		if item.ResourceFieldRef != nil {
			value = r.resourceField(*item.ResourceFieldRef, "")
		} else if value, err = field(r.pod, item.FieldRef.FieldPath); err != nil {
			return nil, err
		}
		files = append(files, file{item.Path, []byte(value), item.Mode})
	}
	return files, nil
}

// tokenFile returns a token that is valid only while the pod exists.
func (r *podRun) tokenFile(ctx context.Context, projection *corev1.ServiceAccountTokenProjection) ([]file, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: ptr.To(tokenSeconds),
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: r.pod.Name, UID: r.pod.UID},
	}}
	if projection.Audience != "" {
		request.Spec.Audiences = []string{projection.Audience}
	}
	accounts := r.node.cluster.Kube.CoreV1().ServiceAccounts(r.pod.Namespace)
	token, err := accounts.CreateToken(ctx, r.pod.Spec.ServiceAccountName, request, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return []file{{path: projection.Path, content: []byte(token.Status.Token)}}, nil
}
