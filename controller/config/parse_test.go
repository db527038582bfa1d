package config_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/controller/config"
)

type data = map[string]string

func parse(t *testing.T, keys data) *config.Config {
	t.Helper()
	c, err := config.Parse(keys)
	require.NoError(t, err)
	return c
}

func warnedFields(c *config.Config) []string {
	var fields []string
	for _, warning := range c.Warnings {
		fields = append(fields, strings.TrimPrefix(warning.Field, "data."))
	}
	return fields
}

func TestEveryWayToWriteItReadsTheSame(t *testing.T) {
	const whole = "parallelism: 5\nworkflowDefaults:\n  spec:\n    podMetadata:\n      labels: {example.com/Rev: one}\n"
	want := parse(t, data{"config": whole})
	require.Equal(t, 5, want.Parallelism)
	require.Equal(t, map[string]string{"example.com/Rev": "one"}, want.WorkflowDefaults.Spec.PodMetadata.Labels)
	for name, keys := range map[string]data{
		"CRLF and BOM":    {"config": "\ufeff" + strings.ReplaceAll(whole, "\n", "\r\n")},
		"document marker": {"config": "---\n" + whole + "---\n"},
		"JSON":            {"config": `{"parallelism": 5, "workflowDefaults": {"spec": {"podMetadata": {"labels": {"example.com/Rev": "one"}}}}}`},
		"block":           {"parallelism": "5\n", "workflowDefaults": "# Ours.\nspec:\n  podMetadata:\n    labels:\n      example.com/Rev: one\n"},
		"one line":        {"parallelism": " 5 ", "workflowDefaults": "spec: {podMetadata: {labels: {example.com/Rev: one}}}"},
		"indented":        {"parallelism": "5", "workflowDefaults": "  spec:\n    podMetadata: {labels: {example.com/Rev: one}}\n"},
	} {
		assert.Equal(t, want, parse(t, keys), name)
	}
}

func TestWhatIsLeftOutKeepsItsDefault(t *testing.T) {
	for _, keys := range []data{
		nil, {"config": ""}, {"config": "# Nothing yet.\n"},
		{"parallelism": "", "podGCDeleteDelayDuration": "", "sluice": "", "metricsConfig": "{port: 0, path: ''}"},
	} {
		assert.Equal(t, config.Default(), parse(t, keys), "%v", keys)
	}
	c := parse(t, data{"sluice": "eventBudget: {burst: 7}", "failedPodRestart": "enabled: true", "metricsConfig": "metricsTTL: 2d"})
	assert.Equal(t, config.EventBudget{PerSecond: 5, Burst: 7}, c.Sluice.EventBudget)
	assert.Equal(t, 30*time.Second, c.Sluice.MetricsScanInterval.Duration)
	assert.EqualValues(t, 3, c.MaxPodRestarts())
	assert.Equal(t, config.TTL(48*time.Hour), c.Metrics.TTL)
	assert.True(t, c.Metrics.Secure)
	assert.Zero(t, config.Default().MaxPodRestarts())
	assert.Equal(t, "own", c.CacheNamespace("own", "team"))
	assert.Equal(t, "team", parse(t, data{"sluice": "cacheNamespace: workflow"}).CacheNamespace("own", "team"))
}

