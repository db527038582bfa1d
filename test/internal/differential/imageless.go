package differential

import (
	"context"
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	agenttask "sluice.dev/sluice/internal/agent/task"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/step"
)

// This file has the kinds of step that name no image: resource, data, http and plugin.

const (
	imagelessStream = 1
	// failPath ends the URL of a request that the stand-in agent fails.
	failPath = "/fail"
)

// GenerateImageless is [Generate] with many steps that name no image.
func GenerateImageless(seed uint64) Case {
	return generate(seed, imagelessStream, append(kinds(),
		kind{weight: 8, fill: (*generator).http}, kind{weight: 4, fill: (*generator).plugin},
		kind{weight: 5, fill: (*generator).resource}, kind{weight: 2, fill: (*generator).data},
	))
}

func (g *generator) http(template *v1alpha1.Template, target *callee, at place) {
	path := ""
	if g.chance(15) {
		path = failPath
	}
	if g.chance(25) {
		if template.RetryStrategy = g.retryStrategy(at.scope); g.chance(60) && !at.inline {
			path = "{{=retries == '0' ? '" + failPath + "' : ''}}"
		}
		template.RetryStrategy.Expression = "" // There is no exit code to read.
	}
	template.HTTP = v1alpha1.Opaque(encode(step.HTTP{
		Method: "POST", URL: "http://api.invalid" + path, Body: g.text(at.scope), Headers: []step.HTTPHeader{{Name: "X-Word", Value: g.word(at.scope)}},
	}))
	target.outputs = scope{{resultVariable, anyText}}
}

func (g *generator) plugin(template *v1alpha1.Template, target *callee, at place) {
	template.Plugin = v1alpha1.Opaque(encode(map[string]any{"echo": map[string]any{"text": g.text(at.scope), "list": []any{1, g.word(at.scope)}}}))
	target.outputs = scope{{resultVariable, anyText}}
	if g.chance(50) {
		output := v1alpha1.Parameter{Name: g.name("o"), ValueFrom: &v1alpha1.ValueFrom{Supplied: &v1alpha1.SuppliedValueFrom{}}}
		template.Outputs.Parameters = []v1alpha1.Parameter{output}
		target.outputs = target.outputs.with(variable{"outputs.parameters." + output.Name, plain})
	}
}

func (g *generator) resource(template *v1alpha1.Template, target *callee, at place) {
	template.Resource = v1alpha1.Opaque(encode(step.Resource{
		Action: pick(g, step.ActionCreate, step.ActionApply), SuccessCondition: "data.state == " + pick(g, plainWords...),
		Manifest: "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a-" + g.word(at.scope) + "\n",
	}))
	if g.chance(20) {
		template.Metadata.Annotations = map[string]string{annotationExitCode: "1"}
	}
	if g.chance(20) {
		template.RetryStrategy = g.retryStrategy(at.scope)
	}
	if g.chance(60) {
		g.addOutput(template, target, at, v1alpha1.Parameter{Name: g.name("o"), ValueFrom: &v1alpha1.ValueFrom{JSONPath: "{.data.word}"}}, plain)
	}
}

func (g *generator) data(template *v1alpha1.Template, target *callee, at place) {
	template.Data = v1alpha1.Opaque(`{"source": {"artifactPaths": {"name": "keys", "s3": {"endpoint": "store.invalid", "bucket": "b", "key": "k"}}},
		"transformation": [{"expression": ` + string(encode(`filter(data, # endsWith "`+g.word(at.scope)+`")`)) + `}]}`)
	template.Metadata.Annotations = map[string]string{annotationResult: `["red","green"]`}
	target.outputs = scope{{resultVariable, list}}
}

// imagelessWork returns what a resource or data step's pod is to do, in the same words under either controller. It is
// empty for any other pod.
func imagelessWork(pod *corev1.Pod) string {
	getenv := environmentOf(pod)
	own, _ := agenttask.FromEnvironment(getenv) // Most pods have none.
	var argos struct {
		Resource *agenttask.Resource
		Data     *step.Data
	}
	if json.Unmarshal([]byte(getenv("ARGO_TEMPLATE")), &argos) == nil {
		if own.Resource = argos.Resource; argos.Data != nil {
			own.Data = &agenttask.Data{Expressions: []string{argos.Data.Transformation[0].Expression}}
		}
	}
	switch {
	case own.Resource != nil:
		return string(encode(own.Resource.Resource))
	case own.Data != nil:
		return string(encode(own.Data))
	}
	return ""
}

// answerTasks plays a workflow's agent. A reply repeats what was asked, so that is compared too.
func answerTasks(ctx context.Context, client *localcluster.Client, set *v1alpha1.WorkflowTaskSet) error {
	results := map[string]v1alpha1.NodeResult{}
	for id, text := range set.Spec.Tasks {
		if _, answered := set.Status.Nodes[id]; !answered {
			results[id] = answer(text)
		}
	}
	if len(results) == 0 {
		return nil
	}
	patch := encode(map[string]v1alpha1.WorkflowTaskSetStatus{"status": {Nodes: results}})
	_, err := client.Argo.WorkflowTaskSets(set.Namespace).Patch(ctx, set.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func answer(text v1alpha1.Opaque) v1alpha1.NodeResult {
	var template struct {
		v1alpha1.Template

		HTTP   *step.HTTP `json:"http"`
		Plugin any        `json:"plugin"`
	}
	if err := json.Unmarshal(text, &template); err != nil {
		return v1alpha1.NodeResult{Phase: v1alpha1.NodeError, Message: err.Error()}
	}
	result := v1alpha1.NodeResult{Phase: v1alpha1.NodeSucceeded, Outputs: &v1alpha1.Outputs{}}
	if request := template.HTTP; request != nil {
		var echo strings.Builder
		for _, header := range request.Headers {
			echo.WriteString(header.Value + " ")
		}
		if result.Outputs.Result = new(echo.String() + request.Body); strings.HasSuffix(request.URL, failPath) {
			result.Phase, result.Message = v1alpha1.NodeFailed, "received non-2xx response code: 500"
		}
		return result
	}
	result.Outputs.Result = new("plugin " + string(encode(template.Plugin)) + " " + describeParameters(template.Inputs.Parameters))
	for _, output := range template.Outputs.Parameters {
		result.Outputs.Parameters = append(result.Outputs.Parameters, parameter(output.Name, defaultResult))
	}
	return result
}
