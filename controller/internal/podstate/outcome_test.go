package podstate_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/controller/internal/podstate"
)

const (
	running  = `status: {phase: Running, containerStatuses: [{name: main, state: {running: {}}}]}`
	deleting = `metadata: {deletionTimestamp: "2030-01-01T00:00:40Z", deletionGracePeriodSeconds: 30}` + "\n"
	// removed is the kubelet's own deletion, which moves the timestamp.
	removed   = `metadata: {deletionTimestamp: "2030-01-01T00:00:12Z", deletionGracePeriodSeconds: 0}` + "\n"
	preempted = `conditions: [{type: DisruptionTarget, status: "True", reason: PreemptionByScheduler, lastTransitionTime: "2030-01-01T00:00:10Z"}], `
	withProxy = `spec: {containers: [{name: main}, {name: proxy}]}` + "\n"
	withMesh  = `spec: {initContainers: [{name: mesh, restartPolicy: Always}], containers: [{name: main}]}` + "\n"
)

func mainExited(code, second string) string {
	return `{name: main, state: {terminated: {exitCode: ` + code + `, reason: Error, startedAt: "2030-01-01T00:00:00Z", finishedAt: "2030-01-01T00:00:` + second + `Z"}}}`
}

func ended(phase, more, code, second string) string {
	return `status: {phase: ` + phase + `, ` + more + `containerStatuses: [` + mainExited(code, second) + `]}`
}

func after(t *testing.T, versions ...string) podstate.Pod {
	var pod podstate.Pod
	for _, text := range versions {
		version := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}}}
		require.NoError(t, yaml.UnmarshalStrict([]byte(text), version))
		pod = pod.Next(version)
	}
	return pod
}

func TestTheOutcomeDoesNotDependOnWhichStatusesWereSeen(t *testing.T) {
	for want, histories := range map[string][][]string{
		"Error pod deleted": {
			{removed + running},
			{deleting + ended("Failed", "", "143", "11")},
			{deleting + ended("Failed", "", "1", "11")},
			{deleting + running, removed + ended("Failed", "", "1", "10")},
			{deleting + ended("Succeeded", "", "0", "11")},
			{deleting + running, removed + ended("Succeeded", "", "0", "11")},
		},
		"Error pod deleted: PreemptionByScheduler": {
			{ended("Failed", preempted, "143", "11")},
			{removed + ended("Failed", preempted, "1", "11")},
			{removed + ended("Failed", preempted+"message: too long, ", "137", "11")},
			{removed + `status: {` + preempted + `phase: Running}`},
		},
		"Failed main: Error (exit code 1)": {
			{ended("Failed", "", "1", "05")},
			{deleting + running, removed + ended("Failed", "", "1", "05")},
			{withMesh + ended("Running", `initContainerStatuses: [{name: mesh, state: {running: {}}}], `, "1", "05")},
			{withMesh + ended("Failed", `initContainerStatuses: [{name: mesh, state: {terminated: {exitCode: 137}}}], `, "1", "05")},
		},
		"Succeeded ": {
			{removed + ended("Succeeded", "", "0", "05")},
			{ended("Succeeded", preempted, "0", "20")},
			{withProxy + `status: {phase: Running, containerStatuses: [` + mainExited("0", "05") + `, {name: proxy, state: {running: {}}}]}`},
			{withProxy + `status: {phase: Failed, containerStatuses: [` + mainExited("0", "05") + `, {name: proxy, state: {terminated: {exitCode: 2}}}]}`},
		},
	} {
		for _, history := range histories {
			pod := after(t, history...)
			require.True(t, pod.Ended(), history)
			phase, message := pod.Outcome(nil)
			assert.Equal(t, want, string(phase)+" "+message, history)
		}
	}
}

func TestAPodWithMainAloneEndsWithItsLastStatus(t *testing.T) {
	assert.False(t, after(t, ended("Running", "", "0", "05")).Ended())
}

func TestASetsFailureIsNeverThatOfASkippedContainer(t *testing.T) {
	const (
		set     = `metadata: {annotations: {sluice.dev/containers: "first,second,other"}}` + "\n"
		runs    = `{running: {}}`
		failed  = `{terminated: {exitCode: 3, reason: Error}}`
		skipped = `{terminated: {exitCode: 64, reason: Error, message: 'executor: dependency "first" exited with non-zero code: 3'}}`
		byArgo  = `{terminated: {exitCode: 64, reason: Error, message: 'dependency "first" exited with non-zero code: 3'}}`
		broken  = `{terminated: {exitCode: 64, reason: Error, message: 'executor: no task'}}`
	)
	for states, want := range map[[3]string]string{
		{runs, skipped, runs}:   " ",
		{runs, byArgo, runs}:    " ",
		{failed, runs, runs}:    "Failed first: Error (exit code 3)",
		{failed, skipped, runs}: "Failed first: Error (exit code 3)",
		{runs, skipped, failed}: "Failed other: Error (exit code 3)",
		{runs, runs, broken}:    "Error no task",
	} {
		phase, message := after(t, set+fmt.Sprintf(
			`status: {phase: Running, containerStatuses: [{name: first, state: %s}, {name: second, state: %s}, {name: other, state: %s}]}`,
			states[0], states[1], states[2])).SetFailure()
		assert.Equal(t, want, string(phase)+" "+message, states)
	}
}
