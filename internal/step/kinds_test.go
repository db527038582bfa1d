package step

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/artifact"
)

func TestDataFolder(t *testing.T) {
	const repository = "s3: {endpoint: home, bucket: default, key: format}"
	for _, c := range []struct{ source, repository, want string }{
		{"s3: {key: logs}", repository, "s3://default/logs at home"},
		{"s3: {bucket: other}", repository, "s3://other/ at home"},
		{"gcs: {key: logs}", repository, "s3://default/logs at home"},
		{"s3: {endpoint: away, bucket: own}", repository, "s3://own/ at away"},
		{"s3: {endpoint: away, bucket: own, key: logs}", "", "s3://own/logs at away"},
		{"s3: {bucket: other}", "", artifact.ErrNoRepository.Error()},
	} {
		var archive *artifact.Location
		data := Data{Source: DataSource{ArtifactPaths: &artifact.Artifact{}}}
		require.NoError(t, yaml.UnmarshalStrict([]byte(c.source), data.Source.ArtifactPaths))
		require.NoError(t, yaml.UnmarshalStrict([]byte(c.repository), &archive))
		if folder, err := data.Folder(archive); err != nil {
			assert.EqualError(t, err, c.want)
		} else {
			assert.Equal(t, c.want, folder.Describe())
			assert.True(t, folder.IsComplete())
		}
	}
}

func TestPluginIn(t *testing.T) {
	const container = "name: server\nimage: i\nports: [{containerPort: 4355}]\nresources: {requests: {}, limits: {}}\nsecurityContext: {}\n"
	read := func(text, automount string) (ExecutorPlugin, error) {
		return PluginIn(&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: "hello-executor-plugin"}, Data: map[string]string{keyContainer: text, keyAutomount: automount},
		})
	}
	plugin, err := read("\uFEFF"+strings.ReplaceAll(container, "\n", " \r\n"), " true\n")
	require.NoError(t, err)
	assert.Equal(t, []any{"hello", int32(4355), true}, []any{plugin.Metadata.Name, plugin.Port(), plugin.Spec.Sidecar.AutomountServiceAccountToken})

	_, err = read(container, "yes")
	assert.ErrorContains(t, err, `data.sidecar.automountServiceAccountToken: "yes" is not true or false`)
	for text, want := range map[string]string{
		container + "comand: []":                                 `unknown field "comand"`,
		strings.Replace(container, "server", "main", 1):          `name: "main" is the name of another container`,
		strings.Replace(container, "4355", "0", 1):               "ports: must start with",
		strings.Replace(container, "limits", "requests2", 1):     "unknown field",
		strings.Replace(container, "securityContext: {}", "", 1): "securityContext: is required",
		"name: [": "line 1",
	} {
		_, err := read(text, "")
		assert.ErrorContains(t, err, "data.sidecar.container: ")
		assert.ErrorContains(t, err, want)
	}
}
