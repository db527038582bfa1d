package pass

import (
	"regexp"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/fault"
	"sluice.dev/sluice/controller/internal/podstate"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/validate"
)

// Snapshot is all that one pass may know. The engine modifies none of it.
type Snapshot struct {
	// Workflow has its nodes in Status.Nodes, never compressed.
	Workflow *v1alpha1.Workflow
	// MalformedSpec and MalformedStatus say why that part of the stored object could not be read in full, if so.
	MalformedSpec, MalformedStatus error
	// EarlierSpec is the spec before a client's edit, if it has just been edited and that is known.
	EarlierSpec *v1alpha1.WorkflowSpec
	Now         time.Time
	Settings    Settings

	// Pods are by node ID. They include those just created and those deleted before their outcome was stored.
	// A stopped pod whose outcome is stored may be left out.
	Pods map[string]podstate.Pod
	// Refusals say why a node's pod could not be created, by node ID. The empty ID is for Plan.Prerequisites.
	Refusals map[string]fault.Refusal
	// Retries holds the refused nodes whose pods are to be tried again now.
	Retries map[string]bool
	// TaskSet is that of the workflow's present run, or nil. TaskSetProblem says why that is not known, if it is not.
	TaskSet        *v1alpha1.WorkflowTaskSet
	TaskSetProblem string

	Locks   lock.Standings
	Sources Sources
	// Baseline is an earlier run of the same template or schedule.
	Baseline Baseline

	// WorkLimit is how much work the pass may do before it yields, in the units of [Work]. Zero is no limit.
	WorkLimit int
	// WorkCeiling is where the pass gives up in the middle of an evaluation. Zero lets each one finish.
	WorkCeiling int
	// Sweep is that of the last stored plan.
	Sweep Sweep
}

// Baseline is how long an earlier run took, in seconds. The zero value is none.
type Baseline struct {
	Workflow int
	// Nodes is keyed by what follows the workflow's name in a node's.
	Nodes map[string]int
}

// Settings are the parts of the configuration that decide what runs.
type Settings struct {
	// Defaults are the namespace's workflow defaults merged over the global ones, or nil.
	Defaults *v1alpha1.Workflow
	// BlameDefaults adds to the problems of a merged workflow which of them the defaults have caused. It may be nil.
	BlameDefaults func(problems error, submitted *v1alpha1.Workflow, resolver validate.Resolver) error
	// TemplateReferencing is empty, "Strict" or "Secure".
	TemplateReferencing string
	// MaxPodRestarts is how often a pod that failed before it started is made again. Zero is never.
	MaxPodRestarts int32
	// PodNames is [v1alpha1.PodNamesV1] or [v1alpha1.PodNamesV2].
	PodNames string
	// UnlimitedDepth lifts the limit on recursion.
	UnlimitedDepth bool
	Window         Window
	// Offloads means that nodes may be kept in a database, which raises the limits on them.
	Offloads bool
	// Repository is the config's artifact repository, or nil. RepositoryProblem says why it cannot be used, if so.
	Repository        *artifact.Repository
	RepositoryProblem string
	// KeepsLogs means that pods are kept for their logs, so a step may run without a store to archive them in.
	KeepsLogs bool
	// NoArtifactGC leaves out the finalizer of artifactGC.
	NoArtifactGC bool
	Agent        AgentSettings
	// TransientErrors matches further messages that count as transient. It may be nil.
	TransientErrors *regexp.Regexp
}

// Window bounds how many steps of a large workflow stand in one queue. The zero value is no bound.
type Window struct {
	// From is the number of nodes above which it applies.
	From int
	// Size is how many steps are kept in the queue at least, unless more of them hold the locks.
	Size int
}