var refusals = []struct {
	keys data
	want []string
}{
	{data{"paralellism": "5"}, []string{"data.paralellism", `"parallelism"`}},
	{data{"paralellism": ""}, []string{"data.paralellism"}},
	{data{"config": "sluice: {resyncPeriode: 1m}"}, []string{"data.config.sluice.resyncPeriode", `"resyncPeriod"`}},
	{data{"config": "parallelism: 1", "parallelism": "2"}, []string{"data.parallelism", `beside "config"`}},
	{data{"config": "parallelism: 1\nparallelism: 2"}, []string{"data.config", "parallelism"}},
	{data{"config": "- a"}, []string{"data.config", "expected a map"}},
	{data{"workflowDefaults": "spec: {"}, []string{"data.workflowDefaults", "not valid YAML"}},
	{data{"workflowDefaults": "spec: {}\n---\nspec: {}"}, []string{"data.workflowDefaults"}},
	{data{"workflowDefaults": "serviceAccountName: a"}, []string{"data.workflowDefaults.serviceAccountName", "under spec"}},
	{data{"workflowDefaults": "spec: {workflowTemplateRef: {name: a}}"}, []string{"spec.workflowTemplateRef"}},
	{data{"workflowDefaults": "spec: {podGC: {strategy: OnPodSucess}}"}, []string{"data.workflowDefaults.spec.podGC.strategy"}},
	{data{"workflowDefaults": "metadata: {labels: {a: b c}}"}, []string{"data.workflowDefaults.metadata.labels"}},
	{data{"workflowDefaults": "spec: {templateDefaults: {sidecars: [{naem: a}]}}"}, []string{"data.workflowDefaults.spec.templateDefaults.sidecars"}},
	{data{"metricsConfig": "modifiers: {a: {histogramBuckets: [2, 1]}}"}, []string{"data.metricsConfig.modifiers.a.histogramBuckets"}},
	{data{"parallelism": "five"}, []string{"data.parallelism", "whole number"}},
	{data{"parallelism": "2.5"}, []string{"data.parallelism", "whole number"}},
	{data{"parallelism": "-1"}, []string{"data.parallelism", "at least 0"}},
	{data{"namespace": "Team A"}, []string{"data.namespace"}},
	{data{"instanceID": "a,b"}, []string{"data.instanceID"}},
	{data{"initialDelay": "5"}, []string{"data.initialDelay", "duration"}},
	{data{"resourceRateLimit": "limit: 10"}, []string{"data.resourceRateLimit.burst", "at least 1"}},
	{data{"workflowRestrictions": "templateReferencing: strict"}, []string{"templateReferencing", `"Strict"`}},
	{data{"retentionPolicy": "failed: -1"}, []string{"data.retentionPolicy.failed"}},
	{data{"persistence": "archve: true"}, []string{"data.persistence.archve", `"archive"`}},
	{data{"metricsConfig": "port: 70000"}, []string{"data.metricsConfig.port"}},
	{data{"metricsConfig": "path: metrics"}, []string{"data.metricsConfig.path"}},
	{data{"metricsConfig": "metricsTTL: 999999999d"}, []string{"data.metricsConfig.metricsTTL"}},
	{data{"mainContainer": "imagePullPolicy: always"}, []string{"data.mainContainer.imagePullPolicy", `"Always"`}},
	{data{"executor": "resources: {requests: {cpu: 2}, limits: {cpu: 1}}"}, []string{"data.executor.resources.requests.cpu"}},
	{data{"sluice": "metricsScanInterval: 0s"}, []string{"data.sluice.metricsScanInterval"}},
	{data{"sluice": "cacheNamespace: workflows"}, []string{"data.sluice.cacheNamespace", `"workflow"`}},
}

func TestRefusalNamesTheKey(t *testing.T) {
	for _, test := range refusals {
		c, err := config.Parse(test.keys)
		assert.Nil(t, c, "%v", test.keys)
		for _, want := range test.want {
			assert.ErrorContains(t, err, want, "%v", test.keys)
		}
	}
}

func TestServerKeysAreAcceptedQuietly(t *testing.T) {
	c := parse(t, data{
		"links": "- {name: Logs, scope: pod, url: 'https://logs.example/${metadata.name}'}", "columns": "[]",
		"navColor": "#ff0000", "sso": "issuer: https://login.example\nrbac: {enabled: true}",
	})
	assert.Empty(t, c.Warnings)
}

