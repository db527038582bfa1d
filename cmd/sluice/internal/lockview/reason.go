package lockview

import (
	"cmp"
	"strings"

	"sluice.dev/sluice/internal/lock"
)

// Reason is the machine-readable cause of a wait.
type Reason string

// The reasons for which a lock is not granted.
const (
	// ReasonBusy means that the slots are taken, or kept for earlier waiters.
	ReasonBusy             Reason = "Busy"
	ReasonClosed           Reason = "Closed"
	ReasonRateLimited      Reason = "RateLimited"
	ReasonWeightAboveLimit Reason = "WeightAboveLimit"
	// ReasonNoLimit means that the limit is missing or invalid.
	ReasonNoLimit Reason = "NoLimit"
	// ReasonLimitHidden means that the controller may know a limit, or holders elsewhere, which the user cannot read.
	ReasonLimitHidden Reason = "LimitHidden"
	// ReasonStarting means that nothing is seen to stop the waiter: its grant has yet to be stored.
	ReasonStarting Reason = "Starting"
	// ReasonParallelism is the controller's or the namespace's, and ReasonWorkflowParallelism the workflow's own.
	ReasonParallelism         Reason = "Parallelism"
	ReasonWorkflowParallelism Reason = "WorkflowParallelism"
	ReasonSuspended           Reason = "Suspended"
	// ReasonControllerSilent is for the waiter of another controller, which has stopped sending heartbeats.
	ReasonControllerSilent Reason = "ControllerSilent"
)

// The reasons that have nothing to do with locks.
const (
	ReasonNotStarted Reason = "NotStarted"
	ReasonQuota      Reason = "Quota"
	ReasonAdmission  Reason = "Admission"
	ReasonParameter  Reason = "Parameter"
	ReasonScheduling Reason = "Scheduling"
	ReasonContainer  Reason = "Container"
	ReasonBackoff    Reason = "Backoff"
	ReasonOther      Reason = "Other"
)

// statusMessages sorts what a status says. Most of these texts come from Kubernetes, which gives no other handle on
// them. They only choose the wording: the message is always quoted too.
var statusMessages = []struct {
	reason Reason
	parts  []string
}{
	{ReasonParallelism, []string{lock.MessagePostponed}},
	{ReasonParameter, []string{"waiting for a value", "waiting to read key"}},
	{ReasonScheduling, []string{"Unschedulable", "SchedulingGated"}},
	{ReasonQuota, []string{"exceeded quota", "failed quota", "insufficient quota", "status unknown for quota"}},
	{ReasonAdmission, []string{"webhook", "AdmissionPolicy"}},
	{ReasonContainer, []string{"ImagePull", "ErrImage", "InvalidImageName", "CreateContainer", "ContainerCreating", "PodInitializing"}},
	{ReasonBackoff, []string{"Backoff for "}},
}

func reasonOf(message string) Reason {
	for _, known := range statusMessages {
		for _, part := range known.parts {
			if strings.Contains(message, part) {
				return known.reason
			}
		}
	}
	return ReasonOther
}

// Obstacle names in a few words what stops one of the lock's waiters, for a table.
func (l *Lock) Obstacle(w Waiter) string {
	var words string
	switch w.Reason {
	case ReasonStarting:
		words = "the controller"
	case ReasonControllerSilent:
		words = "its controller to return"
	case ReasonSuspended:
		words = "a resume"
	case ReasonWorkflowParallelism:
		words = "its own parallelism"
	case ReasonParallelism:
		words = waitsForParallelism
	default:
		if words = w.WaitsFor; w.BlockedBy() == l.Name {
			words = cmp.Or(ownObstacles[w.Reason], "this lock")
		}
	}
	if w.Deadlock {
		words += " (deadlock)"
	}
	return words
}

var ownObstacles = map[Reason]string{
	ReasonClosed: "a reopening", ReasonRateLimited: "the rate", ReasonWeightAboveLimit: "a higher limit", ReasonNoLimit: "a limit",
}
