package engine_test

import (
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/podspec"
)

// do carries out a scenario's command, and lets the workflows come to rest. Commands act on the named workflow,
// or node.
func (w *world) do(words []string, input string) (output string, shows bool) {
	w.t.Helper()
	args := words[1:]
	if words[0] == "show" {
		return w.show(args), true
	}
	if w.restarts {
		w.startController()
		w.settle()
	}
	switch words[0] {
	case "submit":
		w.submit(args[0], input)
	case "edit":
		w.find(args[0]).edit(func(wf *v1alpha1.Workflow) { w.decode(input, wf) })
	case "patch":
		r := w.find(args[0])
		r.patch(input)
		if len(args) > 1 && args[1] == "unwatched" {
			r.beforeEdit = nil
			w.startController()
		}
	case "template":
		w.templates[args[0]] = new(v1alpha1.WorkflowSpec)
		w.decode(input, w.templates[args[0]])
	case "configmap":
		w.configMaps[args[0]] = pairs(args[1:])
		key := informers.Key{Namespace: namespace, Name: args[0]}
		w.keeper.ObserveLimit(informers.Event{Kind: informers.KindFollowed, Key: key, State: w.Followed(key)})
	case "delete":
		delete(w.configMaps, args[0])
		delete(w.templates, args[0])
	case "settings":
		w.settings = pass.Settings{}
		w.decode(input, &w.settings)
	case "baseline":
		w.decode(input, &w.baseline)
	case "parallelism":
		limit, _ := strconv.Atoi(args[0])
		w.setParallelism(limit)
	case "sources":
		w.down = args[0] == "down"
	case "wait":
		duration, err := time.ParseDuration(args[0])
		require.NoError(w.t, err)
		w.wait(duration)
		return "", false
	case "drain":
		w.drain()
	case "retry":
		w.find(args[0]).edit(retry)
	case "resume":
		r, id := w.findNode(args[0])
		r.edit(func(wf *v1alpha1.Workflow) { resume(wf.Status.Nodes[id], pairs(args[1:])) })
	case "plugins":
		w.plugins = append([]string{}, args...)
	case "reply", "cancel":
		r, id := w.findNode(args[0])
		r.answer(id, input)
	case "pod", "run", "end", "lose", "refuse":
		r, id := w.findNode(args[0])
		r.changePod(words[0], id, pairs(args[1:]), input)
	default:
		w.t.Fatalf("unknown command %q", words[0])
	}
	w.settle()
	return "", false
}

func pairs(words []string) map[string]string {
	entries := map[string]string{}
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		entries[key] = value
	}
	return entries
}

func (w *world) decode(text string, into any) {
	w.t.Helper()
	require.NoError(w.t, yaml.UnmarshalStrict([]byte(text), into))
}

func (w *world) findNode(name string) (*run, string) {
	if workflow, isAgent := strings.CutSuffix(name, podspec.AgentID); isAgent {
		return w.find(workflow), podspec.AgentID
	}
	r := w.find(strings.FieldsFunc(name, func(c rune) bool { return strings.ContainsRune(".[(", c) })[0])
	return r, v1alpha1.NodeID(r.key.Name, name)
}

func resume(node *v1alpha1.NodeStatus, outputs map[string]string) {
	node.Phase = v1alpha1.NodeSucceeded
	for name, value := range outputs {
		node.Outputs = &v1alpha1.Outputs{Parameters: []v1alpha1.Parameter{{Name: name, Value: (*v1alpha1.AnyString)(&value)}}}
	}
}

// retry edits a failed workflow like `argo retry`, but leaves the edges to the nodes that it removes.
func retry(wf *v1alpha1.Workflow) {
	wf.Spec.Shutdown, wf.Status.Phase, wf.Status.Message, wf.Status.FinishedAt = "", v1alpha1.WorkflowRunning, "", metav1.Time{}
	wf.Status.Conditions, wf.Labels[v1alpha1.LabelCompleted] = nil, "false"
	for id, node := range wf.Status.Nodes {
		// Argo's types lack these fields.
		node.Reason, node.Note = "", ""
		switch {
		case node.Phase == v1alpha1.NodeSucceeded || node.Type == v1alpha1.NodeTypePod && len(node.Children) > 0:
		case node.Type == v1alpha1.NodeTypePod || node.Type == v1alpha1.NodeTypeSkipped:
			delete(wf.Status.Nodes, id)
		default:
			node.Phase, node.Message, node.FinishedAt = v1alpha1.NodeRunning, "", metav1.Time{}
		}
	}
}