func TestWhatSluiceLacksIsWarnedByName(t *testing.T) {
	for field, keys := range map[string]data{
		"persistence":                          {"persistence": "postgresql: {host: db}"},
		"synchronization":                      {"synchronization": "controllerName: a"},
		"kubeConfig":                           {"kubeConfig": "secretName: a"},
		"telemetryConfig":                      {"telemetryConfig": "port: 8080"},
		"initlessPod":                          {"initlessPod": "enabled: true"},
		"podSpecLogStrategy":                   {"podSpecLogStrategy": "failedPod: true"},
		"executor.args":                        {"executor": "{image: a, args: [--loglevel, debug]}"},
		"workflowDefaults.metadata.finalizers": {"workflowDefaults": "metadata: {finalizers: [a], labels: {a: b}}"},
	} {
		c := parse(t, keys)
		assert.Equal(t, []string{field}, warnedFields(c))
		assert.False(t, c.KeepsData(), field)
	}
}

func TestPromisedDataIsKept(t *testing.T) {
	archive := parse(t, data{"persistence": "archive: true"})
	assert.True(t, archive.KeepsData())
	assert.False(t, archive.KeepsLogs())
	assert.True(t, parse(t, data{"artifactRepository": "archiveLogs: true"}).KeepsLogs())

	logs := parse(t, data{"workflowDefaults": "spec: {archiveLogs: true}"})
	assert.True(t, logs.KeepsLogs())
	assert.True(t, logs.KeepsData())
	assert.Equal(t, []string{"workflowDefaults.spec.archiveLogs"}, warnedFields(logs))

	archived := parse(t, data{"artifactRepository": "{archiveLogs: true, gcs: {bucket: b}}"})
	assert.False(t, archived.KeepsData())
	assert.Empty(t, archived.Warnings)
}

func TestArgosLeniencyIsKeptWithAWarning(t *testing.T) {
	c := parse(t, data{"instanceId": "blue", "workflowDefaults": "spec: {podMetadata: {labels: {rev: 2}}}"})
	assert.Equal(t, "blue", c.InstanceID)
	assert.Equal(t, "2", c.WorkflowDefaults.Spec.PodMetadata.Labels["rev"])
	assert.Equal(t, []string{"instanceId", "workflowDefaults.spec.podMetadata.labels.rev"}, warnedFields(c))
}

func TestNamespaceDefaultsHoldNothingElse(t *testing.T) {
	for _, keys := range []data{{"workflowDefaults": "spec: {priority: 3}"}, {"config": "workflowDefaults: {spec: {priority: 3}}"}} {
		defaults, _, err := config.ParseDefaults(keys)
		require.NoError(t, err)
		assert.EqualValues(t, 3, *defaults.Spec.Priority)
	}
	_, _, err := config.ParseDefaults(data{"workflowRestrictions": "{}"})
	assert.ErrorContains(t, err, "data.workflowRestrictions")
}

func FuzzParse(f *testing.F) {
	for _, test := range refusals {
		for key, value := range test.keys {
			f.Add(key, value)
		}
	}
	f.Add("config", "parallelism: 3\nworkflowDefaults: {metadata: {labels: {a: b}}, spec: {podGC: {strategy: OnPodSuccess}}}")
	f.Add("mainContainer", "env: [{name: A, value: 1}]")
	f.Fuzz(func(t *testing.T, key, value string) {
		c, err := config.Parse(data{key: value})
		if err != nil {
			problems, ok := errors.AsType[config.Problems](err)
			require.True(t, ok)
			require.NotEmpty(t, problems)
			require.Nil(t, c)
		} else {
			require.GreaterOrEqual(t, c.Parallelism, 0)
			require.Positive(t, c.Sluice.ResyncPeriod.Duration)
			require.True(t, strings.HasPrefix(c.Metrics.Path, "/"))
		}
		if defaults, _, err := config.ParseDefaults(data{key: value}); err != nil {
			require.Nil(t, defaults)
		}
	})
}
