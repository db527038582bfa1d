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

// schedule is the ticks of all of a CronWorkflow's lines. Two lines that meet give one tick.
type schedule struct {
	lines []cron.Schedule
	// text is the value of Argo's last-used-schedule annotation.
	text string
}

func parseSchedule(c *v1alpha1.CronWorkflow) (schedule, error) {
	lines := slices.Clone(c.Spec.Schedules)
	if c.Spec.Schedule != "" {
		lines = append(lines, c.Spec.Schedule)
	}
	if len(lines) == 0 {
		return schedule{}, errors.New("spec.schedules: at least one schedule is needed")
	}
	anchor := c.CreationTimestamp.Time
	if last := c.Status.LastScheduledTime; last != nil && len(lines) == 1 {
		anchor = last.Time
	}
	var s schedule
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
		if zone := strings.TrimSpace(c.Spec.Timezone); zone != "" {
			lines[i] = "CRON_TZ=" + zone + " " + lines[i]
		}
		parsed, err := cron.ParseStandard(padZone(lines[i]))
		if err != nil {
			return schedule{}, fmt.Errorf("spec.schedules[%d]: %w", i, err)
		}
		if every, ok := parsed.(cron.ConstantDelaySchedule); ok {
			parsed = interval{anchor: anchor, length: every.Delay}
		}
		s.lines = append(s.lines, parsed)
	}
	s.text = strings.Join(lines, ",")
	return s, nil
}

// padZone keeps the library from panicking on a zone with nothing after it.
func padZone(line string) string {
	if strings.Contains(line, "TZ=") {
		return line + " "
	}
	return line
}

// interval is an @every line. Counting from a stored moment gives the same ticks after a restart.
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
	for _, line := range s.lines {
		// A line without a zone takes that of the time it is given.
		if tick := line.Next(after.Local()); tick.After(after) && (first.IsZero() || tick.Before(first)) {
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
