package v1alpha1

import (
	"hash/fnv"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Nodes maps IDs to nodes. The values are pointers so that successive versions of a status can share
// the nodes that did not change: replace a node, never edit it in place.
type Nodes map[string]*NodeStatus

// NodeStatus is one step, group or attempt of a run.
type NodeStatus struct {
	ID                    string                     `json:"id"`
	Name                  string                     `json:"name"`
	DisplayName           string                     `json:"displayName,omitempty"`
	Type                  NodeType                   `json:"type"`
	TemplateName          string                     `json:"templateName,omitempty"`
	TemplateRef           *TemplateRef               `json:"templateRef,omitempty"`
	TemplateScope         string                     `json:"templateScope,omitempty"`
	Phase                 NodePhase                  `json:"phase,omitempty"`
	BoundaryID            string                     `json:"boundaryID,omitempty"`
	Message               string                     `json:"message,omitempty"`
	StartedAt             metav1.Time                `json:"startedAt,omitzero"`
	FinishedAt            metav1.Time                `json:"finishedAt,omitzero"`
	EstimatedDuration     int                        `json:"estimatedDuration,omitempty"`
	Progress              Progress                   `json:"progress,omitempty"`
	ResourcesDuration     ResourcesDuration          `json:"resourcesDuration,omitempty"`
	PodIP                 string                     `json:"podIP,omitempty"`
	Daemoned              *bool                      `json:"daemoned,omitempty"`
	NodeFlag              *NodeFlag                  `json:"nodeFlag,omitempty"`
	Inputs                *Inputs                    `json:"inputs,omitempty"`
	Outputs               *Outputs                   `json:"outputs,omitempty"`
	Children              []string                   `json:"children,omitempty"`
	OutboundNodes         []string                   `json:"outboundNodes,omitempty"`
	HostNodeName          string                     `json:"hostNodeName,omitempty"`
	MemoizationStatus     *MemoizationStatus         `json:"memoizationStatus,omitempty"`
	SynchronizationStatus *NodeSynchronizationStatus `json:"synchronizationStatus,omitempty"`
	TaskResultSynced      *bool                      `json:"taskResultSynced,omitempty"`
	FailedPodRestarts     int32                      `json:"failedPodRestarts,omitempty"`
	RestartingPodUID      string                     `json:"restartingPodUID,omitempty"`

	// The fields below are Sluice's own. Argo's clients drop them, and Argo's full CRDs prune them.

	// Reason says why the controller ended the node. On an unfinished node it means that its pod is being stopped.
	Reason NodeReason `json:"reason,omitempty"`
	// Note is a remark that outlasts changes of Message. A node that finishes without a message gets it as that.
	Note string `json:"note,omitempty"`
	// LockAcquiredAt is when a node was last granted its locks, unless that was at StartedAt.
	LockAcquiredAt metav1.Time `json:"lockAcquiredAt,omitzero"`
}

// NodeReason is the machine-readable form of a node's message, where a later decision depends on it.
type NodeReason string

// The reasons for which the controller ends a node.
const (
	NodeReasonShutdown         NodeReason = "Shutdown"
	NodeReasonDeadlineExceeded NodeReason = "DeadlineExceeded"
	NodeReasonTimeout          NodeReason = "Timeout"
	NodeReasonAborted          NodeReason = "Aborted"
	NodeReasonLimitExceeded    NodeReason = "LimitExceeded"
	NodeReasonFailFast         NodeReason = "FailFast"
	NodeReasonEmptyLoop        NodeReason = "EmptyLoop"
	NodeReasonLockNotAcquired  NodeReason = "LockNotAcquired"
	// With these two, a container of a set has failed or errored, and the others are stopped.
	NodeReasonContainerFailed NodeReason = "ContainerFailed"
	NodeReasonContainerError  NodeReason = "ContainerError"
)

// NodeType says what a node stands for.
type NodeType string

// The node types.
const (
	NodeTypePod       NodeType = "Pod"
	NodeTypeContainer NodeType = "Container"
	NodeTypeSteps     NodeType = "Steps"
	NodeTypeStepGroup NodeType = "StepGroup"
	NodeTypeDAG       NodeType = "DAG"
	NodeTypeTaskGroup NodeType = "TaskGroup"
	NodeTypeRetry     NodeType = "Retry"
	NodeTypeSkipped   NodeType = "Skipped"
	NodeTypeSuspend   NodeType = "Suspend"
	NodeTypeHTTP      NodeType = "HTTP"
	NodeTypePlugin    NodeType = "Plugin"
)

// RunsInAgent reports whether nodes of the type are carried out by their workflow's agent pod.
func (t NodeType) RunsInAgent() bool { return t == NodeTypeHTTP || t == NodeTypePlugin }

// NodePhase is the state of a node.
type NodePhase string

// The phases of a node.
const (
	NodePending   NodePhase = "Pending"
	NodeRunning   NodePhase = "Running"
	NodeSucceeded NodePhase = "Succeeded"
	NodeSkipped   NodePhase = "Skipped"
	NodeFailed    NodePhase = "Failed"
	NodeError     NodePhase = "Error"
	NodeOmitted   NodePhase = "Omitted"
)

// Finished reports whether the phase is final.
func (p NodePhase) Finished() bool {
	return p == NodeSucceeded || p == NodeSkipped || p == NodeOmitted || p.Unsuccessful()
}

// Unsuccessful reports whether the phase is Failed or Error.
func (p NodePhase) Unsuccessful() bool { return p == NodeFailed || p == NodeError }

// NodeFlag marks hooks and retry attempts.
type NodeFlag struct {
	Hooked  bool `json:"hooked,omitempty"`
	Retried bool `json:"retried,omitempty"`
}

// MemoizationStatus says whether a node's outputs came from a cache.
type MemoizationStatus struct {
	Hit       bool   `json:"hit"`
	Key       string `json:"key"`
	CacheName string `json:"cacheName"`
}

// NodeID returns the ID of the node with that full name.
func NodeID(workflowName, nodeName string) string {
	if nodeName == workflowName {
		return workflowName
	}
	return workflowName + "-" + nameHash(nodeName)
}

// maxPodNamePrefix leaves room for a dash and the hash within Kubernetes' 253 characters.
const maxPodNamePrefix = 242

// PodName returns the name of a node's pod. Clients compute the same, since the status does not hold it.
func (w *Workflow) PodName(node *NodeStatus) string {
	if node.Name == w.Name || w.Annotations[AnnotationPodNameFormat] == PodNamesV1 {
		return node.ID
	}
	template := node.TemplateName
	if node.TemplateRef != nil {
		template = node.TemplateRef.Template
	}
	prefix := w.Name
	if template != "" {
		prefix += "-" + template
	}
	return prefix[:min(len(prefix), maxPodNamePrefix)] + "-" + nameHash(node.Name)
}

func nameHash(name string) string {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(name)) // A hash never fails to write.
	return strconv.FormatUint(uint64(hash.Sum32()), 10)
}
