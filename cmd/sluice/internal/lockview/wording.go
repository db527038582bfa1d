package lockview

import (
	"fmt"
	"time"
)

// wording puts the causes of one workflow's waits into sentences.
type wording struct {
	workflow *Workflow
	group    *group
}

// subject names who waits. The verb that follows it is singular.
func (s wording) subject(step string, steps int) string {
	switch {
	case step == "" || step == s.workflow.Workflow.Name:
		return "It"
	case steps > 1:
		return fmt.Sprintf("Step %s, the first of %d,", step, steps)
	default:
		return "Step " + step
	}
}

// lockName leaves out the namespace if it is the workflow's own.
func (s wording) lockName(l *Lock) string {
	text := l.Kind() + " " + l.Name.Short()
	if l.Name.Namespace() != s.workflow.Workflow.Namespace {
		text += " of namespace " + l.Name.Namespace()
	}
	return text
}

func (s wording) ofLock(p place) Cause {
	l, waiter := p.lock, p.waiter
	cause := Cause{Reason: waiter.Reason, Lock: l.Name, Step: waiter.Step}
	if waiter.NodeID != "" {
		cause.Steps = p.steps
	}
	who, name := s.subject(waiter.Step, p.steps), s.lockName(l)
	switch waiter.Reason {
	case ReasonSuspended:
		cause.Sentence = fmt.Sprintf("It is suspended, so %s passes it over until it is resumed.", name)
		return cause
	case ReasonWorkflowParallelism:
		cause.Sentence = fmt.Sprintf("%s waits for the workflow's own parallelism, and will then queue for %s.", who, name)
		return cause
	case ReasonParallelism:
		cause.Sentence = fmt.Sprintf("%s waits for parallelism, though %s has room: %s.", who, name, s.parallelism())
	case ReasonStarting:
		cause.Sentence = fmt.Sprintf("%s waits only for the controller, since %s has room%s.", who, name, s.unseenParallelism())
		if l.Shared && waiter.Message != "" {
			cause.Sentence += " " + quoting("Its status says", waiter.Message) // It tells if the controller cannot reach the database.
		}
	default:
		cause.Sentence = fmt.Sprintf("%s is number %d of %d in the queue for %s, %s.", who, p.index+1, l.Waiting(), name, obstacle(l, waiter))
		cause.Holders = first(l.Holders, maxBlockers)
		cause.MoreHolders = len(l.Holders) - len(cause.Holders)
	}
	cause.Position = p.index + 1
	return cause
}

// obstacle is a clause that follows the name of the lock.
func obstacle(l *Lock, waiter *Waiter) string {
	switch {
	case waiter.Deadlock:
		return "and is in a deadlock: its holders cannot end before this wait does"
	case waiter.Reason == ReasonClosed:
		return "which is closed"
	case waiter.Reason == ReasonLimitHidden && l.Unseen != "":
		return "as far as this cluster tells"
	case waiter.Reason == ReasonLimitHidden:
		return "whose limit in force you may not read"
	case waiter.Reason == ReasonNoLimit:
		return "which has no limit to go by: " + l.Problem
	case waiter.Reason == ReasonWeightAboveLimit && l.Limit != nil && waiter.Slots > *l.Limit:
		return fmt.Sprintf("but it needs %d slots and the limit is %d", waiter.Slots, *l.Limit)
	case waiter.Reason == ReasonWeightAboveLimit:
		return fmt.Sprintf("but it needs %d slots and the rate is %s", waiter.Slots, l.Rate)
	case waiter.Reason == ReasonRateLimited && waiter.NotBefore.IsZero():
		return "whose rate is " + l.Rate
	case waiter.Reason == ReasonRateLimited:
		return fmt.Sprintf("whose rate of %s allows a start at %s", l.Rate, waiter.NotBefore.UTC().Format(time.RFC3339))
	case l.Name.IsMutex() && len(l.Holders) > 0:
		return fmt.Sprintf("which %s holds", l.Holders[0].Who())
	case l.Limit == nil || l.Used+waiter.Slots <= *l.Limit:
		return "whose free slots are kept for earlier waiters"
	case l.Used < *l.Limit:
		return fmt.Sprintf("which has %d of the %d slots that it needs", *l.Limit-l.Used, waiter.Slots)
	default:
		return fmt.Sprintf("which is full with %d of %d slots in use", l.Used, *l.Limit)
	}
}

// parallelism names the setting that keeps the workflow from being admitted.
func (s wording) parallelism() string {
	g, namespace := s.group, s.workflow.Workflow.Namespace
	inAll, inNamespace := Count(g.running[""], "workflow runs", "workflows run"), Count(g.running[namespace], "workflow runs", "workflows run")
	labelled, overridden := g.namespaceLimits[namespace]
	switch in := g.installation; {
	case labelled > 0 && g.running[namespace] >= labelled:
		return fmt.Sprintf("%s in namespace %s, and its parallelism-limit label is %d", inNamespace, namespace, labelled)
	case in != nil && in.Config.Parallelism > 0 && g.running[""] >= in.Config.Parallelism:
		return fmt.Sprintf("%s, and the config's parallelism is %d", inAll, in.Config.Parallelism)
	case in != nil && !overridden && in.Config.NamespaceParallelism > 0 && g.running[namespace] >= in.Config.NamespaceParallelism:
		return fmt.Sprintf("%s in namespace %s, and the config's namespaceParallelism is %d", inNamespace, namespace, in.Config.NamespaceParallelism)
	default:
		return "too many workflows are running"
	}
}

func (s wording) unseenParallelism() string {
	if s.group.installation != nil || s.workflow.Admitted {
		return ""
	}
	return "; if that lasts, the cause is probably parallelism, in a config that you cannot see"
}

// delayWords follow the subject, and come before the status's own message.
var delayWords = map[Reason]string{
	ReasonQuota:      "waits for room in a resource quota",
	ReasonAdmission:  "waits for an admission webhook or policy",
	ReasonParameter:  "waits for a parameter from a ConfigMap",
	ReasonScheduling: "waits for its pod to be scheduled",
	ReasonContainer:  "waits for its containers to start",
	ReasonBackoff:    "waits to be retried",
	ReasonOther:      "is pending",
}

func (s wording) ofDelay(d delay) string {
	who := s.subject(d.step, d.steps)
	switch {
	case d.reason == ReasonNotStarted && s.workflow.InstanceID != "":
		return fmt.Sprintf("No controller has taken it up yet; it needs one with the instanceID %q.", s.workflow.InstanceID)
	case d.reason == ReasonNotStarted:
		return "No controller has taken it up yet; if that lasts, none is running for its namespace, or its Events say why."
	case d.reason == ReasonSuspended && d.step == "":
		return "It is suspended until it is resumed."
	case d.reason == ReasonSuspended:
		return who + " is suspended until it is resumed, or its duration has passed."
	case d.reason == ReasonParallelism:
		return fmt.Sprintf("%s waits for parallelism: %s.", who, s.parallelism())
	case d.reason == ReasonWorkflowParallelism:
		return fmt.Sprintf("It has as many pods as its own parallelism of %s allows, so any further steps wait.", d.message)
	case d.message == "":
		return who + " waits for its pod to be created and started."
	default:
		return quoting(who+" "+delayWords[d.reason], d.message)
	}
}
