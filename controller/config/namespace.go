package config

import (
	"cmp"
	"context"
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
	backup     Backup
	loadBackup func(informers.Key) *corev1.ConfigMap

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
	// refused means that defaults is not what configMap says.
	refused bool
	// unknown is set if the ConfigMap has been invalid since before the start, and there is no backup of it.
	unknown error
}

// NewNamespaceDefaults returns an empty set. Either argument may be nil; onReport must not call back into the set.
func NewNamespaceDefaults(log *logrus.Entry, onReport func(Report)) *NamespaceDefaults {
	d := &NamespaceDefaults{
		reporter: newReporter(log, onReport), namespaces: map[string]*namespaceLayers{}, unlisted: map[string]error{},
	}
	d.SetBackup(context.Background(), noBackup{})
	return d
}

// SetBackup lets the last good versions outlive the process. Call it before the first event. ctx ends its reads.
func (d *NamespaceDefaults) SetBackup(ctx context.Context, backup Backup) {
	d.backup, d.loadBackup = backup, func(key informers.Key) *corev1.ConfigMap { return backup.Load(ctx, key) }
}

// Started says that the first state has been observed. A ConfigMap that is created invalid after this
// is ignored. One that was already invalid holds up its namespace, unless there is a backup of it.
func (d *NamespaceDefaults) Started() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.started = true
}

// Observe takes an event of [informers.KindWorkflowDefaults]. Events must come one at a time.
func (d *NamespaceDefaults) Observe(event informers.Event) {
	key := event.Key
	d.mu.Lock()
	if key.Name == "" {
		d.unlisted[key.Namespace] = event.Cause
		d.mu.Unlock()
		return
	}
	layers := cmp.Or(d.namespaces[key.Namespace], &namespaceLayers{byName: map[string]layer{}})
	before, known := layers.byName[key.Name]
	firstList := !d.started || d.whyUnlisted(key.Namespace) != nil
	d.mu.Unlock()

	switch {
	case event.Presence == informers.Present && (!known || !sameContent(before.configMap, event.ConfigMap)):
		d.edited(key, layers, event.ConfigMap, before.unknown != nil || !known && firstList)
	case event.Presence == informers.Absent && known:
		d.set(key, layers, nil)
		d.backup.Delete(key)
		d.report(Deleted, before.configMap, "ConfigMap deleted or unlabelled; its workflow defaults no longer apply")
	}
}

// edited runs without the lock, since it may read the backup. It needs that if it has seen no good version itself.
func (d *NamespaceDefaults) edited(key informers.Key, layers *namespaceLayers, configMap *corev1.ConfigMap, needsBackup bool) {
	defaults, warnings, err := ParseDefaults(configMap.Data)
	if err = cmp.Or(err, refuseBinaryData(configMap)); err == nil {
		d.set(key, layers, &layer{configMap: configMap, defaults: defaults})
		d.backup.Save(configMap)
		d.report(Applied, configMap, "Workflow defaults applied")
		d.warn(configMap, warnings)
		return
	}

	before, known := layers.byName[key.Name]
	next, effect := layer{configMap: configMap, defaults: before.defaults, refused: true}, "those in force stay"
	if needsBackup {
		var restored bool
		if next.defaults, restored = d.restore(key); !restored {
			next.unknown, effect = fmt.Errorf("ConfigMap %s is invalid: %w", key, err), "new workflows wait until they are mended"
		}
	} else if !known {
		d.backup.Save(withoutData(configMap)) // It was created invalid, so its last good version is "no defaults".
	}
	d.set(key, layers, &next)
	d.report(Refused, configMap, fmt.Sprintf("Workflow defaults refused; %s: %v", effect, err))
}

func (d *NamespaceDefaults) restore(key informers.Key) (defaults *v1alpha1.Workflow, restored bool) {
	saved := d.loadBackup(key)
	if saved == nil {
		return nil, false
	}
	defaults, _, err := ParseDefaults(saved.Data)
	return defaults, err == nil
}

// set replaces a layer, or with nil removes it.
func (d *NamespaceDefaults) set(key informers.Key, layers *namespaceLayers, next *layer) {
	d.mu.Lock()
	defer d.mu.Unlock()
	layers.mergedFor, d.namespaces[key.Namespace] = nil, layers
	if next != nil {
		layers.byName[key.Name] = *next
	} else if delete(layers.byName, key.Name); len(layers.byName) == 0 {
		delete(d.namespaces, key.Namespace)
	}
}

// Refused lists the ConfigMaps whose latest edit was refused.
func (d *NamespaceDefaults) Refused() []informers.Key {
	d.mu.Lock()
	defer d.mu.Unlock()
	var keys []informers.Key
	for namespace, layers := range d.namespaces {
		for name, layer := range layers.byName {
			if layer.refused {
				keys = append(keys, informers.Key{Namespace: namespace, Name: name})
			}
		}
	}
	return keys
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
