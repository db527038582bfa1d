package cron

import (
	"encoding/json"
	"fmt"
	"math"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/template"
)

// grace is how late a tick may always run, whatever startingDeadlineSeconds says. It covers a change of leader.
const grace = 30 * time.Second

// cursor is how far this process has followed a CronWorkflow's schedule. It tells a tick that has just come
// from one that was missed or skipped. What must survive a restart is in the status instead.
type cursor struct {
	schedule string
	seen     time.Time
	// declined is the last tick for which `when` was false or failed. It is not evaluated for that tick again.
	declined time.Time
}

type verdict int

const (
	idle verdict = iota
	start
	forbidden
	missed
)

// decision is what to do about the latest tick. Its cursor holds once that is done.
type decision struct {
	verdict verdict
	tick    time.Time
	cursor  cursor
	// err says why `when` could not be evaluated.
	err error
}

// decide is pure. Of several ticks that are due, only the latest can run.
func decide(c *v1alpha1.CronWorkflow, s schedule, at cursor, now time.Time) decision {
	first := at.seen.IsZero()
	at = at.follow(c, s, now)
	d := decision{cursor: at, tick: s.latest(earliest(c, s, at), now)}
	d.cursor.seen = later(at.seen, now)
	if d.tick.IsZero() || d.tick.Equal(at.declined) || c.Spec.Suspend || c.Status.Phase == v1alpha1.CronStopped {
		return d
	}
	fresh := d.tick.After(at.seen)
	if !inTime(c, now.Sub(d.tick), fresh) {
		if fresh || first {
			d.verdict = missed
		}
		return d
	}
	wanted, _, err := template.WhenIn(c.Spec.When, variables(c))
	switch {
	case err != nil:
		d.cursor.declined, d.err = d.tick, fmt.Errorf("spec.when: %w", err)
	case !wanted:
		d.cursor.declined = d.tick
	case c.Spec.ConcurrencyPolicy != v1alpha1.ConcurrencyForbid || len(c.Status.Active) == 0:
		d.verdict = start
	case fresh:
		d.verdict = forbidden
	}
	return d
}

// follow starts the cursor at a CronWorkflow that is new to this process, or whose schedule was edited.
func (at cursor) follow(c *v1alpha1.CronWorkflow, s schedule, now time.Time) cursor {
	if at.schedule == s.text && !at.seen.IsZero() {
		return at
	}
	used, ran := c.Annotations[v1alpha1.AnnotationLastUsedSchedule]
	if !at.seen.IsZero() || (ran && used != s.text) {
		return cursor{schedule: s.text, seen: now}
	}
	return cursor{schedule: s.text, seen: later(c.CreationTimestamp.Time, now.Add(-deadline(c, grace, grace)))}
}

// earliest is the moment after which ticks count. Those before the cursor do only if this schedule has run before.
func earliest(c *v1alpha1.CronWorkflow, s schedule, at cursor) time.Time {
	switch last := c.Status.LastScheduledTime; {
	case last == nil:
		return at.seen
	case c.Annotations[v1alpha1.AnnotationLastUsedSchedule] == s.text:
		return last.Time
	default:
		return later(last.Time, at.seen)
	}
}

func inTime(c *v1alpha1.CronWorkflow, late time.Duration, fresh bool) bool {
	if fresh {
		return late <= max(grace, deadline(c, math.MaxInt64, math.MaxInt64))
	}
	return late < deadline(c, 0, math.MaxInt64)
}

// deadline returns startingDeadlineSeconds, but at most ceiling.
func deadline(c *v1alpha1.CronWorkflow, unset, ceiling time.Duration) time.Duration {
	seconds := c.Spec.StartingDeadlineSeconds
	if seconds == nil {
		return unset
	}
	return time.Duration(min(max(*seconds, 0), int64(ceiling/time.Second))) * time.Second
}

func variables(c *v1alpha1.CronWorkflow) template.Scope {
	scope := template.Map{
		"cronworkflow.name":              c.Name,
		"cronworkflow.namespace":         c.Namespace,
		"cronworkflow.succeeded":         int(c.Status.Succeeded),
		"cronworkflow.failed":            int(c.Status.Failed),
		"cronworkflow.lastScheduledTime": nil,
	}
	if last := c.Status.LastScheduledTime; last != nil {
		scope["cronworkflow.lastScheduledTime"] = last.UTC()
	}
	for group, values := range map[string]map[string]string{"cronworkflow.labels.": c.Labels, "cronworkflow.annotations.": c.Annotations} {
		text, _ := json.Marshal(values) // A map of strings always encodes.
		scope[group+"json"] = string(text)
		for name, value := range values {
			scope[group+name] = value
		}
	}
	return scope
}
