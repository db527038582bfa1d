package v1alpha1

// Labels that Argo's clients read or write.
const (
	LabelPhase                   = "workflows.argoproj.io/phase"
	LabelCompleted               = "workflows.argoproj.io/completed"
	LabelWorkflow                = "workflows.argoproj.io/workflow"
	LabelWorkflowTemplate        = "workflows.argoproj.io/workflow-template"
	LabelClusterWorkflowTemplate = "workflows.argoproj.io/cluster-workflow-template"
	LabelCronWorkflow            = "workflows.argoproj.io/cron-workflow"
	LabelInstanceID              = "workflows.argoproj.io/controller-instanceid"
	LabelOnExit                  = "workflows.argoproj.io/on-exit"
	LabelConfigMapType           = "workflows.argoproj.io/configmap-type"
	LabelParallelismLimit        = "workflows.argoproj.io/parallelism-limit"
	LabelReportOutputsCompleted  = "workflows.argoproj.io/report-outputs-completed"
	LabelArchivingStatus         = "workflows.argoproj.io/workflow-archiving-status"
	LabelComponent               = "workflows.argoproj.io/component"
)

// Values of [LabelConfigMapType].
const (
	ConfigMapTypeSemaphore        = "Semaphore"
	ConfigMapTypeParameter        = "Parameter"
	ConfigMapTypeCache            = "Cache"
	ConfigMapTypeWorkflowDefaults = "WorkflowDefaults"
	ConfigMapTypeExecutorPlugin   = "ExecutorPlugin"
)

// Annotations that Argo's clients read or write.
const (
	AnnotationPodNameFormat    = "workflows.argoproj.io/pod-name-format"
	AnnotationScheduledTime    = "workflows.argoproj.io/scheduled-time"
	AnnotationNodeName         = "workflows.argoproj.io/node-name"
	AnnotationNodeID           = "workflows.argoproj.io/node-id"
	AnnotationNodeType         = "workflows.argoproj.io/node-type"
	AnnotationNodeStartTime    = "workflows.argoproj.io/node-start-time"
	AnnotationPodGCStrategy    = "workflows.argoproj.io/pod-gc-strategy"
	AnnotationProgress         = "workflows.argoproj.io/progress"
	AnnotationDisplayName      = "workflows.argoproj.io/display-name"
	AnnotationLastUsedSchedule = "cronworkflows.argoproj.io/last-used-schedule"
)

// Values of [AnnotationPodNameFormat].
const (
	PodNamesV1 = "v1"
	PodNamesV2 = "v2"
)

// FinalizerPodStatus keeps a pod until its outcome is stored in its workflow.
const FinalizerPodStatus = "workflows.argoproj.io/status"

// MainContainerName is the container that runs a step's command.
const MainContainerName = "main"
