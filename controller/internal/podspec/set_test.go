package podspec

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestSidecarsRunAsTheyAreWritten(t *testing.T) {
	pod := build(t, request(t, "volumes: [{name: v, emptyDir: {}}, {name: own, emptyDir: {}}]", `
script: {command: [sh], source: date, volumeMounts: [{name: v, mountPath: /v}]}
outputs: {parameters: [{name: out, valueFrom: {path: /out}}]}
daemon: true
sidecars:
  - {name: mirror, command: [serve], mirrorVolumeMounts: true}
  - {name: apart, volumeMounts: [{name: own, mountPath: /o}]}`, "{containers: [{name: added, image: x}]}"),
		Settings{MainContainer: &corev1.Container{WorkingDir: "/main-only"}})
	assert.ElementsMatch(t, []string{"init", "main", "mirror", "apart", "added"}, names(pod))
	mirror := named(t, pod, "mirror")
	assert.Equal(t, []string{"serve", "", "mirror"}, append(mirror.Command, mirror.WorkingDir, variable(mirror, "ARGO_CONTAINER_NAME")))
	assertYAML(t, "[{name: v, mountPath: /v}, {name: sluice-script, mountPath: /argo/staging}]", mirror.VolumeMounts)
	assert.Equal(t, []string{"apart"}, mountedBy(pod, "own"))
	assert.Equal(t, new(true), pod.Spec.ShareProcessNamespace, "a sidecar as PID 1 would keep the slot")
}

func TestASetIsWrappedOnlyIfItHasToBe(t *testing.T) {
	pod := build(t, request(t, "volumes: [{name: v, emptyDir: {}}]",
		"containerSet: {volumeMounts: [{name: v, mountPath: /v}], containers: [{name: a}, {name: b}]}",
		"{containers: [{name: main, tty: true}]}"), Settings{MainContainer: &corev1.Container{WorkingDir: "/w"}})
	assert.Equal(t, []string{"a", "b"}, names(pod))
	assert.Equal(t, []string{"a", "b"}, mountedBy(pod, "v"))
	assert.Equal(t, []string{"b", "/w"}, []string{pod.Annotations[annotationDefaultContainer], named(t, pod, "a").WorkingDir})

	pod = build(t, request(t, "automountServiceAccountToken: false", `
containerSet:
  retryStrategy: {retries: 3, duration: 1s}
  containers: [{name: a, command: [x], dependencies: [b]}, {name: b, command: [z]}]
sidecars: [{name: proxy}]`), Settings{})
	assertYAML(t, "{attempts: 3, retryDelay: 1000000000, containers: [{name: a, dependencies: [b]}, {name: b}]}", taskOf(t, pod).Set)
	assert.Equal(t, []string{"a", "b"}, taskOf(t, pod).Wrapped)
	assert.Equal(t, []string{executorPath, "run", "--dir", executorDir, "--container", "a", "--termination-log", "/dev/termination-log", "--", "x"},
		named(t, pod, "a").Command)
	assert.NotContains(t, pod.Annotations, AnnotationReports)
}

func TestAPodThatMultipliesIsRefusedUnbuilt(t *testing.T) {
	list := func(format string, count int) string {
		var items []string
		for i := range count {
			items = append(items, fmt.Sprintf(format, i))
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	mounts := "volumeMounts: " + list("{name: v, mountPath: /%d}", 101)
	for want, template := range map[string]string{
		"has 501 containers; the limit is 500":      plain + "sidecars: " + list("{name: c%d}", 500),
		"10100 mounts together; the limit is 10000": "containerSet: {" + mounts + ", containers: " + list("{name: c%d}", 100) + "}",
		"10201 mounts together":                     "container: {" + mounts + "}\ninitContainers: " + list("{name: c%d, mirrorVolumeMounts: true}", 100),
	} {
		_, err := Build(request(t, "", template), Settings{})
		assert.ErrorContains(t, err, want)
	}
}

func TestOneContainerReportsForASet(t *testing.T) {
	const set = "containerSet: {volumeMounts: [{name: v, mountPath: /v}], containers: [{name: a, dependencies: [main]}, {name: main, workingDir: /v}]}\n"
	output := func(path string) string { return "outputs: {parameters: [{name: p, valueFrom: {path: " + path + "}}]}" }
	for template, want := range map[string]struct {
		reporter string
		last     bool
	}{
		set + output("/tmp/p"): {"main", false},
		set + output("/v/p"):   {"main", true},
		set + output("p"):      {"main", true},
		withLogs + "containerSet: {containers: [{name: a, dependencies: [b]}, {name: b}]}": {"a", true},
	} {
		pod := build(t, request(t, "volumes: [{name: v, emptyDir: {}}]", template), Settings{})
		reporters := slices.DeleteFunc(names(pod), func(name string) bool { return !slices.Contains(named(t, pod, name).Command, podTokenDir) })
		assert.Equal(t, []string{want.reporter}, reporters, template)
		assert.Equal(t, want.last, taskOf(t, pod).Set.ReportsLast, template)
	}
}
