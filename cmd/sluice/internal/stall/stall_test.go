package stall

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
)

func TestWait(t *testing.T) {
	const (
		waiter = `{metadata: {name: w}, status: {phase: Pending, message: no limit}}`
		step   = `a: {name: w.a, type: Pod, phase: Pending, message: no secret}`
		never  = time.Hour
	)
	withNodes := func(nodes string) string { return `{status: {phase: Running, nodes: {` + nodes + `}}}` }
	for name, c := range map[string]struct {
		workflows, pods string
		after           time.Duration
		want            string
	}{
		"a waiter beside one that ended": {workflows: waiter + `, {status: {phase: Failed}}`, pods: `{status: {phase: Failed}}`, after: 6 * time.Second, want: "w: no limit"},
		"a pod that cannot start": {
			workflows: withNodes(step), pods: `{status: {containerStatuses: [{state: {waiting: {message: no secret}}}]}}`,
			after: 6 * time.Second, want: "w.a: no secret",
		},
		"a step beside a daemon": {
			workflows: withNodes(step + `, d: {type: Pod, phase: Running, daemoned: true}`),
			pods:      `{metadata: {annotations: {workflows.argoproj.io/node-id: d}}, status: {phase: Running}}`,
			after:     6 * time.Second, want: "w.a: no secret",
		},
		"a short timeout":  {workflows: `{metadata: {annotations: {sluice.dev/lock-timeout: 30s}}, status: {message: m}}`, after: 36 * time.Second},
		"a long deadline":  {workflows: `{spec: {activeDeadlineSeconds: 86400}, status: {message: m}}`, after: 6 * time.Second},
		"a running pod":    {workflows: waiter, pods: `{status: {phase: Running}}`, after: never},
		"a starting pod":   {workflows: withNodes(step), pods: `{}`, after: never},
		"one not yet seen": {workflows: waiter + `, {}`, after: never},
		"a suspend step":   {workflows: withNodes(step + `, b: {type: Suspend, phase: Running}`), after: never},
		"a suspended one":  {workflows: `{spec: {suspend: true}, status: {message: m}}`, after: never},
		"a backoff":        {workflows: withNodes(`r: {type: Retry, phase: Running, message: m, children: [a]}, a: {phase: Failed}`), after: never},
	} {
		t.Run(name, func(t *testing.T) {
			var workflows []*v1alpha1.Workflow
			var pods []corev1.Pod
			require.NoError(t, yaml.Unmarshal([]byte("["+c.workflows+"]"), &workflows))
			require.NoError(t, yaml.Unmarshal([]byte("["+c.pods+"]"), &pods))
			for _, workflow := range workflows {
				workflow.ResourceVersion = "1"
			}
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), never)
				defer cancel()
				start := time.Now()
				err := Wait(ctx, func(context.Context) ([]*v1alpha1.Workflow, []corev1.Pod, error) { return workflows, pods, nil })
				assert.Equal(t, c.after, time.Since(start))
				assert.ErrorContains(t, err, c.want)
			})
		})
	}
}
