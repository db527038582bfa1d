package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// read takes a command line, whose leading NAME=value words are its environment.
func read(t *testing.T, line string) (*settings, error) {
	t.Helper()
	var args []string
	for word := range strings.FieldsSeq(line) {
		if variable, value, _ := strings.Cut(word, "="); !strings.HasPrefix(word, "-") {
			t.Setenv(variable, value)
		} else {
			args = append(args, word)
		}
	}
	s := newSettings()
	require.NoError(t, s.flags.Parse(args))
	return s, s.complete("own")
}

func TestDefaults(t *testing.T) {
	s, err := read(t, "")
	require.NoError(t, err)
	assert.Zero(t, s.controller.QPS)
	assert.Empty(t, s.controller.ManagedNamespaces)
	assert.False(t, s.controller.NoPodFinalizer)
	assert.False(t, s.profiling)
	assert.False(t, s.noElection)
	assert.NotEmpty(t, s.identity)
	assert.Empty(t, s.warnings)
}

func TestFlagsWinOverTheEnvironment(t *testing.T) {
	s, err := read(t, "ARGO_QPS=50 ARGO_WORKFLOW_WORKERS=2 ARGO_NAMESPACED=true ARGO_HEALTH_ADDRESS=127.0.0.1:1 "+
		"HEALTHZ_AGE=1m POD_NAMES=v1 TRANSIENT_ERROR_PATTERN=^flaky --workflow-workers=3")
	require.NoError(t, err)
	c := s.controller
	assert.Equal(t, []any{float32(50), 30, 3, time.Minute, "v1"}, []any{c.QPS, c.Burst, c.WorkflowWorkers, c.StallAge, c.PodNames})
	assert.Equal(t, []string{"own"}, c.ManagedNamespaces)
	assert.Equal(t, "127.0.0.1:1", s.healthAddress)
	assert.True(t, c.TransientErrors.MatchString("flaky network"))
}

func TestSeveralManagedNamespaces(t *testing.T) {
	s, err := read(t, "--namespaced --managed-namespace=a,b,,a,")
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b"}, s.controller.ManagedNamespaces)
}

func TestBadSettingIsRefusedByName(t *testing.T) {
	for _, line := range []string{
		"ARGO_QPS=fast", "ARGO_NAMESPACED=perhaps", "--loglevel=loud", "--log-format=xml", "--workflow-workers=0",
		"--burst=0 --qps=5", "--qps=NaN", "--managed-namespace=Team_A --namespaced", "--configmap=a/b",
		"--executor-image-pull-policy=always", "POD_NAMES=v3", "HEALTHZ_AGE=5", "MAX_WORKFLOW_SIZE=1Mi",
		"TRANSIENT_ERROR_PATTERN=(", "ARGO_PPROF=yes", "LEADER_ELECTION_RENEW_DEADLINE=20s", "TLS_MIN_VERSION=1.3",
		"ARGO_AGENT_TASK_WORKERS=0", "ARGO_AGENT_CPU_LIMIT=half",
	} {
		t.Run(line, func(t *testing.T) {
			setting, _, _ := strings.Cut(line, "=")
			_, err := read(t, line)
			assert.ErrorContains(t, err, setting)
		})
	}
}

func TestIdleSettingIsWarnedByName(t *testing.T) {
	for _, line := range []string{
		"DEFAULT_REQUEUE_TIME=1s", "WATCH_CONTROLLER_SEMAPHORE_CONFIGMAPS=false", "WORKFLOW_COMPRESSION_ALGORITHM=zstd",
		"LEADER_ELECTION_DISABLE=True", "ARGO_AGENT_PATCH_RATE=1s", "--burst=5",
		"--managed-namespace=a", "--gloglevel=9", "--pod-workers=32", "INFORMER_WRITE_BACK=true",
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc",
	} {
		t.Run(line, func(t *testing.T) {
			setting, _, _ := strings.Cut(line, "=")
			s, err := read(t, line)
			require.NoError(t, err)
			require.Len(t, s.warnings, 1)
			assert.Contains(t, s.warnings[0], setting)
		})
	}
}
