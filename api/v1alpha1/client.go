package v1alpha1

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
)

// Client is the typed client of this API. Only WorkflowTaskSet has a status subresource;
// any other status is written with Update or Patch.
//
// +kubebuilder:object:generate=false
type Client struct {
	rest       rest.Interface
	parameters runtime.ParameterCodec
}

// NewClient returns a client for the cluster that config points to.
func NewClient(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	if err := AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.GroupVersion = &GroupVersion
	config.APIPath = "/apis"
	config.ContentType = runtime.ContentTypeJSON
	config.AcceptContentTypes = runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	if config.UserAgent == "" {
		config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("building the %s client: %w", GroupVersion, err)
	}
	return &Client{rest: client, parameters: runtime.NewParameterCodec(scheme)}, nil
}

// RESTClient returns the underlying client, for callers that encode requests themselves.
func (c *Client) RESTClient() rest.Interface { return c.rest }

// Workflows returns the client for one namespace, or for all if it is empty.
func (c *Client) Workflows(namespace string) *gentype.ClientWithList[*Workflow, *WorkflowList] {
	return gentype.NewClientWithList(ResourceWorkflows, c.rest, c.parameters, namespace,
		empty[Workflow], empty[WorkflowList])
}

// WorkflowTemplates returns the client for one namespace, or for all if it is empty.
func (c *Client) WorkflowTemplates(namespace string) *gentype.ClientWithList[*WorkflowTemplate, *WorkflowTemplateList] {
	return gentype.NewClientWithList(ResourceWorkflowTemplates, c.rest, c.parameters, namespace,
		empty[WorkflowTemplate], empty[WorkflowTemplateList])
}

// ClusterWorkflowTemplates returns the client for the cluster-scoped templates.
func (c *Client) ClusterWorkflowTemplates() *gentype.ClientWithList[*ClusterWorkflowTemplate, *ClusterWorkflowTemplateList] {
	return gentype.NewClientWithList(ResourceClusterWorkflowTemplates, c.rest, c.parameters, "",
		empty[ClusterWorkflowTemplate], empty[ClusterWorkflowTemplateList])
}

// CronWorkflows returns the client for one namespace, or for all if it is empty.
func (c *Client) CronWorkflows(namespace string) *gentype.ClientWithList[*CronWorkflow, *CronWorkflowList] {
	return gentype.NewClientWithList(ResourceCronWorkflows, c.rest, c.parameters, namespace,
		empty[CronWorkflow], empty[CronWorkflowList])
}

// WorkflowTaskResults returns the client for one namespace, or for all if it is empty.
func (c *Client) WorkflowTaskResults(namespace string) *gentype.ClientWithList[*WorkflowTaskResult, *WorkflowTaskResultList] {
	return gentype.NewClientWithList(ResourceWorkflowTaskResults, c.rest, c.parameters, namespace,
		empty[WorkflowTaskResult], empty[WorkflowTaskResultList])
}

// WorkflowTaskSets returns the client for one namespace, or for all if it is empty.
func (c *Client) WorkflowTaskSets(namespace string) *gentype.ClientWithList[*WorkflowTaskSet, *WorkflowTaskSetList] {
	return gentype.NewClientWithList(ResourceWorkflowTaskSets, c.rest, c.parameters, namespace,
		empty[WorkflowTaskSet], empty[WorkflowTaskSetList])
}

func empty[T any]() *T { return new(T) }
