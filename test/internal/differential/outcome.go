package differential

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

// Trace is a workflow as it ended, and its pods as they were created.
type Trace struct {
	Workflow *v1alpha1.Workflow `json:"workflow"`
	Pods     []*corev1.Pod      `json:"pods"`
}

// Outcome is what came of a case, with nothing in it that depends on the workflow's name or namespace.
type Outcome struct {
	// Facts are compared. A key is an aspect, a space, and the name of a node.
	Facts map[string]string `json:"facts"`
	// Messages are by the name of a node. They explain a difference, and tell a deliberate one, but are not compared.
	Messages map[string]string `json:"messages,omitempty"`
}

// aspect is a part of an outcome.
type aspect string

const (
	aspectWorkflow aspect = "workflow"
	aspectNode     aspect = "node"
	aspectInputs   aspect = "inputs"
	aspectCommand  aspect = "command"
	aspectEnv      aspect = "env"
	aspectScript   aspect = "script"
	aspectMetadata aspect = "metadata"
	aspectSettings aspect = "settings"
	aspectOutputs  aspect = "outputs"
	aspectGlobals  aspect = "globals"
	aspectEdges    aspect = "edges"

	// workflowKey stands for the workflow where a node's name would be.
	workflowKey = "*"
)

// aspects are in the order in which one difference tends to cause the next.
var aspects = []aspect{
	aspectWorkflow, aspectNode, aspectInputs, aspectCommand, aspectEnv, aspectScript, aspectMetadata, aspectSettings,
	aspectOutputs, aspectGlobals, aspectEdges,
}

// nameHashes finds the hash of a node's name in its ID or in its pod's name.
var nameHashes = regexp.MustCompile(`\d{5,10}\b`)

type observer struct {
	Outcome

	workflow *v1alpha1.Workflow
}

// Outcome picks out what is compared.
func (t Trace) Outcome() (Outcome, error) {
	workflow := t.Workflow
	o := observer{Outcome{Facts: map[string]string{}, Messages: map[string]string{}}, workflow}
	o.add(aspectWorkflow, workflowKey, string(workflow.Status.Phase))
	o.explain(workflowKey, workflow.Status.Message)
	o.add(aspectGlobals, workflowKey, describeOutputs(workflow.Status.Outputs))
	for _, node := range workflow.Status.Nodes {
		o.node(node)
	}
	for _, pod := range t.Pods {
		if err := o.pod(pod); err != nil {
			return Outcome{}, err
		}
	}
	return o.Outcome, nil
}

func (o observer) add(about aspect, node, fact string) {
	if fact != "" {
		o.Facts[string(about)+" "+o.anonymous(node)] = o.anonymous(fact)
	}
}

func (o observer) explain(node, message string) {
	if message != "" {
		o.Messages[o.anonymous(node)] = o.anonymous(message)
	}
}

// anonymous replaces the workflow's name and namespace, and each hash of a node's name by that name.
func (o observer) anonymous(text string) string {
	common := strings.NewReplacer(o.workflow.Namespace, "ns", o.workflow.Name, "wf")
	return nameHashes.ReplaceAllStringFunc(common.Replace(text), func(hash string) string {
		if node := o.workflow.Status.Nodes[o.workflow.Name+"-"+hash]; node != nil {
			return "#<" + nameHashes.ReplaceAllString(common.Replace(node.Name), "#") + ">"
		}
		return "#"
	})
}

func (o observer) node(node *v1alpha1.NodeStatus) {
	o.add(aspectNode, node.Name, string(node.Type)+" "+string(node.Phase))
	o.explain(node.Name, strings.Trim(strings.TrimSuffix(node.Message, node.Note)+"; "+node.Note, "; "))
	if node.Inputs != nil {
		o.add(aspectInputs, node.Name, describeParameters(node.Inputs.Parameters))
	}
	o.add(aspectOutputs, node.Name, describeOutputs(node.Outputs))
	nameOf := func(id string) string {
		if other := o.workflow.Status.Nodes[id]; other != nil {
			return other.Name
		}
		return "(missing)"
	}
	var edges []string
	for _, child := range node.Children {
		edges = append(edges, "then "+nameOf(child))
	}
	if node.BoundaryID != "" {
		edges = append(edges, "in "+nameOf(node.BoundaryID))
	}
	slices.Sort(edges) // Their order depends on which pod ends first.
	o.add(aspectEdges, node.Name, strings.Join(edges, ", "))
}

