package podspec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

const annotationTokenName = "workflows.argoproj.io/service-account-token.name"

// ErrUnresolvable marks an error of [Resolver.Resolve] that trying again cannot mend.
var ErrUnresolvable = errors.New("cannot build the pod")

// Resolver completes the few pods that depend on more than their workflow. It is safe for concurrent use.
type Resolver struct {
	// Keychain gives the controller's own login to a registry that has refused the pod's. It may be nil, and is
	// set before the first use.
	Keychain authn.Keychain

	core   corev1client.CoreV1Interface
	images *answers[Image]
	tokens *answers[string]
}

// NewResolver returns a Resolver that reads service accounts and pull secrets through core.
func NewResolver(core corev1client.CoreV1Interface) *Resolver {
	return &Resolver{core: core, images: newAnswers[Image](), tokens: newAnswers[string]()}
}

// Resolve completes a pod from [Build] in place. It makes no request unless the executor wraps a container
// that has no command, or reports as a service account of its own.
func (r *Resolver) Resolve(ctx context.Context, pod *corev1.Pod) error {
	for i := range pod.Spec.Containers {
		if container := &pod.Spec.Containers[i]; lacksCommand(container) {
			if err := r.resolveCommand(ctx, pod, container); err != nil {
				return err
			}
		}
	}
	for _, volume := range pod.Spec.Volumes {
		field := "executor.serviceAccountName"
		if strings.HasPrefix(volume.Name, pluginTokenPrefix) {
			field = "a plugin's automountServiceAccountToken"
		} else if volume.Name != executorTokenVolume {
			continue
		}
		if err := r.resolveToken(ctx, pod.Namespace, volume.Secret); err != nil {
			return fmt.Errorf("%s: %w", field, err)
		}
	}
	return nil
}

func (r *Resolver) resolveCommand(ctx context.Context, pod *corev1.Pod, container *corev1.Container) error {
	// What one team's secrets gave access to is not shown to another.
	key := fmt.Sprintln(pod.Namespace, pod.Spec.ServiceAccountName, pod.Spec.ImagePullSecrets, architecture(pod), container.Image)
	byDigest := strings.Contains(container.Image, "@")
	image, err := r.images.get(ctx, key, byDigest, func(ctx context.Context) (Image, error) {
		return r.lookUpImage(ctx, pod, container.Image)
	})
	if err != nil {
		return fmt.Errorf("look up the entrypoint of image %q (to do without, set the container's command, "+
			"or list the image under images in the controller's config): %w", container.Image, err)
	}
	command, args := image.invocation(container.Args)
	if len(command) == 0 {
		return fmt.Errorf("%w: neither the container nor its image %q names a command", ErrUnresolvable, container.Image)
	}
	container.Command, container.Args = append(container.Command, command...), args
	return nil
}

// resolveToken finds the Secret that holds the token of the executor's or a plugin's service account.
func (r *Resolver) resolveToken(ctx context.Context, namespace string, source *corev1.SecretVolumeSource) error {
	if source == nil {
		return nil // A patch has given the volume another source.
	}
	name, conventional := strings.CutSuffix(source.SecretName, tokenSecretSuffix)
	if !conventional {
		return nil
	}
	secret, err := r.tokens.get(ctx, namespace+"/"+name, false, func(ctx context.Context) (string, error) {
		account, err := r.core.ServiceAccounts(namespace).Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return "", fmt.Errorf("%w: %w", ErrUnresolvable, err)
		case err != nil:
			return "", err
		case len(account.Secrets) > 0:
			return account.Secrets[0].Name, nil
		}
		return cmp.Or(account.Annotations[annotationTokenName], name+tokenSecretSuffix), nil
	})
	if err != nil {
		return err
	}
	source.SecretName = secret
	return nil
}
