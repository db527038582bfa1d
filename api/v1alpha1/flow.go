package v1alpha1

import "k8s.io/apimachinery/pkg/util/intstr"

// WorkflowStep calls a template from a steps template.
type WorkflowStep struct {
	Name         string         `json:"name,omitempty"`
	Template     string         `json:"template,omitempty"`
	Inline       *Template      `json:"inline,omitempty"`
	TemplateRef  *TemplateRef   `json:"templateRef,omitempty"`
	Arguments    Arguments      `json:"arguments,omitzero"`
	WithItems    []Item         `json:"withItems,omitempty"`
	WithParam    string         `json:"withParam,omitempty"`
	WithSequence *Sequence      `json:"withSequence,omitempty"`
	When         string         `json:"when,omitempty"`
	ContinueOn   *ContinueOn    `json:"continueOn,omitempty"`
	OnExit       string         `json:"onExit,omitempty"`
	Hooks        LifecycleHooks `json:"hooks,omitempty"`
}

// DAGTemplate runs tasks in the order of their dependencies.
type DAGTemplate struct {
	Target   string    `json:"target,omitempty"`
	Tasks    []DAGTask `json:"tasks" patchStrategy:"merge" patchMergeKey:"name"`
	FailFast *bool     `json:"failFast,omitempty"`
}

// DAGTask is a step with dependencies.
type DAGTask struct {
	WorkflowStep `json:",inline"`

	Dependencies []string `json:"dependencies,omitempty"`
	Depends      string   `json:"depends,omitempty"`
}

// TemplateRef names a template inside a WorkflowTemplate or a ClusterWorkflowTemplate.
type TemplateRef struct {
	Name         string `json:"name,omitempty"`
	Template     string `json:"template,omitempty"`
	ClusterScope bool   `json:"clusterScope,omitempty"`
}

// Sequence is a loop over numbers.
type Sequence struct {
	Count  *intstr.IntOrString `json:"count,omitempty"`
	Start  *intstr.IntOrString `json:"start,omitempty"`
	End    *intstr.IntOrString `json:"end,omitempty"`
	Format string              `json:"format,omitempty"`
}

// ContinueOn lets later steps run although this one went wrong.
type ContinueOn struct {
	Error  bool `json:"error,omitempty"`
	Failed bool `json:"failed,omitempty"`
}

// ExitHook is the key of the hook that runs when its owner has ended.
const ExitHook = "exit"

// LifecycleHooks are hooks by name.
type LifecycleHooks map[string]LifecycleHook

// LifecycleHook runs a template once, when its expression is first true.
type LifecycleHook struct {
	Template    string       `json:"template,omitempty"`
	TemplateRef *TemplateRef `json:"templateRef,omitempty"`
	Arguments   Arguments    `json:"arguments,omitzero"`
	Expression  string       `json:"expression,omitempty"`
}

// RetryStrategy says when, and how often, a template is run again.
type RetryStrategy struct {
	Limit       *intstr.IntOrString `json:"limit,omitempty"`
	RetryPolicy RetryPolicy         `json:"retryPolicy,omitempty"`
	Backoff     *Backoff            `json:"backoff,omitempty"`
	Affinity    *RetryAffinity      `json:"affinity,omitempty"`
	Expression  string              `json:"expression,omitempty"`
}

// RetryPolicy names the outcomes that are retried.
type RetryPolicy string

// The retry policies.
const (
	RetryAlways           RetryPolicy = "Always"
	RetryOnFailure        RetryPolicy = "OnFailure"
	RetryOnError          RetryPolicy = "OnError"
	RetryOnTransientError RetryPolicy = "OnTransientError"
)

// Backoff spaces retries out.
type Backoff struct {
	Duration    string              `json:"duration,omitempty"`
	Factor      *intstr.IntOrString `json:"factor,omitempty"`
	MaxDuration string              `json:"maxDuration,omitempty"`
	Cap         string              `json:"cap,omitempty"`
}

// RetryAffinity steers where retries run.
type RetryAffinity struct {
	NodeAntiAffinity *RetryNodeAntiAffinity `json:"nodeAntiAffinity,omitempty"`
}

// RetryNodeAntiAffinity keeps a retry off the hosts of earlier attempts.
type RetryNodeAntiAffinity struct{}
