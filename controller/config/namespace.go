package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/internal/merge"
)

// NamespaceDefaults keeps the last good version of each ConfigMap labelled WorkflowDefaults.
// Those of one namespace are merged in the order of their names, and the last wins.
type NamespaceDefaults struct {
	reporter

	mu         sync.Mutex
	started    bool
	namespaces map[string]*namespaceLayers
	// unlisted says why a namespace's ConfigMaps could not be listed. The empty name stands for all.
	unlisted map[string]error
}

type namespaceLayers struct {
	byName map[string]layer
	// merged is the result over the config mergedFor.
	merged    *v1alpha1.Workflow
	mergedFor *Config
}

type layer struct {
	configMap *corev1.ConfigMap
	defaults  *v1alpha1.Workflow
	// unknown is set if the ConfigMap has been invalid since before the start, so that its last good version is lost.
	unknown error
}

// NewNamespaceDefaults returns an empty set. Either argument may be nil; onReport must not call back into the set.
func NewNamespaceDefaults(log *logrus.Entry, onReport func(Report)) *NamespaceDefaults {
	return &NamespaceDefaults{
		reporter: newReporter(log, onReport), namespaces: map[string]*namespaceLayers{}, unlisted: map[string]error{},
	}
}

// Started says that the first state has been observed. A ConfigMap that is created invalid after this
// is ignored, where one that was already invalid holds up its namespace.
func (d *NamespaceDefaults) Started() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.started = true
}

// Observe takes an event of [informers.KindWorkflowDefaults].
func (d *NamespaceDefaults) Observe(event informers.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if event.Key.Name == "" {
		d.unlisted[event.Key.Namespace] = event.Cause
		return
	}
	layers := d.namespaces[event.Key.Namespace]
	if layers == nil {
		layers = &namespaceLayers{byName: map[string]layer{}}
	}
	before, known := layers.byName[event.Key.Name]
	switch {
	case event.Presence == informers.Present && (!known || !sameContent(before.configMap, event.ConfigMap)):
		layers.byName[event.Key.Name] = d.edited(before, known, event.ConfigMap)
	case event.Presence == informers.Absent && known:
		delete(layers.byName, event.Key.Name)
		d.report(Deleted, before.configMap, "ConfigMap deleted or unlabelled; its workflow defaults no longer apply")
	default:
		return
	}
	layers.mergedFor = nil
	d.namespaces[event.Key.Namespace] = layers
	if len(layers.byName) == 0 {
		delete(d.namespaces, event.Key.Namespace)
	}
}

func (d *NamespaceDefaults) edited(before layer, known bool, configMap *corev1.ConfigMap) layer {
	defaults, warnings, err := ParseDefaults(configMap.Data)
	if err == nil {
		err = refuseBinaryData(configMap)
	}
	switch {
	case err == nil:
		d.report(Applied, configMap, "Workflow defaults applied")
		d.warn(configMap, warnings)
		return layer{configMap: configMap, defaults: defaults}
	case before.unknown != nil || !known && (!d.started || d.whyUnlisted(configMap.Namespace) != nil):
		d.report(Refused, configMap, fmt.Sprintf("Workflow defaults refused; new workflows wait until they are mended: %v", err))
		return layer{configMap: configMap, unknown: fmt.Errorf("ConfigMap %s/%s is invalid: %w", configMap.Namespace, configMap.Name, err)}
	default:
		d.report(Refused, configMap, fmt.Sprintf("Workflow defaults refused; those in force stay: %v", err))
		return layer{configMap: configMap, defaults: before.defaults}
	}
}

// For returns a namespace's defaults over those of the config, or nil if there are none. The result is shared.
// An error means that they are not known, and that new workflows should wait for the next event there.
func (d *NamespaceDefaults) For(namespace string, global *Config) (*v1alpha1.Workflow, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.whyUnlisted(namespace); err != nil {
		return nil, fmt.Errorf("the namespace's workflow defaults are not known: %w", err)
	}
	layers := d.namespaces[namespace]
	if layers == nil {
		return global.WorkflowDefaults, nil
	}
	if layers.mergedFor != global {
		merged := global.WorkflowDefaults
		for _, name := range slices.Sorted(maps.Keys(layers.byName)) {
			layer := layers.byName[name]
			if layer.unknown != nil {
				return nil, layer.unknown
			}
			merged = merge.Defaults(d.permitted(layer, global.WorkflowRestrictions), merged)
		}
		layers.merged, layers.mergedFor = merged, global
	}
	return layers.merged, nil
}

func (d *NamespaceDefaults) whyUnlisted(namespace string) error {
	return cmp.Or(d.unlisted[namespace], d.unlisted[corev1.NamespaceAll])
}

// permitted lets a namespace default only what its workflows could set themselves.
func (d *NamespaceDefaults) permitted(layer layer, restrictions Restrictions) *v1alpha1.Workflow {
	if layer.defaults == nil {
		return nil
	}
	asOwn := layer.defaults.Spec
	asOwn.WorkflowTemplateRef = &v1alpha1.WorkflowTemplateRef{Name: "any"}
	err := merge.Restrict(&asOwn, restrictions.TemplateReferencing)
	if err == nil {
		return layer.defaults
	}
	d.report(Warned, layer.configMap, fmt.Sprintf("Some workflow defaults do not apply: %v", err))
	permitted := *layer.defaults
	permitted.Spec = *merge.Restricted(&layer.defaults.Spec)
	return &permitted
}
