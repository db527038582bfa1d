package podspec

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
)

// placement returns where and as whom the pod runs. A template's field replaces the workflow's whole.
func (b *builder) placement() corev1.PodSpec {
	own, workflow := b.Template, b.Spec
	enclosing := cmp.Or(b.Boundary, own)
	return corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,

		NodeSelector:      firstMap(own.NodeSelector, enclosing.NodeSelector, workflow.NodeSelector),
		Affinity:          cmp.Or(own.Affinity, enclosing.Affinity, workflow.Affinity),
		Tolerations:       firstList(own.Tolerations, enclosing.Tolerations, workflow.Tolerations),
		SchedulerName:     cmp.Or(own.SchedulerName, workflow.SchedulerName),
		PriorityClassName: cmp.Or(own.PriorityClassName, workflow.PodPriorityClassName),
		Resources:         cmp.Or(own.PodResources, workflow.PodResources),
		ResourceClaims:    firstList(own.ResourceClaims, workflow.ResourceClaims),

		ServiceAccountName:           cmp.Or(own.ServiceAccountName, workflow.ServiceAccountName),
		AutomountServiceAccountToken: cmp.Or(own.AutomountServiceAccountToken, workflow.AutomountServiceAccountToken),
		SecurityContext:              cmp.Or(own.SecurityContext, workflow.SecurityContext),
		ImagePullSecrets:             workflow.ImagePullSecrets,

		HostNetwork: ptr.Deref(workflow.HostNetwork, false),
		DNSPolicy:   ptr.Deref(workflow.DNSPolicy, ""),
		DNSConfig:   workflow.DNSConfig,
		HostAliases: slices.Concat(workflow.HostAliases, own.HostAliases),

		Volumes: own.Volumes,
	}
}

func firstList[T any](lists ...[]T) []T {
	for _, list := range lists {
		if len(list) > 0 {
			return list
		}
	}
	return nil
}

func firstMap(values ...map[string]string) map[string]string {
	for _, value := range values {
		if len(value) > 0 {
			return value
		}
	}
	return nil
}

// avoidHosts keeps a retry off the hosts of earlier attempts. Terms are alternatives, so each one gets the rule.
func (b *builder) avoidHosts() error {
	hosts := slices.DeleteFunc(slices.Sorted(slices.Values(b.AvoidHosts)), func(host string) bool { return host == "" })
	if len(hosts) == 0 {
		return nil
	}
	node := ensure(&ensure(&b.pod.Spec.Affinity).NodeAffinity)
	required := ensure(&node.RequiredDuringSchedulingIgnoredDuringExecution)
	if len(required.NodeSelectorTerms) == 0 {
		required.NodeSelectorTerms = make([]corev1.NodeSelectorTerm, 1)
	}
	rule := corev1.NodeSelectorRequirement{
		Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpNotIn, Values: slices.Compact(hosts),
	}
	for i := range required.NodeSelectorTerms {
		term := &required.NodeSelectorTerms[i]
		term.MatchExpressions = append(term.MatchExpressions, rule)
	}
	return nil
}

func ensure[T any](field **T) *T {
	if *field == nil {
		*field = new(T)
	}
	return *field
}

func (b *builder) executorAccount() string {
	for _, config := range []*v1alpha1.ExecutorConfig{b.Template.Executor, b.Spec.Executor} {
		if config != nil && config.ServiceAccountName != "" {
			return config.ServiceAccountName
		}
	}
	return ""
}
