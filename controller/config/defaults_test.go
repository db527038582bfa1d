package config_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/internal/validate"
)

func withPatch(patch string) string { return "spec: {podSpecPatch: " + strconv.Quote(patch) + "}" }

func TestDefaultsThatNoWorkflowCanRunWithAreRefused(t *testing.T) {
	huge := "{annotations: {a: " + strings.Repeat("x", 300_000) + "}}"
	for _, test := range []struct{ defaults, want string }{
		{withPatch("containers: 3"), "spec.podSpecPatch.containers"},
		{withPatch("{"), "spec.podSpecPatch: not valid YAML"},
		{withPatch("words"), "spec.podSpecPatch"},
		{withPatch("{hostname: {{workflow.name}}, contaners: []}"), `"containers"`},
		{withPatch("containers: [{image: a}]"), "needs its name"},
		{withPatch("containers: [{name: mian}]"), `"mian"`},
		{withPatch("containers: [{name: main, resources: {limits: {cpu: lots}}}]"), "limits.cpu"},
		{withPatch("restartPolicy: Always"), "restartPolicy"},
		{"spec: {templateDefaults: {podSpecPatch: 'containers: 3'}}", "templateDefaults.podSpecPatch"},
		{"metadata: " + huge, "workflowDefaults.metadata.annotations"},
		{"spec: {podMetadata: " + huge + "}", "podMetadata.annotations"},
		{"spec: {workflowMetadata: " + huge + "}", "workflowMetadata.annotations"},
		{"spec: {templateDefaults: {metadata: " + huge + "}}", "templateDefaults.metadata.annotations"},
		{"spec: {serviceAccountName: Team A}", "spec.serviceAccountName"},
		{"spec: {nodeSelector: {pool: a b}}", "spec.nodeSelector.pool"},
		{"spec: {tolerations: [{operator: exists}]}", `"Exists"`},
		{"spec: {volumes: [{name: My_Data}]}", "spec.volumes[0].name"},
		{"spec: {dnsPolicy: clusterFirst}", "spec.dnsPolicy"},
		{"spec: {templateDefaults: {container: {resources: {requests: {cpu: 2}, limits: {cpu: 1}}}}}", "above its limit"},
	} {
		keys := data{"workflowDefaults": test.defaults}
		_, err := config.Parse(keys)
		assert.ErrorContains(t, err, test.want)
		_, _, err = config.ParseDefaults(keys)
		assert.ErrorContains(t, err, test.want)
	}
}

func TestUsualDefaultsPassQuietly(t *testing.T) {
	for _, defaults := range []string{
		withPatch("containers: [{name: main, env: [{name: A, value: no}], resources: {limits: {cpu: 1}}}, {name: wait}]"),
		withPatch("automountServiceAccountToken: no"),
		withPatch("containers:\n- name: main\n  resources: {limits: {cpu: {{workflow.parameters.cpu}}}}\npriority: {{workflow.priority}}"),
		withPatch("{{workflow.parameters.patch}}"),
		withPatch("# Nothing yet."),
		withPatch("{securityContext: {$patch: replace, runAsUser: 1}, hostname: null, tolerations: []}"),
		"spec: {entrypoint: main, serviceAccountName: '{{workflow.namespace}}', tolerations: [{operator: Exists}]}",
		"spec: {onExit: tell, templates: [{name: tell, container: {image: a}}]}",
		"spec: {hooks: {exit: {templateRef: {name: shared, template: tell}}}}",
	} {
		assert.Empty(t, parse(t, data{"workflowDefaults": defaults}).Warnings, defaults)
	}
}

func TestSettingsThatMayDoHarmAreWarnedOf(t *testing.T) {
	for text, fields := range map[string][]string{
		"workflowDefaults: {spec: {onExit: tell}}":                                               {"config.workflowDefaults.spec.onExit"},
		"workflowDefaults: {spec: {hooks: {exit: {template: tell}}}}":                            {"config.workflowDefaults.spec.hooks.exit.template"},
		"workflowDefaults: {metadata: {annotations: {a: " + strings.Repeat("x", 200_000) + "}}}": {"config.workflowDefaults"},
		"retentionPolicy: {completed: 100}":                                                      {"config.retentionPolicy.failed", "config.retentionPolicy.errored"},
		"retentionPolicy: {completed: null, failed: 1, errored: 1}":                              {"config.retentionPolicy.completed"},
		"retentionPolicy: {completed: 100, failed: 0, errored: 0}":                               nil,
	} {
		assert.Equal(t, fields, warnedFields(parse(t, data{"config": text})))
	}
}

func TestFailureNamesTheDefaultsOnlyWhereTheyCauseIt(t *testing.T) {
	defaults := parse(t, data{"workflowDefaults": "spec: {onExit: tell}"}).WorkflowDefaults
	submitted := &v1alpha1.Workflow{Spec: v1alpha1.WorkflowSpec{
		Entrypoint: "absent", Templates: []v1alpha1.Template{{Name: "main", Suspend: &v1alpha1.SuspendTemplate{}}},
	}}
	var problems config.Problems
	require.ErrorAs(t, config.BlameDefaults(validate.Unmerged(submitted, defaults, nil), submitted, nil), &problems)
	blamed := map[string]bool{}
	for _, problem := range problems {
		blamed[problem.Field] = strings.Contains(problem.Cause, "workflowDefaults")
	}
	assert.Equal(t, map[string]bool{"spec.entrypoint": false, "spec.onExit": true}, blamed)
}
