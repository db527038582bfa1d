package podspec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	annotationTokenName = "workflows.argoproj.io/service-account-token.name"

	cacheEntries = 1024
	// answerLifetime bounds how long a moved tag or an edited account goes unnoticed.
	answerLifetime = 5 * time.Minute
	// failureLifetime lets all the pods of a fan-out share one failure.
	failureLifetime = 2 * time.Second
	lookupTimeout   = 15 * time.Second
)

// ErrUnresolvable marks an error of [Resolver.Resolve] that trying again cannot mend.
var ErrUnresolvable = errors.New("cannot build the pod")

// Resolver completes the few pods that depend on more than their workflow. It is safe for concurrent use.
type Resolver struct {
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
	if main := &pod.Spec.Containers[0]; lacksCommand(main) {
		// What one team's secrets gave access to is not shown to another.
		key := fmt.Sprint(pod.Namespace, " ", pod.Spec.ServiceAccountName, pod.Spec.ImagePullSecrets, main.Image)
		image, err := r.images.get(ctx, key, func(ctx context.Context) (Image, error) { return r.lookUpImage(ctx, pod) })
		if err != nil {
			return fmt.Errorf("look up the entrypoint of image %q (to do without, set the container's command, "+
				"or list the image under images in the controller's config): %w", main.Image, err)
		}
		command, args := image.invocation(main.Args)
		if len(command) == 0 {
			return fmt.Errorf("%w: neither the container nor its image %q names a command", ErrUnresolvable, main.Image)
		}
		main.Command, main.Args = append(main.Command, command...), args
	}
	if volume := findVolume(pod.Spec.Volumes, executorTokenVolume); volume != nil && volume.Secret != nil {
		return r.resolveToken(ctx, pod.Namespace, volume.Secret)
	}
	return nil
}

// resolveToken finds the Secret that holds the token of the executor's service account.
func (r *Resolver) resolveToken(ctx context.Context, namespace string, source *corev1.SecretVolumeSource) error {
	name, conventional := strings.CutSuffix(source.SecretName, tokenSecretSuffix)
	if !conventional {
		return nil
	}
	secret, err := r.tokens.get(ctx, namespace+"/"+name, func(ctx context.Context) (string, error) {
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
		return fmt.Errorf("executor.serviceAccountName: %w", err)
	}
	source.SecretName = secret
	return nil
}

// answers remembers look-ups for a while, and joins those that run at the same time.
type answers[T any] struct {
	known   *cache.LRUExpireCache
	running singleflight.Group
}

type answer[T any] struct {
	value T
	err   error
}

func newAnswers[T any]() *answers[T] {
	return &answers[T]{known: cache.NewLRUExpireCache(cacheEntries)}
}

func (a *answers[T]) get(ctx context.Context, key string, lookUp func(context.Context) (T, error)) (T, error) {
	found, _, _ := a.running.Do(key, func() (any, error) {
		if known, ok := a.known.Get(key); ok {
			return known, nil
		}
		ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		value, err := lookUp(ctx)
		lifetime := answerLifetime
		if err != nil {
			lifetime = failureLifetime
		}
		a.known.Add(key, answer[T]{value, err}, lifetime)
		return answer[T]{value, err}, nil
	})
	result := found.(answer[T])
	return result.value, result.err
}
