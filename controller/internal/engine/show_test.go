package engine_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/semaphore"
)

// show prints a workflow, or all: its nodes, and the details that the further words ask for.
func (w *world) show(words []string) string {
	runs, details := w.runs, pairs(words)
	if len(words) > 0 && words[0] != "all" {
		runs = []*run{w.find(words[0])}
	}
	var out strings.Builder
	for _, r := range runs {
		status := r.wf.Status
		line(&out, "", r.wf.Name+":", string(status.Phase), string(status.Progress), quoted(status.Message))
		for _, condition := range status.Conditions {
			if condition.Message != "" {
				line(&out, "  ", string(condition.Type), quoted(condition.Message))
			}
		}
		if _, brief := details["brief"]; !brief {
			for _, id := range r.order {
				if node := status.Nodes[id]; node != nil {
					r.showNode(&out, node, details)
				}
			}
		}
		r.showDetails(&out, details)
	}
	return out.String()
}

func (r *run) showNode(out *strings.Builder, node *v1alpha1.NodeStatus, details map[string]string) {
	pod := ""
	if started, found := r.started[node.ID]; found {
		if pod = "pod"; started.times > 1 {
			pod += fmt.Sprintf("×%d", started.times)
		}
		if args := started.args(); len(args) > 0 {
			pod += fmt.Sprintf("%q", args)
		}
	}
	if r.stopping[node.ID] && r.pods[node.ID].Pod.Pod != nil {
		pod += " stopping"
	}
	if nodes.IsDaemoned(node) {
		pod = strings.TrimSpace("daemoned " + pod)
	}
	line(out, "  ", node.Name, string(node.Type), string(node.Phase), pod, quoted(node.Message))
	if _, asked := details["notes"]; asked && node.Note != "" {
		line(out, "      ", "note", quoted(node.Note))
	}
	if _, asked := details["edges"]; asked && len(node.Children)+len(node.OutboundNodes) > 0 {
		line(out, "      ", r.names("children", node.Children), r.names("outbound", node.OutboundNodes))
	}
	if _, asked := details["identity"]; asked {
		line(out, "      ", node.ID, quoted(node.DisplayName), node.TemplateScope, "boundary="+node.BoundaryID, string(node.Progress))
	}
	if _, asked := details["estimates"]; asked && node.EstimatedDuration > 0 {
		line(out, "      ", fmt.Sprintf("estimate %d s", node.EstimatedDuration))
	}
	if _, asked := details["grants"]; asked && !node.LockAcquiredAt.IsZero() {
		line(out, "      ", fmt.Sprintf("granted after %s", node.LockAcquiredAt.Sub(node.StartedAt.Time)))
	}
	if _, asked := details["inputs"]; asked && node.Inputs != nil {
		line(out, "      ", compact(node.Inputs))
	}
	if _, asked := details["outputs"]; asked && node.Outputs != nil {
		line(out, "      ", compact(node.Outputs))
	}
	if request, found := r.started[node.ID]; found {
		if _, asked := details["archives"]; asked && request.Template.ArchiveLocation != nil {
			line(out, "      ", "archive", string(request.Template.ArchiveLocation))
		}
		if _, asked := details["requests"]; asked {
			line(out, "      ", fmt.Sprintf("patches=%s avoid=%v onExit=%v", request.Patches, request.AvoidHosts, request.OnExit), compact(request.Spec))
		}
	}
}

func (r *run) showDetails(out *strings.Builder, details map[string]string) {
	status := r.wf.Status
	for _, detail := range slices.Sorted(maps.Keys(details)) {
		switch detail {
		case "locks":
			state := "holds"
			var held, waiting []semaphore.Request
			r.keeper.Change(func(ledger *semaphore.Ledger) semaphore.Effects {
				held, waiting = ledger.RequestsOf(string(r.wf.UID))
				return semaphore.Effects{}
			})
			for _, requests := range [][]semaphore.Request{held, waiting} {
				var ids []string
				for _, request := range requests {
					ids = append(ids, request.Node)
				}
				if len(ids) > 0 {
					line(out, "  ", r.names(state, ids))
				}
				state = "waits"
			}
		case "agent":
			r.showAgent(out)
		case "labels":
			line(out, "  ", compact(r.wf.Labels), compact(r.wf.Annotations))
		case "repository":
			line(out, "  ", "repository", compact(status.ArtifactRepositoryRef), "finalizers", compact(r.wf.Finalizers))
		case "globals":
			line(out, "  ", "globals", compact(status.Outputs))
		case "pins":
			line(out, "  ", "pins", compact(slices.Sorted(maps.Keys(status.StoredTemplates))))
		case "usage":
			line(out, "  ", "usage", compact(status.ResourcesDuration))
		case "writes":
			line(out, "  ", fmt.Sprintf("%d writes", r.writes))
		case "events":
			for _, warning := range slices.Compact(slices.Clone(r.warnings)) {
				line(out, "  ", warning)
			}
		case "estimates":
			line(out, "  ", fmt.Sprintf("estimate %d s", status.EstimatedDuration))
		case "metrics":
			for _, sample := range r.metrics {
				line(out, "  ", sample.Metric.Name, compact(sample.Metric.Labels), fmt.Sprint(sample.Value))
			}
		}
	}
}

func (r *run) names(title string, ids []string) string {
	if len(ids) == 0 {
		return ""
	}
	names := make([]string, len(ids))
	for i, id := range ids {
		if names[i] = "workflow"; r.wf.Status.Nodes[id] != nil {
			names[i] = r.wf.Status.Nodes[id].DisplayName
		}
	}
	return title + ": " + strings.Join(names, " ")
}

func line(out *strings.Builder, indent string, words ...string) {
	out.WriteString(indent + strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ") + "\n")
}

func quoted(text string) string {
	if text == "" {
		return ""
	}
	return "«" + text + "»"
}

func compact[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}
