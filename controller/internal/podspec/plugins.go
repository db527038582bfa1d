package podspec

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/artifact"
)

const (
	pluginsDir = "/tmp/artifact-plugins"
	// pluginUser runs a plugin and its helper if nothing names a user. Their images may differ in theirs, and they
	// share a socket and files.
	pluginUser = 65532
)

// pluginDrivers returns the drivers of the plugins among the locations, and gives each location its driver's timeout.
func (b transfers) pluginDrivers(locations []artifact.Location) ([]artifact.Driver, error) {
	var drivers []artifact.Driver
	for _, name := range artifact.Plugins(locations...) {
		i := slices.IndexFunc(b.settings.ArtifactDrivers, func(d artifact.Driver) bool { return d.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("the artifact plugin %q is not among the artifactDrivers of the controller's config", name)
		}
		driver := b.settings.ArtifactDrivers[i]
		drivers = append(drivers, driver)
		for _, location := range locations {
			if plugin := location.Plugin; plugin != nil && plugin.Name == name {
				plugin.ConnectionTimeoutSeconds = cmp.Or(plugin.ConnectionTimeoutSeconds, driver.ConnectionTimeoutSeconds)
			}
		}
	}
	return drivers, nil
}

// pluginContainers returns a helper's plugins, which see its files at the same paths. They are native sidecars,
// so the kubelet starts them before the helper and stops them after it.
func (b transfers) pluginContainers(helper *corev1.Container, drivers []artifact.Driver) []corev1.Container {
	if len(drivers) == 0 {
		return nil
	}
	pod := cmp.Or(b.pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	if context := ensure(&helper.SecurityContext); context.RunAsUser == nil && pod.RunAsUser == nil {
		context.RunAsUser = new(int64(pluginUser))
	}
	var plugins []corev1.Container
	for _, driver := range drivers {
		name, dir := helper.Name+"-"+driver.Name, pluginsDir+"/"+driver.Name
		b.mount(emptyDir(name), dir, helper)
		plugin := helper.DeepCopy()
		plugin.Name, plugin.Image, plugin.ImagePullPolicy = name, driver.Image, ""
		plugin.Command, plugin.Args = literal(b.settings.Images[driver.Image].Entrypoint), []string{dir + "/socket"}
		plugin.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		plugins = append(plugins, *plugin)
	}
	return plugins
}
