package differential

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/api/v1alpha1"
)

const resultVariable = "outputs.result"

func (g *generator) container(template *v1alpha1.Template, target *callee, at place) {
	container, _ := g.pod(template, target, at)
	template.Container = &container
}

func (g *generator) script(template *v1alpha1.Template, target *callee, at place) {
	container, s := g.pod(template, target, at)
	template.Script = &v1alpha1.ScriptTemplate{Container: container, Source: "echo " + g.text(s) + "\n"}
}

func (g *generator) suspend(template *v1alpha1.Template, _ *callee, _ place) {
	template.Suspend = &v1alpha1.SuspendTemplate{Duration: "0"}
}

// pod fills in what containers and scripts share. It returns the main container and the variables that it can name.
func (g *generator) pod(template *v1alpha1.Template, target *callee, at place) (corev1.Container, scope) {
	own := scope{{name: "pod.name"}}
	annotations := map[string]string{}
	if g.chance(20) {
		annotations[annotationExitCode] = pick(g, "1", "3")
	}
	if g.chance(25) {
		template.RetryStrategy = g.retryStrategy(at.scope)
		own = own.with(variable{"retries", number})
		if g.chance(25) {
			own = own.with(pick(g, variable{"lastRetry.exitCode", anyText}, variable{"lastRetry.status", anyText}))
		}
		if g.chance(60) {
			annotations[annotationExitCode] = "{{=retries == '0' ? 2 : 0}}"
		}
	}
	if g.chance(10) {
		own = own.with(variable{name: "node.name"})
	}
	if at.inline {
		own = nil
	}
	if inputs := template.Inputs.Parameters; len(inputs) > 0 && len(own) > 0 && g.chance(10) {
		inputs[0].Default = anyString(g.text(own))
	}
	s := g.globals.with(own...).with(at.scope[len(g.globals):]...)
	container := corev1.Container{Image: "tool", Command: []string{"run"}, Args: []string{g.text(s)}}
	for _, input := range template.Inputs.Parameters {
		container.Args = append(container.Args, "{{inputs.parameters."+input.Name+"}}")
	}
	if g.chance(20) {
		container.Command = append(container.Command, g.text(s))
	}
	if g.chance(30) {
		container.Env = []corev1.EnvVar{{Name: "VALUE", Value: g.text(s)}}
	}
	if g.chance(15) {
		annotations[metadataPrefix+"template"] = g.text(s)
	}
	if g.chance(10) {
		template.Metadata.Labels = map[string]string{metadataPrefix + "label": g.word(s)}
	}
	if g.chance(10) {
		template.PodSpecPatch = g.podSpecPatch("TEMPLATE_PATCH", s)
	}
	if g.chance(8) {
		setUp := corev1.Container{Name: "prepare", Image: "tool", Command: []string{"prepare", g.text(s)}}
		template.InitContainers = []v1alpha1.UserContainer{{Container: setUp}}
	}
	g.podSettings(template, &container, s)
	template.Metadata.Annotations = annotations
	g.podOutputs(template, target, at, s)
	return container, s
}

// podSettings puts tags in the fields that say where and how a command runs.
func (g *generator) podSettings(template *v1alpha1.Template, container *corev1.Container, s scope) {
	if g.chance(5) {
		container.Image = "tool:" + g.word(s)
	}
	if g.chance(5) {
		container.WorkingDir = "/work/" + g.word(s)
	}
	if g.chance(5) {
		template.NodeSelector = map[string]string{"pool": g.word(s)}
	}
	if numbers := s.holding(number); len(numbers) > 0 && g.chance(8) {
		template.ActiveDeadlineSeconds = new(intstr.FromString("{{=asInt(" + g.variable(numbers).name + ") + 900}}"))
	}
	if g.chance(5) {
		template.Volumes = []corev1.Volume{{Name: volumeName, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: g.word(s)}}}}
		container.VolumeMounts = []corev1.VolumeMount{{Name: volumeName, MountPath: "/keys/" + g.word(s)}}
	}
}

func (g *generator) podOutputs(template *v1alpha1.Template, target *callee, at place, s scope) {
	target.outputs = scope{{"exitCode", number}, {resultVariable, plain}}
	if g.chance(60) {
		template.Metadata.Annotations[annotationResult], target.outputs[1].holds = "1", number
	}
	for range g.rand.IntN(3) {
		output := v1alpha1.Parameter{Name: g.name("o")}
		holds := anyText
		switch {
		case g.chance(70):
			file := pick(g, outputFiles...)
			output.ValueFrom, holds = &v1alpha1.ValueFrom{Path: file.path}, file.holds
			if g.chance(25) {
				output.ValueFrom.Default = anyString(file.text)
			}
		case g.chance(50):
			known := g.globals // All that is known of a step that is skipped.
			if g.chance(25) {
				known = s
			}
			output.ValueFrom = &v1alpha1.ValueFrom{Path: "/out/absent", Default: anyString(g.text(known))}
		case g.chance(50):
			output.Value = anyString(g.text(s))
		default: // The step ends in Error.
			output.ValueFrom = &v1alpha1.ValueFrom{Path: "/out/absent"}
		}
		g.addOutput(template, target, at, output, holds)
	}
}

func (g *generator) addOutput(template *v1alpha1.Template, target *callee, at place, output v1alpha1.Parameter, holds content) {
	if !at.repeated && g.chance(15) {
		output.GlobalName = g.name("g")
		g.exported = append(g.exported, variable{"workflow.outputs.parameters." + output.GlobalName, holds})
	}
	template.Outputs.Parameters = append(template.Outputs.Parameters, output)
	target.outputs = target.outputs.with(variable{"outputs.parameters." + output.Name, holds})
}

func (g *generator) retryStrategy(s scope) *v1alpha1.RetryStrategy {
	strategy := &v1alpha1.RetryStrategy{Limit: g.count(s)}
	if g.chance(40) {
		strategy.RetryPolicy = pick(g, v1alpha1.RetryAlways, v1alpha1.RetryOnError, v1alpha1.RetryOnFailure)
	}
	if g.chance(20) {
		strategy.Expression = pick(g, "asInt(lastRetry.exitCode) > 1", `lastRetry.status == "Failed"`, `lastRetry.status == "Error"`)
	}
	return strategy
}
