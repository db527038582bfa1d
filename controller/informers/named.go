package informers

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

const resourceConfigMaps = "configmaps"

// WatchConfig publishes the states of one ConfigMap as [KindConfig], until ctx ends. The first event says
// whether it exists; a passing outage after that changes nothing.
func WatchConfig(ctx context.Context, client corev1client.ConfigMapsGetter, router *Router, key Key) {
	defer router.forget(KindConfig, key)
	watchByName(ctx, configMapAPI(client), router.monitor, KindConfig, key, func(state State, _ string) {
		router.Publish(Event{Kind: KindConfig, Key: key, State: state})
	})
}

// watchByName reports each state of a ConfigMap, with the resource version at which it held, until ctx ends.
func watchByName(ctx context.Context, api API, monitor *Monitor, kind Kind, key Key, report func(State, string)) {
	if err := checkKey(key); err != nil {
		report(State{Presence: Unreadable, Cause: err}, "")
		<-ctx.Done()
		return
	}
	var informer *Informer[*corev1.ConfigMap]
	reportCache := func() {
		if informer.Readable(key.Namespace) != nil {
			return // OnSynced will follow.
		}
		if configMap, found := informer.Get(key.Namespace, key.Name); found {
			report(State{Presence: Present, ConfigMap: configMap}, configMap.ResourceVersion)
		} else {
			report(State{Presence: Absent}, informer.ResourceVersion(key.Namespace))
		}
	}
	informer = New(Options[*corev1.ConfigMap]{
		Resource:      resourceConfigMaps,
		Name:          watchName(kind),
		API:           api,
		Namespaces:    []string{key.Namespace},
		FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, key.Name).String(),
		Transform:     trimConfigMap,
		Monitor:       monitor,
		OnChange:      func(Change[*corev1.ConfigMap]) { reportCache() },
		OnSynced:      func(string) { reportCache() },
		OnError: func(err *WatchError) {
			if informer.Readable(key.Namespace) != nil {
				report(State{Presence: Unreadable, Cause: err}, "")
			}
		},
	})
	informer.Run(ctx)
}

// checkKey refuses what can name no ConfigMap. An empty namespace would even watch them all.
func checkKey(key Key) error {
	if problems := validation.IsDNS1123Label(key.Namespace); len(problems) > 0 {
		return fmt.Errorf("%q is not a valid namespace: %s", key.Namespace, problems[0])
	}
	if problems := validation.IsDNS1123Subdomain(key.Name); len(problems) > 0 {
		return fmt.Errorf("%q is not a valid ConfigMap name: %s", key.Name, problems[0])
	}
	return nil
}

func watchName(kind Kind) string { return resourceConfigMaps + "/" + strings.ToLower(string(kind)) }

func configMapAPI(client corev1client.ConfigMapsGetter) API {
	return Typed[*corev1.ConfigMapList](client.ConfigMaps)
}

// trimConfigMap drops only what an update of the cached copy would not lose.
func trimConfigMap(configMap *corev1.ConfigMap) *corev1.ConfigMap {
	configMap.ManagedFields = nil
	return configMap
}
