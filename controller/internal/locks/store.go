package locks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"sluice.dev/sluice/internal/lock"
)

// maxStateBytes stays below what the API server allows a ConfigMap.
const maxStateBytes = 1000 << 10

// errDamaged means that what is stored is not what a Store wrote.
var errDamaged = errors.New("its content is damaged")

// Store keeps what one leader leaves for the next. It is used by one goroutine at a time.
type Store interface {
	// Load returns the zero value if nothing has been saved.
	Load(context.Context) (lock.Saved, error)
	Save(context.Context, lock.Saved) error
}

// ConfigMapStore is a [Store] in a ConfigMap that belongs to the controller.
type ConfigMapStore struct {
	client corev1client.ConfigMapInterface
	name   string
	// current is nil while the stored object is absent or not known.
	current *corev1.ConfigMap
}

// NewConfigMapStore returns the store of the controller whose own ConfigMap has that name.
func NewConfigMapStore(client corev1client.ConfigMapInterface, controllerConfigMap string) *ConfigMapStore {
	return &ConfigMapStore{client: client, name: controllerConfigMap + lock.SavedSuffix}
}

// Load implements [Store].
func (s *ConfigMapStore) Load(ctx context.Context) (lock.Saved, error) {
	var saved lock.Saved
	if err := s.refresh(ctx); err != nil {
		return saved, fmt.Errorf("reading ConfigMap %s: %w", s.name, err)
	}
	if s.current == nil {
		return saved, nil
	}
	if err := json.Unmarshal([]byte(s.current.Data[lock.SavedKey]), &saved); err != nil {
		return lock.Saved{}, fmt.Errorf("reading ConfigMap %s: %w: %w", s.name, errDamaged, err)
	}
	return saved, nil
}

// Save implements [Store].
func (s *ConfigMapStore) Save(ctx context.Context, saved lock.Saved) error {
	text, err := json.Marshal(saved)
	if len(text) > maxStateBytes {
		saved.Rates, saved.RatesOmitted = nil, true
		text, err = json.Marshal(saved)
	}
	if err != nil {
		return err
	}
	outdated := func(err error) bool {
		return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
	}
	err = retry.OnError(retry.DefaultRetry, outdated, func() error {
		err := s.write(ctx, map[string]string{lock.SavedKey: string(text)})
		if outdated(err) {
			return errors.Join(s.refresh(ctx), err)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("writing ConfigMap %s: %w", s.name, err)
	}
	return nil
}

func (s *ConfigMapStore) write(ctx context.Context, data map[string]string) (err error) {
	var written *corev1.ConfigMap
	if s.current == nil {
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: s.name}, Data: data}
		written, err = s.client.Create(ctx, object, metav1.CreateOptions{})
	} else {
		object := &corev1.ConfigMap{ObjectMeta: s.current.ObjectMeta, Data: data}
		written, err = s.client.Update(ctx, object, metav1.UpdateOptions{})
	}
	if err == nil {
		s.current = written
	}
	return err
}

func (s *ConfigMapStore) refresh(ctx context.Context) error {
	stored, err := s.client.Get(ctx, s.name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		s.current = nil
	case err != nil:
		return err
	default:
		s.current = stored
	}
	return nil
}
