package validate

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"
	_ "time/tzdata" // A time zone must not depend on what the image or the user's machine has installed.

	"github.com/robfig/cron/v3"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/lockspec"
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
	oneOf(c, at.field("concurrencyPolicy"), spec.ConcurrencyPolicy, v1alpha1.ConcurrencyAllow, v1alpha1.ConcurrencyForbid, v1alpha1.ConcurrencyReplace)
	atLeast(c, at.field("startingDeadlineSeconds"), spec.StartingDeadlineSeconds, 0)
	atLeast(c, at.field("successfulJobsHistoryLimit"), spec.SuccessfulJobsHistoryLimit, 0)
	atLeast(c, at.field("failedJobsHistoryLimit"), spec.FailedJobsHistoryLimit, 0)
	c.when(at.field("when"), spec.When)
	for _, tag := range template.Tags(spec.When) {
		if tag.Expression {
			c.expression(at.field("when"), tag.Text)
		}
	}
	if spec.StopStrategy != nil {
		c.expression(at.field("stopStrategy").field("expression"), spec.StopStrategy.Expression)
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
		c.schedule(at.item("schedules", i), schedule)
	}
	if spec.Schedule != "" {
		c.schedule(at.field("schedule"), spec.Schedule)
	}
	if _, err := time.LoadLocation(spec.Timezone); err != nil {
		c.add(at.field("timezone"), fmt.Sprintf("%q is not a time zone", clip(spec.Timezone)), `use a name such as "Europe/Paris"`)
	}
}

func (c *checker) schedule(at *path, text string) {
	text = strings.TrimSpace(text)
	var err error
	if strings.Contains(text, "TZ=") && !strings.Contains(text, " ") {
		err = errors.New("it has only a time zone") // The parser would panic.
	} else {
		_, err = cron.ParseStandard(text)
	}
	if err != nil {
		c.add(at, fmt.Sprintf("%q is not a schedule: %s", clip(text), clip(err.Error())), `write five fields, as in "*/5 * * * *", or one such as "@hourly"`)
	}
}
