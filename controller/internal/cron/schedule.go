package cron

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The controller's image has no zone files.

	"github.com/robfig/cron/v3"

	"sluice.dev/sluice/api/v1alpha1"
)

// schedule is the times (ticks) at which any of a CronWorkflow's cron expressions fires. Two that coincide give one tick.
type schedule struct {
	expressions []cron.Schedule
	// text is the value of Argo's last-used-schedule annotation.
	text string
}

func parseSchedule(c *v1alpha1.CronWorkflow) (schedule, error) {
	expressions := slices.Clone(c.Spec.Schedules)
	if c.Spec.Schedule != "" {
		expressions = append(expressions, c.Spec.Schedule)
	}
	if len(expressions) == 0 {
		return schedule{}, errors.New("spec.schedules: at least one schedule is needed")
	}
	anchor := c.CreationTimestamp.Time
	if last := c.Status.LastScheduledTime; last != nil && len(expressions) == 1 {
		anchor = last.Time
	}
	var s schedule
	for i, expression := range expressions {
		expressions[i] = strings.TrimSpace(expression)
		if zone := strings.TrimSpace(c.Spec.Timezone); zone != "" {
			expressions[i] = "CRON_TZ=" + zone + " " + expressions[i]
		}
		parsed, err := cron.ParseStandard(padZone(expressions[i]))
		if err != nil {
			return schedule{}, fmt.Errorf("spec.schedules[%d]: %w", i, err)
		}
		if every, ok := parsed.(cron.ConstantDelaySchedule); ok {
			// The library turns any shorter interval, even a negative one, into a second.
			_, written, _ := strings.Cut(expression, "@every ")
			if length, err := time.ParseDuration(strings.TrimSpace(written)); err != nil || length < time.Second {
				return schedule{}, fmt.Errorf("spec.schedules[%d]: @every needs an interval of at least 1s", i)
			}
			parsed = interval{anchor: anchor, length: every.Delay}
		}
		s.expressions = append(s.expressions, parsed)
	}
	s.text = strings.Join(expressions, ",")
	return s, nil
}

// padZone keeps the library from panicking on a zone with nothing after it.
func padZone(expression string) string {
	if strings.Contains(expression, "TZ=") {
		return expression + " "
	}
	return expression
}

// interval is an @every expression. Counting from a stored moment gives the same ticks after a restart.
type interval struct {
	anchor time.Time
	length time.Duration
}

func (i interval) Next(after time.Time) time.Time {
	if after.Before(i.anchor) {
		after = i.anchor
	}
	return i.anchor.Add(after.Sub(i.anchor).Truncate(i.length)).Add(i.length)
}

// next returns the first tick after a moment, or zero if there is none in the next five years.
func (s schedule) next(after time.Time) time.Time {
	var first time.Time
	for _, expression := range s.expressions {
		// An expression without a zone takes that of the time it is given.
		if tick := expression.Next(after.Local()); tick.After(after) && (first.IsZero() || tick.Before(first)) {
			first = tick
		}
	}
	return first
}

// latest returns the last tick in (after, now], or zero. It looks back ever further, so that a long pause is cheap.
func (s schedule) latest(after, now time.Time) time.Time {
	const longestPause = 10 * 365 * 24 * time.Hour
	var last time.Time
	for back, from := time.Second, now; last.IsZero() && from.After(after) && back < longestPause; back *= 2 {
		from = later(after, now.Add(-back))
		for tick := s.next(from); !tick.IsZero() && !tick.After(now); tick = s.next(tick) {
			last = tick
		}
	}
	return last
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
