package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// osLabels are the node labels that name an operating system.
var osLabels = []string{corev1.LabelOSStable, "beta.kubernetes.io/os"}

// runsOnWindows reports whether a pod can only be placed on a Windows node.
func runsOnWindows(spec *corev1.PodSpec) bool {
	if spec.OS != nil {
		return spec.OS.Name == corev1.Windows
	}
	selected := func(label string) bool { return spec.NodeSelector[label] == string(corev1.Windows) }
	if slices.ContainsFunc(osLabels, selected) || spec.NodeSelector[corev1.LabelWindowsBuild] != "" {
		return true
	}
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return false
	}
	required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil || len(required.NodeSelectorTerms) == 0 {
		return false
	}
	// Terms are alternatives, so each one has to ask for Windows.
	return !slices.ContainsFunc(required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchExpressions, asksForWindows)
	})
}

func asksForWindows(rule corev1.NodeSelectorRequirement) bool {
	return rule.Operator == corev1.NodeSelectorOpIn && (rule.Key == corev1.LabelWindowsBuild ||
		slices.Contains(osLabels, rule.Key) && slices.Equal(rule.Values, []string{string(corev1.Windows)}))
}

// adaptToWindows replaces the one Linux path that a plain step is given.
func (b *builder) adaptToWindows() error {
	if !runsOnWindows(&b.pod.Spec) {
		return nil
	}
	for container := range allContainers(b.pod) {
		for i, variable := range container.Env {
			if variable.Name == progressVariable && variable.Value == linuxNullDevice {
				container.Env[i].Value = "NUL"
			}
		}
	}
	return nil
}
