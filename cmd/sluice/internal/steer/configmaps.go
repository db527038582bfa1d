package steer

import (
	"context"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lock"
)

const fieldManager = "sluice"

// ConfigMaps is the [Store] of the limits that are keys of ConfigMaps.
type ConfigMaps struct {
	Client corev1client.ConfigMapsGetter
}

// Get implements [Store].
func (c ConfigMaps) Get(ctx context.Context, name lock.Name) (Limit, error) {
	configMap, err := c.read(ctx, name)
	if err != nil {
		return Limit{}, err
	}
	_, key, _ := name.Source()
	rates, _ := lock.ParseRates(configMap.Annotations[lock.AnnotationRate]) // An absent or invalid one gives none.
	return Limit{
		Name: name, Setting: settingOf(configMap, key), Default: configMap.Annotations[lock.AnnotationDefaultLimit],
		Rate: rates.Of(key), Siblings: slices.Sorted(maps.Keys(configMap.Data)),
	}, nil
}

// Swap implements [Store]. It keeps an edit of another key that comes in between, and makes a missing ConfigMap.
func (c ConfigMaps) Swap(ctx context.Context, name lock.Name, before, after Setting) error {
	ref, key, _ := name.Source()
	client := c.Client.ConfigMaps(ref.Namespace)
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultBackoff, lostRace, func() error {
		configMap, err := c.read(ctx, name)
		if err != nil {
			return err
		}
		if settingOf(configMap, key) != before {
			return ErrChanged
		}
		if put(configMap, key, after); configMap.ResourceVersion == "" {
			_, err = client.Create(ctx, configMap, metav1.CreateOptions{FieldManager: fieldManager})
		} else {
			_, err = client.Update(ctx, configMap, metav1.UpdateOptions{FieldManager: fieldManager})
		}
		return err
	})
}

// read returns a new, labelled ConfigMap in place of a missing one.
func (c ConfigMaps) read(ctx context.Context, name lock.Name) (*corev1.ConfigMap, error) {
	ref, _, _ := name.Source()
	configMap, err := c.Client.ConfigMaps(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		labels := map[string]string{v1alpha1.LabelConfigMapType: v1alpha1.ConfigMapTypeSemaphore}
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: ref.Name, Labels: labels}}, nil
	}
	return configMap, err
}

func closedLimits(configMap *corev1.ConfigMap) lock.ClosedLimits {
	closed := lock.ClosedLimits{}
	// A damaged record tells nothing, and must not stand in the way of closing.
	recorded, _ := lock.ParseClosedLimits(configMap.Annotations[lock.AnnotationClosed])
	maps.Copy(closed, recorded)
	return closed
}

func settingOf(configMap *corev1.ConfigMap, key string) (setting Setting) {
	setting.Text, setting.Listed = configMap.Data[key]
	earlier, remembered := closedLimits(configMap)[key]
	if setting.Remembered = remembered; earlier != nil {
		setting.Earlier = strconv.Itoa(*earlier)
	}
	return setting
}

func put(configMap *corev1.ConfigMap, key string, setting Setting) {
	if configMap.Data == nil {
		configMap.Data = map[string]string{}
	}
	if configMap.Data[key] = setting.Text; !setting.Listed {
		delete(configMap.Data, key)
	}
	closed := closedLimits(configMap)
	if delete(closed, key); setting.Remembered {
		closed[key] = nil
		if earlier, err := strconv.Atoi(setting.Earlier); err == nil {
			closed[key] = &earlier
		}
	}
	if delete(configMap.Annotations, lock.AnnotationClosed); len(closed) > 0 {
		metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, lock.AnnotationClosed, closed.String())
	}
}
