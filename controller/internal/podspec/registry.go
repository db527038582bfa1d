package podspec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// lookUpImage reads an image's entrypoint from its registry. Like the kubelet, it tries each pull secret in turn.
// The controller's own login comes last, so that a public image costs no request to a cloud.
func (r *Resolver) lookUpImage(ctx context.Context, pod *corev1.Pod, imageName string) (Image, error) {
	reference, err := name.ParseReference(imageName)
	if err != nil {
		return Image{}, fmt.Errorf("%w: %w", ErrUnresolvable, err)
	}
	// A public image needs no secret, so one that cannot be read matters only if the registry refuses.
	logins, secretErr := r.logins(ctx, pod, reference.Context())
	var refusal error
	for _, login := range append(logins, authn.Anonymous) {
		image, err := fetchImage(ctx, reference, login, architecture(pod))
		if !refusedByRegistry(err) {
			return image, err
		}
		refusal = cmp.Or(refusal, err)
	}
	own, ownErr := r.ownLogin(ctx, reference.Context())
	if ownErr == nil && own != authn.Anonymous {
		image, err := fetchImage(ctx, reference, own, architecture(pod))
		if !refusedByRegistry(err) {
			return image, err
		}
		refusal = err
	}
	switch {
	case secretErr != nil:
		return Image{}, fmt.Errorf("%w; a pull secret could not be used: %w", refusal, secretErr)
	case ownErr != nil:
		return Image{}, fmt.Errorf("%w; %w", refusal, ownErr)
	}
	return Image{}, fmt.Errorf("%w: %w", ErrUnresolvable, refusal)
}

func (r *Resolver) ownLogin(ctx context.Context, repository name.Repository) (authn.Authenticator, error) {
	if r.Keychain == nil {
		return authn.Anonymous, nil
	}
	return authn.Resolve(ctx, r.Keychain, repository)
}

func architecture(pod *corev1.Pod) string {
	return cmp.Or(pod.Spec.NodeSelector[corev1.LabelArchStable], runtime.GOARCH)
}

func refusedByRegistry(err error) bool {
	return answeredWith(err, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound)
}

func rateLimited(err error) bool { return answeredWith(err, http.StatusTooManyRequests) }

func answeredWith(err error, statuses ...int) bool {
	refusal, ok := errors.AsType[*transport.Error](err)
	return ok && slices.Contains(statuses, refusal.StatusCode)
}

func fetchImage(ctx context.Context, reference name.Reference, login authn.Authenticator, architecture string) (Image, error) {
	descriptor, err := remote.Get(reference, remote.WithContext(ctx), remote.WithAuth(login),
		remote.WithRetryBackoff(remote.Backoff{Steps: 1}), // The controller retries, without holding a worker.
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture}))
	if err != nil {
		return Image{}, err
	}
	image, err := descriptor.Image()
	if err != nil {
		return Image{}, err
	}
	file, err := image.ConfigFile()
	if err != nil {
		return Image{}, err
	}
	return Image{Entrypoint: file.Config.Entrypoint, Cmd: file.Config.Cmd}, nil
}

// logins returns the credentials that the pod's pull secrets hold for a repository, and why any could not be read.
func (r *Resolver) logins(ctx context.Context, pod *corev1.Pod, repository name.Repository) ([]authn.Authenticator, error) {
	references := pod.Spec.ImagePullSecrets
	if len(references) == 0 {
		// Admission gives a pod its account's pull secrets only if it has none.
		account, err := r.core.ServiceAccounts(pod.Namespace).Get(ctx, cmp.Or(pod.Spec.ServiceAccountName, "default"), metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		references = account.ImagePullSecrets
	}
	var logins []authn.Authenticator
	var problems []error
	for _, reference := range references {
		secret, err := r.core.Secrets(pod.Namespace).Get(ctx, reference.Name, metav1.GetOptions{})
		if err != nil {
			problems = append(problems, err)
			continue
		}
		found, err := loginsInSecret(secret, repository)
		logins, problems = append(logins, found...), append(problems, err)
	}
	return logins, errors.Join(problems...)
}
