package differential

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/podlife"
	"sluice.dev/sluice/internal/step"
)

const (
	// containersEvery says which seeds get sidecars, container sets and a daemon.
	containersEvery = 10
	// annotationServes marks a pod that becomes ready and runs on.
	annotationServes = metadataPrefix + "serves"
)

// addContainers gives a finished spec sidecars, container sets and a daemon.
func (g *generator) addContainers(spec *v1alpha1.WorkflowSpec) {
	for i := range spec.Templates {
		template := &spec.Templates[i]
		if template.MainContainer() != nil && g.chance(40) {
			template.Sidecars = []v1alpha1.Opaque{v1alpha1.Opaque(encode(v1alpha1.UserContainer{
				Container: g.extraContainer("beside"), MirrorVolumeMounts: new(g.chance(50)),
			}))}
		}
		// A missing output fails Argo's wait container, which has no node, and Sluice's main, which has one.
		lacksFile := slices.ContainsFunc(template.Outputs.Parameters, func(p v1alpha1.Parameter) bool {
			return p.ValueFrom != nil && p.ValueFrom.Path == "/out/absent" && p.ValueFrom.Default == nil
		})
		if template.Container != nil && !lacksFile && g.chance(50) {
			g.makeSet(template)
		}
	}
	// The daemon would use up the room of its dependants.
	if entrypoint := spec.Template(spec.Entrypoint); spec.Parallelism == nil && entrypoint.Parallelism == nil && g.chance(60) {
		g.addDaemon(spec, entrypoint)
	}
}

func (g *generator) extraContainer(name string) corev1.Container {
	return corev1.Container{Name: name, Image: "tool", Command: []string{name, g.text(g.globals)}}
}

func (g *generator) makeSet(template *v1alpha1.Template) {
	main, other := step.Container{Container: *template.Container}, step.Container{Container: g.extraContainer("other")}
	main.Name = v1alpha1.MainContainerName
	switch {
	case g.chance(40):
		main.Dependencies = []string{other.Name}
	// The runner lets every other container succeed, which one behind a failure would not.
	case g.chance(50) && template.Metadata.Annotations[annotationExitCode] == "":
		other.Dependencies = []string{main.Name}
	}
	template.Container, template.ContainerSet = nil, v1alpha1.Opaque(encode(step.ContainerSet{Containers: []step.Container{main, other}}))
}

// addDaemon has all of a template run behind a daemon, and one more step name its address.
func (g *generator) addDaemon(spec *v1alpha1.WorkflowSpec, template *v1alpha1.Template) {
	server := v1alpha1.Template{
		Name: g.name("t"), Daemon: new(true), Container: &corev1.Container{Image: "tool", Command: []string{"serve"}},
		Metadata: v1alpha1.Metadata{Annotations: map[string]string{annotationServes: "true"}},
	}
	if g.chance(30) {
		server.RetryStrategy = g.retryStrategy(g.globals)
	}
	client := g.reporter("{{inputs.parameters.ip}}")
	client.Inputs.Parameters = []v1alpha1.Parameter{{Name: "ip"}}
	serve := v1alpha1.WorkflowStep{Name: g.name("s"), Template: server.Name}
	use := func(prefix string) v1alpha1.WorkflowStep {
		ip := parameter("ip", "{{"+prefix+"."+serve.Name+".ip}}")
		return v1alpha1.WorkflowStep{Name: g.name("s"), Template: client.Name, Arguments: v1alpha1.Arguments{Parameters: []v1alpha1.Parameter{ip}}}
	}
	if dag := template.DAG; dag == nil {
		template.Steps = slices.Concat([][]v1alpha1.WorkflowStep{{serve}}, template.Steps, [][]v1alpha1.WorkflowStep{{use("steps")}})
	} else {
		usesDepends := slices.ContainsFunc(dag.Tasks, func(task v1alpha1.DAGTask) bool { return task.Depends != "" })
		dag.Tasks = append(dag.Tasks, v1alpha1.DAGTask{WorkflowStep: use("tasks")})
		for i := range dag.Tasks {
			switch task := &dag.Tasks[i]; {
			case task.Depends != "" || task.Dependencies != nil:
			case usesDepends:
				task.Depends = serve.Name + pick(g, "", ".Daemoned")
			default:
				task.Dependencies = []string{serve.Name}
			}
		}
		dag.Tasks = append(dag.Tasks, v1alpha1.DAGTask{WorkflowStep: serve})
	}
	spec.Templates = append(spec.Templates, server, client)
}

// servePod plays the kubelet of a daemon.
func servePod(ctx context.Context, client *localcluster.Client, pod *corev1.Pod) error {
	now := time.Now()
	status := corev1.PodStatus{
		Phase: corev1.PodRunning, PodIP: "10.0.0.1", StartTime: &metav1.Time{Time: now},
		InitContainerStatuses: podlife.Statuses(pod.Spec.InitContainers, func(string) corev1.ContainerState { return podlife.Exited(now, 0, "") }),
		ContainerStatuses:     podlife.Statuses(pod.Spec.Containers, func(string) corev1.ContainerState { return podlife.Running(now) }),
	}
	for i := range status.ContainerStatuses {
		status.ContainerStatuses[i].Ready = true
	}
	patch := encode(map[string]corev1.PodStatus{"status": status})
	_, err := client.Kube.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}
