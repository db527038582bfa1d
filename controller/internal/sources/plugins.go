package sources

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/internal/step"
)

// Plugins keeps the last good version of each executor plugin that a ConfigMap describes.
type Plugins struct {
	standIns[step.ExecutorPlugin]

	controllerNamespace string
	report              func(config.Report)
	changed             func(namespace string)
	// refused has the ConfigMaps whose latest edit was. Only Observe uses it.
	refused sets.Set[informers.Key]

	mu sync.Mutex
	// installed is by namespace, and then by the ConfigMap's name.
	installed map[string]map[string]step.ExecutorPlugin
}

// NewPlugins returns an empty cache, whose Observe must be subscribed to KindExecutorPlugin. It reports each edit that
// is wrong, and calls changed with the namespace of any other.
func NewPlugins(controllerNamespace string, report func(config.Report), changed func(namespace string)) *Plugins {
	return &Plugins{
		controllerNamespace: controllerNamespace, report: report, changed: changed,
		refused: sets.New[informers.Key](), installed: map[string]map[string]step.ExecutorPlugin{},
	}
}

// Observe takes in the state of a ConfigMap.
func (p *Plugins) Observe(event informers.Event) {
	switch event.Presence {
	case informers.Present:
		plugin, err := step.PluginIn(event.ConfigMap)
		if err != nil {
			p.keepLastGood(event.Key, event.ConfigMap)
			p.report(config.Report{Outcome: config.Refused, ConfigMap: event.ConfigMap, Message: "Executor plugin refused; its last good version stays, if it has one: " + err.Error()})
			return
		}
		p.set(event.Key, &plugin)
	case informers.Absent:
		p.set(event.Key, nil)
	default:
		return
	}
	if p.refused.Has(event.Key) {
		p.refused.Delete(event.Key)
		p.backup.Delete(event.Key)
	}
}

func (p *Plugins) keepLastGood(key informers.Key, refused *corev1.ConfigMap) {
	p.refused.Insert(key)
	p.mu.Lock()
	plugin, installed := p.installed[key.Namespace][key.Name]
	p.mu.Unlock()
	if installed {
		p.save(refused, plugin)
	} else if plugin, found := p.restore(refused); found {
		p.set(key, &plugin)
	}
}

func (p *Plugins) set(key informers.Key, plugin *step.ExecutorPlugin) {
	defer p.changed(key.Namespace)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch own := p.installed[key.Namespace]; {
	case plugin != nil && own == nil:
		p.installed[key.Namespace] = map[string]step.ExecutorPlugin{key.Name: *plugin}
	case plugin != nil:
		own[key.Name] = *plugin
	default:
		if delete(own, key.Name); len(own) == 0 {
			delete(p.installed, key.Namespace)
		}
	}
}

// For returns the plugins of a namespace, and then those of the controller's that have another name and port.
func (p *Plugins) For(namespace string) (plugins []step.ExecutorPlugin) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, installed := range []map[string]step.ExecutorPlugin{p.installed[namespace], p.installed[p.controllerNamespace]} {
		for _, name := range slices.Sorted(maps.Keys(installed)) {
			if plugin := installed[name]; !slices.ContainsFunc(plugins, plugin.Clashes) {
				plugins = append(plugins, plugin)
			}
		}
	}
	return plugins
}
