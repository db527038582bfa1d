package cron

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/store"
)

// story follows one CronWorkflow through time as a pass would, without the requests.
type story struct {
	*v1alpha1.CronWorkflow

	t      *testing.T
	cursor cursor
}

func newStory(t *testing.T, created string, schedules ...string) *story {
	s := &story{t: t, CronWorkflow: &v1alpha1.CronWorkflow{Spec: v1alpha1.CronWorkflowSpec{Schedules: schedules, Timezone: "UTC"}}}
	s.Name, s.CreationTimestamp = "c", metav1.NewTime(s.moment(created))
	s.at(created)
	return s
}

// moment reads a whole date, or a time on one ordinary day.
func (s *story) moment(text string) time.Time {
	if len(text) == len(time.TimeOnly) {
		text = "2026-06-01 " + text
	}
	moment, err := time.Parse(time.DateTime, text)
	require.NoError(s.t, err)
	return moment
}

func (s *story) schedule() schedule {
	parsed, err := parseSchedule(s.CronWorkflow)
	require.NoError(s.t, err)
	return parsed
}

func (s *story) step(now time.Time) decision {
	d := decide(s.CronWorkflow, s.schedule(), s.cursor, now)
	require.NoError(s.t, d.err)
	if s.cursor = d.cursor; d.verdict == start {
		claim(s.CronWorkflow, s.schedule(), d.tick)
	}
	return d
}

// at returns what happens in a pass at a moment: the tick that starts, a verdict's name, or nothing.
func (s *story) at(text string) string {
	d := s.step(s.moment(text))
	return map[verdict]string{start: d.tick.UTC().Format(time.TimeOnly), forbidden: "forbidden", missed: "missed"}[d.verdict]
}

func (s *story) restart() { s.cursor = cursor{} }

func (s *story) expect(now, want string) {
	s.t.Helper()
	assert.Equal(s.t, want, s.at(now), "at %s", now)
}

func TestEachTickStartsOnce(t *testing.T) {
	s := newStory(t, "10:00:10", "*/2 * * * *", "*/3 * * * *")
	s.Spec.StartingDeadlineSeconds = new(int64(3600))
	s.expect("10:01:59", "")
	s.expect("10:02:00", "10:02:00")
	s.expect("10:02:00", "")
	s.Status.Active = nil // The run is deleted.
	s.restart()
	s.expect("10:02:01", "")
	s.expect("10:06:00", "10:06:00") // Both lines meet here, and the ticks between are passed over.
	s.expect("10:06:01", "")
	s.expect("10:04:00", "") // The clock is set back.
	s.expect("10:06:02", "")
}

func TestMissedTicks(t *testing.T) {
	for name, c := range map[string]struct {
		deadline  *int64
		edit      bool
		now, want string
	}{
		"during a change of leader":    {nil, false, "12:00:20", "12:00:00"},
		"without a deadline":           {nil, false, "12:00:31", "missed"},
		"with a deadline of zero":      {new(int64(0)), false, "12:00:05", "missed"},
		"only the latest":              {new(int64(86400)), false, "15:30:00", "15:00:00"},
		"past the deadline":            {new(int64(600)), false, "15:30:00", "missed"},
		"after years, with no end set": {new(int64(1 << 62)), false, "2031-01-01 07:30:00", "07:00:00"},
		"after an edit":                {new(int64(86400)), true, "15:30:10", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, "10:30:00", "@hourly")
			s.Spec.StartingDeadlineSeconds = c.deadline
			s.expect("11:00:01", "11:00:00")
			if s.restart(); c.edit {
				s.Spec.Schedules = []string{"30 * * * *"}
			}
			s.expect(c.now, c.want)
			s.expect(c.now, "")
		})
	}
}

func TestAnEditedScheduleStartsFromTheEdit(t *testing.T) {
	s := newStory(t, "10:30:00", "@hourly")
	s.Spec.StartingDeadlineSeconds = new(int64(3600))
	s.expect("11:00:00", "11:00:00")
	s.Spec.Schedules = []string{"*/10 * * * *"}
	s.expect("11:10:05", "")
	s.expect("11:20:00", "11:20:00")
	assert.Equal(t, "CRON_TZ=UTC */10 * * * *", s.Annotations[v1alpha1.AnnotationLastUsedSchedule])
}

func TestASkippedTickRunsLateOnlyWithinTheDeadline(t *testing.T) {
	for deadline, want := range map[int64]string{0: "", 600: "12:00:00"} {
		forbid, suspend := newStory(t, "10:30:00", "@hourly"), newStory(t, "10:30:00", "@hourly")
		forbid.Spec.ConcurrencyPolicy = v1alpha1.ConcurrencyForbid
		for _, s := range []*story{forbid, suspend} {
			s.Spec.StartingDeadlineSeconds = &deadline
			s.expect("11:00:00", "11:00:00")
		}
		suspend.Spec.Suspend = true
		suspend.expect("12:00:00", "")
		forbid.expect("12:00:00", "forbidden")
		forbid.expect("12:00:01", "")
		suspend.Spec.Suspend, forbid.Status.Active = false, nil
		suspend.expect("12:00:05", want)
		forbid.expect("12:00:05", want)
	}
}

