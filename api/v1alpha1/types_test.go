package v1alpha1

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAnyStringKeepsTheTextOfEachKindOfValue(t *testing.T) {
	for input, want := range map[string]AnyString{
		`"a\nb"`: "a\nb", `3`: "3", `12345678901234567890`: "12345678901234567890", `true`: "true", `[1, "a"]`: `[1,"a"]`,
	} {
		var got AnyString
		require.NoError(t, json.Unmarshal([]byte(input), &got))
		assert.Equal(t, want, got)
	}
}

func TestRefusedFieldsSurviveARoundTrip(t *testing.T) {
	const text = `{"name":"a","inputs":{"artifacts":[{"name":"x","s3":{"key":"k"}}]},"http":{"url":"u"}}`
	var template Template
	require.NoError(t, json.Unmarshal([]byte(text), &template))
	again, err := json.Marshal(template.DeepCopy())
	require.NoError(t, err)
	assert.JSONEq(t, text, string(again))
}

func TestNamesAreThoseThatClientsCompute(t *testing.T) {
	// 3826002220 is the published 32-bit FNV-1a hash of "a".
	assert.Equal(t, "wf-3826002220", NodeID("wf", "a"))
	assert.Equal(t, "wf", NodeID("wf", "wf"))

	wf := &Workflow{ObjectMeta: metav1.ObjectMeta{Name: "wf"}}
	node := &NodeStatus{ID: "wf-3826002220", Name: "a", TemplateName: "work"}
	assert.Equal(t, "wf-work-3826002220", wf.PodName(node))
	assert.Equal(t, "wf-other-3826002220", wf.PodName(&NodeStatus{Name: "a", TemplateRef: &TemplateRef{Template: "other"}}))
	assert.Equal(t, "wf", wf.PodName(&NodeStatus{ID: "wf", Name: "wf", TemplateName: "work"}))
	assert.Len(t, wf.PodName(&NodeStatus{Name: "a", TemplateName: strings.Repeat("x", 300)}), 253)

	wf.Annotations = map[string]string{AnnotationPodNameFormat: PodNamesV1}
	assert.Equal(t, node.ID, wf.PodName(node))
}

func TestMalformedReportIsItsStepsError(t *testing.T) {
	var list WorkflowTaskResultList
	require.NoError(t, json.Unmarshal([]byte(`{"items":[
		{"metadata":{"name":"bad"},"outputs":{"parameters":7}},
		{"metadata":{"name":"good"},"outputs":{"result":"ok"}}]}`), &list))
	assert.Equal(t, "bad", list.Items[0].Name)
	assert.Equal(t, NodeError, list.Items[0].Phase)
	assert.Contains(t, list.Items[0].Message, "outputs.parameters")
	assert.Equal(t, "ok", *list.Items[1].Outputs.Result)
}
