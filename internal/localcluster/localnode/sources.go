package localnode

import (
	"context"
	"errors"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/internal/artifact/localstore"
)

// rootCAConfigMap is in every pod's service account volume. On a full cluster a controller publishes it.
const rootCAConfigMap = "kube-root-ca.crt"

var errUnsupportedSource = errors.New("the local node does not support this kind of source")

// source names a ConfigMap or a Secret of the pod's namespace.
type source struct {
	secret   bool
	name     string
	optional bool
}

func configMapSource(name string, optional *bool) source {
	return source{name: name, optional: ptr.Deref(optional, false)}
}

func secretSource(name string, optional *bool) source {
	return source{secret: true, name: name, optional: ptr.Deref(optional, false)}
}

// read returns a source's data, which is empty for an optional one that is missing.
func (r *podRun) read(ctx context.Context, from source) (map[string][]byte, error) {
	data, err := r.fetch(ctx, from)
	if from.optional && apierrors.IsNotFound(err) {
		return nil, nil
	}
	return data, err
}

func (r *podRun) fetch(ctx context.Context, from source) (map[string][]byte, error) {
	core := r.node.cluster.Kube.CoreV1()
	if from.secret && from.name == localstore.SecretName && r.node.store != nil {
		data := map[string][]byte{}
		for key, value := range r.node.store.Secret() {
			data[key] = []byte(value)
		}
		return data, nil
	}
	if from.secret {
		secret, err := core.Secrets(r.pod.Namespace).Get(ctx, from.name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return secret.Data, nil
	}
	if from.name == rootCAConfigMap {
		return map[string][]byte{"ca.crt": r.node.cluster.Config().CAData}, nil
	}
	configMap, err := core.ConfigMaps(r.pod.Namespace).Get(ctx, from.name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	data := map[string][]byte{}
	maps.Copy(data, configMap.BinaryData)
	for key, value := range configMap.Data {
		data[key] = []byte(value)
	}
	return data, nil
}

func (r *podRun) readKey(ctx context.Context, from source, key string) (value string, found bool, err error) {
	data, err := r.read(ctx, from)
	if err != nil {
		return "", false, err
	}
	content, found, err := from.pick(data, key)
	return string(content), found, err
}

// pick returns a key's value. Only an optional source may lack it.
func (s source) pick(data map[string][]byte, key string) (value []byte, found bool, err error) {
	if value, found = data[key]; found || s.optional {
		return value, found, nil
	}
	kind := "ConfigMap"
	if s.secret {
		kind = "Secret"
	}
	return nil, false, fmt.Errorf("%s %q has no key %q", kind, s.name, key)
}