func TestWhenIsAskedOncePerTick(t *testing.T) {
	s := newStory(t, "10:30:00", "@hourly")
	s.Spec.StartingDeadlineSeconds = new(int64(600))
	s.Spec.When = "{{= cronworkflow.lastScheduledTime == nil || cronworkflow.labels.go == 'yes' }}"
	s.Labels = map[string]string{"go": "no"}
	s.expect("11:00:00", "11:00:00")
	s.expect("12:00:00", "")
	s.Labels["go"] = "yes"
	s.expect("12:00:01", "")
	s.expect("13:00:00", "13:00:00")
}

func TestIntervalsKeepTheirRhythmAcrossARestart(t *testing.T) {
	s := newStory(t, "10:00:07", "@every 90s")
	s.expect("10:01:37", "10:01:37")
	s.restart()
	s.expect("10:02:30", "")
	s.expect("10:03:07", "10:03:07")
}

func TestDaylightSaving(t *testing.T) {
	for name, c := range map[string]struct {
		zone, line, from string
		want             []string
	}{
		"the hour is kept":          {"Europe/Berlin", "0 9 * * *", "2026-03-28 00:00:00", []string{"28 08:00", "29 07:00", "30 07:00"}},
		"a skipped time is skipped": {"Europe/Berlin", "30 2 * * *", "2026-03-28 00:00:00", []string{"28 01:30", "30 00:30"}},
		"a repeated time repeats": {
			"America/New_York", "30 1 * * *", "2026-10-31 00:00:00", []string{"31 05:30", "01 05:30", "01 06:30", "02 06:30"},
		},
		"midnight is skipped": {"America/Santiago", "0 12 * * *", "2026-09-05 00:00:00", []string{"05 16:00", "06 15:00", "07 15:00"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, c.from, c.line)
			s.Spec.Timezone = c.zone
			var got []string
			for minutes := 0; minutes < 3*24*60; minutes += 30 {
				if d := s.step(s.moment(c.from).Add(time.Duration(minutes) * time.Minute)); d.verdict == start {
					got = append(got, d.tick.UTC().Format("02 15:04"))
				}
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestBadSchedulesAreErrors(t *testing.T) {
	for _, line := range []string{"", "TZ=UTC", "* * *", "61 * * * *", "CRON_TZ=Nowhere * * * * *", "@every -5s", "@every 0s", "@every 10ms"} {
		_, err := parseSchedule(&v1alpha1.CronWorkflow{Spec: v1alpha1.CronWorkflowSpec{Schedules: []string{line}}})
		assert.ErrorContains(t, err, "spec.schedules[0]", line)
	}
	assert.Empty(t, newStory(t, "10:00:00", "0 0 30 2 *").at("2030-01-01 00:00:00"))
}

func run(name string, phase v1alpha1.WorkflowPhase, finished int64) *store.Record {
	return &store.Record{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)},
		Phase:      phase, Completed: phase.Completed(), FinishedAt: time.Unix(finished, 0),
	}
}

func TestSettleCountsEachRunOnce(t *testing.T) {
	c := &v1alpha1.CronWorkflow{Spec: v1alpha1.CronWorkflowSpec{StopStrategy: &v1alpha1.StopStrategy{Expression: "cronworkflow.succeeded == 1"}}}
	c.Status.Active = []corev1.ObjectReference{
		{Name: "good", UID: "good"}, {Name: "quick"}, {Name: "bad", UID: "bad"}, {Name: "deleted", UID: "deleted"},
		{Name: "created"}, {Name: "owed"}, {Name: "lost"},
	}
	workflows := map[string]*store.Record{}
	for name, phase := range map[string]v1alpha1.WorkflowPhase{
		"good": "Succeeded", "quick": "Succeeded", "bad": "Error", "created": "", "manual": "Running", "old": "Failed",
	} {
		workflows[name] = run(name, phase, 1)
	}
	assert.Equal(t, []string{"lost"}, settle(c, workflows, "owed"))
	assert.Empty(t, settle(c, workflows, "owed"))
	assert.Equal(t, v1alpha1.CronWorkflowStatus{
		Succeeded: 2, Failed: 1, Phase: v1alpha1.CronStopped,
		Active: []corev1.ObjectReference{{Name: "created", UID: "created"}, {Name: "owed"}, reference("Workflow", workflows["manual"])},
	}, c.Status)
}

func TestHistorySparesUncountedRuns(t *testing.T) {
	c := &v1alpha1.CronWorkflow{Spec: v1alpha1.CronWorkflowSpec{SuccessfulJobsHistoryLimit: new(int32(0))}}
	c.Status.Active = []corev1.ObjectReference{{Name: "uncounted"}}
	counted, olderFailure := run("counted", "Succeeded", 1), run("z", "Failed", 1)
	assert.Equal(t, []*store.Record{counted, olderFailure}, beyondHistory(c, []*store.Record{
		run("uncounted", "Succeeded", 1), counted, run("a", "Error", 2), olderFailure, run("running", "Running", 0),
	}))
}
