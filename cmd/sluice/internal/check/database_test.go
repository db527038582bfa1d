package check

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhatADatabaseLockCannotDoIsNamed(t *testing.T) {
	const config = "{apiVersion: v1, kind: ConfigMap, metadata: {name: workflow-controller-configmap}}"
	for fields, want := range map[string]string{
		"synchronization: {semaphores: [{database: {key: '{{workflow.name}}'}}]}":                                         "the controller's config has no section synchronization",
		"synchronization: {semaphores: [{database: {name: a}}]}":                                                          "semaphores[0].database: must have one field, key",
		"synchronization: {semaphores: [{database: {key: a}, configMapKeyRef: {name: a, key: b}}]}":                       "cannot stand beside configMapKeyRef",
		"synchronization: {mutexes: [{database: true, name: 'a '}]}":                                                      "does not end in a space",
		"synchronization: {mutexes: [{database: true, name: " + strings.Repeat("a", 189) + "}]}":                          "no more than 188",
		"synchronization: {mutexes: [{database: true, name: a}]}, annotations: {sluice.dev/lock-policy: replace-waiting}": "replace-waiting does not work with a database lock",
	} {
		assert.Contains(t, checkFiles(t, config, argoObject(kindWorkflow, "w", "{entrypoint: a, templates: [{name: a, suspend: {}, "+fields+"}]}")), want)
	}
	assert.Contains(t, checkFiles(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {sluice.dev/shared: 'true', sluice.dev/fair-share: namespace}}}"),
		"[sluice.dev/fair-share]: does not work with sluice.dev/shared")
}
