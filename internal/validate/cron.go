package validate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // A time zone must not depend on what the image or the user's machine has installed.

	"github.com/robfig/cron/v3"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lockspec"
	"sluice.dev/sluice/internal/suggest"
	"sluice.dev/sluice/internal/template"
)

// longestCronName leaves room for the dash and the ten digits of a run's time.
const longestCronName = longestObjectName - 11

// CronWorkflow checks a CronWorkflow and the workflow that it starts. The defaults may be nil.
// The error is as for [Workflow].
func CronWorkflow(cwf *v1alpha1.CronWorkflow, defaults *v1alpha1.Workflow, resolver Resolver) error {
	c := newChecker(resolver, cwf.Namespace)
	c.metadata(&cwf.ObjectMeta, longestCronName)
	at, spec := rootPath("spec"), &cwf.Spec
	c.schedules(at, spec)
	oneOf(c.findings, at.field("concurrencyPolicy"), spec.ConcurrencyPolicy, v1alpha1.ConcurrencyAllow, v1alpha1.ConcurrencyForbid, v1alpha1.ConcurrencyReplace)
	atLeast(c.findings, at.field("startingDeadlineSeconds"), spec.StartingDeadlineSeconds, 0)
	atLeast(c.findings, at.field("successfulJobsHistoryLimit"), spec.SuccessfulJobsHistoryLimit, 0)
	atLeast(c.findings, at.field("failedJobsHistoryLimit"), spec.FailedJobsHistoryLimit, 0)
	c.when(at.field("when"), spec.When)
	for _, tag := range template.Tags(spec.When) {
		if tag.Expression {
			c.expression(at.field("when"), tag.Text)
			reviewCronVariables(c.findings, at.field("when"), tag.Text)
		} else {
			reviewCronVariable(c.findings, at.field("when"), tag.Text)
		}
	}
	if spec.StopStrategy != nil {
		c.expression(at.field("stopStrategy").field("expression"), spec.StopStrategy.Expression)
		reviewCronVariables(c.findings, at.field("stopStrategy").field("expression"), spec.StopStrategy.Expression)
	}

	run := &v1alpha1.Workflow{Spec: spec.WorkflowSpec}
	run.Labels = map[string]string{v1alpha1.LabelCronWorkflow: ""}
	run.Annotations = map[string]string{v1alpha1.AnnotationScheduledTime: ""}
	if meta := spec.WorkflowMetadata; meta != nil {
		c.labels(at.field("workflowMetadata").field("labels"), meta.Labels)
		c.annotations(at.field("workflowMetadata").field("annotations"), meta.Annotations, lockspec.OnWorkflow)
		maps.Copy(run.Labels, meta.Labels)
		maps.Copy(run.Annotations, meta.Annotations)
	}
	c.workflow(at.field("workflowSpec"), run, defaults)
	for i := range c.problems {
		c.problems[i].Unsupplied = false // Nobody is there to supply it.
	}
	return c.result()
}

func (c *checker) schedules(at *path, spec *v1alpha1.CronWorkflowSpec) {
	if len(spec.Schedules) == 0 && spec.Schedule == "" {
		c.add(at.field("schedules"), "must have at least one schedule", "")
	}
	for i, schedule := range spec.Schedules {
		checkSchedule(c.findings, at.item("schedules", i), schedule, spec.Timezone)
	}
	if spec.Schedule != "" {
		checkSchedule(c.findings, at.field("schedule"), spec.Schedule, spec.Timezone)
	}
	if _, err := time.LoadLocation(spec.Timezone); err != nil {
		c.add(at.field("timezone"), fmt.Sprintf("%q is not a time zone", clip(spec.Timezone)), `use a name such as "Europe/Paris"`)
	}
}

func checkSchedule(f *findings, at *path, text, timezone string) {
	refuse := func(cause string) {
		f.add(at, fmt.Sprintf("%q is not a schedule: %s", clip(text), clip(cause)), `write five fields, as in "*/5 * * * *", or one such as "@hourly"`)
	}
	text = strings.TrimSpace(text)
	hasZone := strings.Contains(text, "TZ=")
	if hasZone && !strings.Contains(text, " ") {
		refuse("it has only a time zone") // The parser would panic.
		return
	}
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		refuse(err.Error())
		return
	}
	if hasZone && timezone != "" {
		f.add(at, "has a time zone of its own beside spec.timezone", "remove one of them")
	}
	if _, every, found := strings.Cut(text, "@every "); found {
		// The parser rounds anything shorter up to a second.
		if interval, _ := time.ParseDuration(every); interval <= 0 {
			f.add(at, fmt.Sprintf("%q is not a schedule: the interval must be above zero", clip(text)), "")
		} else if interval < time.Second {
			f.warn(at, fmt.Sprintf("%q fires every second, the shortest interval", clip(text)), "")
		}
	} else if f.reviewing() && schedule.Next(time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		// The search covers five years, and so every date.
		f.warn(at, fmt.Sprintf("%q never fires, since no month has that day", clip(text)), "to pause it, set suspend: true")
	}
}

var cronVariables = []string{
	"cronworkflow.name", "cronworkflow.namespace", "cronworkflow.labels", "cronworkflow.annotations",
	"cronworkflow.lastScheduledTime", "cronworkflow.failed", "cronworkflow.succeeded",
}

func reviewCronVariables(f *findings, at *path, expression string) {
	if !f.reviewing() {
		return
	}
	variables, _ := template.Variables(expression) // A mistake of syntax is reported elsewhere.
	for _, variable := range variables {
		reviewCronVariable(f, at, variable.Name)
	}
}

func reviewCronVariable(f *findings, at *path, name string) {
	related := func(known string) bool {
		return strings.HasPrefix(name+".", known+".") || strings.HasPrefix(known, name+".")
	}
	if f.reviewing() && !slices.ContainsFunc(cronVariables, related) {
		f.warn(at, fmt.Sprintf("%s is not a variable of a CronWorkflow", clip(name)), suggest.DidYouMean(name, cronVariables))
	}
}