func describeParameters(parameters []v1alpha1.Parameter) string {
	var parts []string
	for _, p := range parameters {
		if p.Value != nil {
			parts = append(parts, p.Name+"="+string(encode(p.Value)))
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

func describeOutputs(outputs *v1alpha1.Outputs) string {
	if outputs == nil {
		return ""
	}
	return describeParameters(append(slices.Clone(outputs.Parameters),
		v1alpha1.Parameter{Name: "(result)", Value: (*v1alpha1.AnyString)(outputs.Result)},
		v1alpha1.Parameter{Name: "(exitCode)", Value: (*v1alpha1.AnyString)(outputs.ExitCode)}))
}

// pod leaves out what belongs to either executor: its containers, its place in a command, and its variables.
func (o observer) pod(pod *corev1.Pod) error {
	node := pod.Annotations[v1alpha1.AnnotationNodeName]
	if work := imagelessWork(pod); work != "" {
		o.add(aspectCommand, node, pod.Name+" "+work)
		return nil
	}
	var commands, variables, metadata []string
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if container.Name == "init" || container.Name == argoWaitContainer {
			continue
		}
		command := container.Command
		if len(command) > 0 && strings.HasPrefix(command[0], "/var/run/argo/") {
			command = command[slices.Index(command, "--")+1:]
		}
		commands = append(commands, container.Name+": "+container.Image+" "+string(encode(command))+" "+string(encode(container.Args)))
		for _, v := range container.Env {
			if !executorVariables.MatchString(v.Name) || slices.Contains(stepVariables, v.Name) {
				variables = append(variables, container.Name+":"+v.Name+"="+cmp.Or(v.Value, `""`))
			}
		}
	}
	for _, pairs := range []map[string]string{pod.Labels, pod.Annotations} {
		for key, value := range pairs {
			if name, compared := strings.CutPrefix(key, metadataPrefix); compared {
				metadata = append(metadata, name+"="+string(encode(value)))
			}
		}
	}
	slices.Sort(variables)
	slices.Sort(metadata)
	asked, err := taskOf(pod)
	o.add(aspectCommand, node, pod.Name+" "+strings.Join(commands, ", "))
	o.add(aspectEnv, node, strings.Join(variables, " "))
	o.add(aspectScript, node, asked.script)
	o.add(aspectMetadata, node, strings.Join(metadata, " "))
	o.add(aspectSettings, node, describeSettings(&pod.Spec))
	return err
}

func describeSettings(spec *corev1.PodSpec) string {
	var parts []string
	if len(spec.NodeSelector) > 0 {
		parts = append(parts, "nodeSelector="+string(encode(spec.NodeSelector)))
	}
	if spec.ActiveDeadlineSeconds != nil {
		parts = append(parts, "deadline="+string(encode(spec.ActiveDeadlineSeconds)))
	}
	for _, volume := range spec.Volumes {
		if volume.Name == volumeName {
			parts = append(parts, "volume="+string(encode(volume.VolumeSource)))
		}
	}
	main := spec.Containers[slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name != argoWaitContainer })]
	if main.WorkingDir != "" {
		parts = append(parts, "workingDir="+main.WorkingDir)
	}
	for _, mount := range main.VolumeMounts {
		if mount.Name == volumeName {
			parts = append(parts, "mount="+mount.MountPath)
		}
	}
	return strings.Join(parts, " ")
}

var (
	// executorVariables are what Argo sets for its executor, trace context included.
	executorVariables = regexp.MustCompile(`^(ARGO_|TRACEPARENT$|TRACESTATE$)`)
	// stepVariables are those of them that a step's own program may rely on.
	stepVariables = []string{"ARGO_NODE_ID", "ARGO_WORKFLOW_NAME"}
)

// Phase returns the workflow's phase.
func (o Outcome) Phase() string { return o.fact(aspectWorkflow, workflowKey) }

func (o Outcome) fact(about aspect, node string) string { return o.Facts[string(about)+" "+node] }

// hasNode reports whether some node passes a test of its name, and of its type and phase.
func (o Outcome) hasNode(test func(node, fact string) bool) bool {
	for key, fact := range o.Facts {
		if node, isNode := strings.CutPrefix(key, string(aspectNode)+" "); isNode && test(node, fact) {
			return true
		}
	}
	return false
}

func (o Outcome) leadsToOmitted(parent string) bool {
	return o.hasNode(func(node, fact string) bool {
		return fact == "Skipped Omitted" && strings.Contains(o.fact(aspectEdges, parent)+",", "then "+node+",")
	})
}

func (o Outcome) says(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(o.Messages)), pattern.MatchString)
}

// Pods counts the pods.
func (o Outcome) Pods() (count int) {
	for key := range o.Facts {
		if strings.HasPrefix(key, string(aspectCommand)+" ") {
			count++
		}
	}
	return count
}
