package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice.dev/sluice/controller/config"
)

func TestKeysThatArgoRemovedAreHonouredOrNamed(t *testing.T) {
	keys := data{
		"executorImage": "old", "executorImagePullPolicy": "Never", "executorResources": "limits: {cpu: 2}",
		"containerRuntimeExecutor": "pns", "containerRuntimeExecutors": "[{name: emissary}]",
		"dockerSockPath": "/run/d.sock", "kubeletPort": "10250", "kubeletInsecure": "true",
	}
	c := parse(t, keys)
	for key := range keys {
		assert.Contains(t, warnedFields(c), key)
	}
	assert.Equal(t, []string{"old", "Never", "2"}, []string{c.Executor.Image, string(c.Executor.ImagePullPolicy), c.Executor.Resources.Limits.Cpu().String()})

	keys["executor"] = "{image: new, resources: {limits: {cpu: 3}}}"
	c = parse(t, keys)
	assert.Equal(t, []string{"new", "3"}, []string{c.Executor.Image, c.Executor.Resources.Limits.Cpu().String()})

	_, err := config.Parse(data{"images": "busybox: {command: [sh]}"})
	assert.ErrorContains(t, err, "command")
}

func TestEveryKeyOfArgoV3IsRead(t *testing.T) {
	c := parse(t, data{"config": `
namespace: a
instanceID: a
parallelism: 1
namespaceParallelism: 1
resourceRateLimit: {limit: 0.5, burst: 1}
nodeEvents: {enabled: true, sendAsPod: true}
workflowEvents: {enabled: false}
executor: {image: a}
mainContainer: {imagePullPolicy: Never}
workflowDefaults: {spec: {priority: 1}}
workflowRestrictions: {templateReferencing: Secure}
podGCGracePeriodSeconds: 1
podGCDeleteDelayDuration: 1s
initialDelay: 1s
images: {a: {entrypoint: [a], cmd: [b]}}
retentionPolicy: {completed: 1, failed: 1, errored: 1}
links: [{name: a, scope: pod, url: u}]
columns: [{name: a, type: label, key: k}]
navColor: red
sso: {issuer: a}
metricsConfig: {enabled: true, disableLegacy: true, metricsTTL: 1m, path: /m, port: 1, ignoreErrors: true, secure: false,
  temporality: Delta, modifiers: {a: {disabled: true, disabledAttributes: [b], histogramBuckets: [1]}}}
telemetryConfig: {enabled: true}
kubeConfig: {secretName: a}
podSpecLogStrategy: {failedPod: true, allPods: true}
artifactRepository: {archiveLogs: false, s3: {endpoint: e, bucket: b, keyPrefix: p}}
persistence: {postgresql: {}, mysql: {}, connectionPool: {}, nodeStatusOffLoad: false, archive: false, archiveLabelSelector: {},
  archiveTTL: 1d, clusterName: a, skipMigration: true}
synchronization: {controllerName: a}
`})
	assert.ElementsMatch(t, []string{
		"config.metricsConfig.disableLegacy", "config.metricsConfig.temporality", "config.telemetryConfig", "config.kubeConfig",
		"config.podSpecLogStrategy", "config.persistence", "config.synchronization",
	}, warnedFields(c))
}
