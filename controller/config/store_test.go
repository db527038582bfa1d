package config_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/internal/localcluster/clustertest"
)

func quiet() *logrus.Entry {
	logger, _ := logtest.NewNullLogger()
	return logrus.NewEntry(logger)
}

func holding(keys data) informers.State {
	return informers.State{Presence: informers.Present, ConfigMap: &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "own", Name: "config"}, Data: keys,
	}}
}

var absent = informers.State{Presence: informers.Absent}

func newStore() (*config.Store, *[]config.Outcome) {
	var outcomes []config.Outcome
	return config.NewStore(config.Options{
		Log: quiet(), OnReport: func(report config.Report) { outcomes = append(outcomes, report.Outcome) },
	}), &outcomes
}

func TestLastGoodConfigStays(t *testing.T) {
	store, outcomes := newStore()
	store.Observe(holding(data{"parallelism": "2", "initialDelay": "1s"}))
	good := store.Current()
	assert.Equal(t, []string{"initialDelay", "parallelism"}, good.Changed)

	binary := holding(nil)
	binary.ConfigMap.BinaryData = map[string][]byte{"config": {0xff, 0xfe}}
	for want, state := range map[string]informers.State{
		"paralellism":       holding(data{"initialDelay": "9s", "paralellism": "9"}),
		"binaryData.config": binary,
		"deleted":           absent,
		"no permission":     {Presence: informers.Unreadable, Cause: errors.New("no permission")},
	} {
		store.Observe(state)
		store.Observe(state)
		assert.Same(t, good, store.Current())
		require.ErrorContains(t, store.Problem(), want)
		require.NoError(t, store.Ready())
	}
	assert.ElementsMatch(t, []config.Outcome{config.Applied, config.Refused, config.Refused, config.Deleted}, *outcomes)

	store.Observe(holding(data{"config": "{parallelism: 5, initialDelay: 1s}"}))
	require.NoError(t, store.Problem())
	assert.EqualValues(t, 2, store.Current().Generation)
	assert.Equal(t, []string{"parallelism"}, store.Current().Changed)
	assert.Equal(t, 2, good.Parallelism, "a snapshot never changes")
}

func TestAbsentAtStartGivesDefaults(t *testing.T) {
	store, _ := newStore()
	require.Error(t, store.Ready())
	store.Observe(absent)
	require.NoError(t, store.Ready())
	require.NoError(t, store.Problem())
	assert.Equal(t, config.Default().Sluice, store.Current().Sluice)
	store.Observe(holding(data{"parallelism": "2"}))
	assert.Equal(t, 2, store.Current().Parallelism)
}

func TestInvalidAtStartWaitsToBeMended(t *testing.T) {
	store, outcomes := newStore()
	store.Observe(holding(data{"parallelism": "two"}))
	require.ErrorContains(t, store.Ready(), "own/config is invalid: data.parallelism")
	store.Observe(absent)
	require.Error(t, store.Ready(), "deleting it to create it anew must not start without limits")
	assert.Nil(t, store.Current())

	store.Observe(holding(data{"parallelism": "2", "kubeConfig": "{}"}))
	require.NoError(t, store.Ready())
	assert.Equal(t, []config.Outcome{config.Refused, config.Deleted, config.Applied, config.Warned}, *outcomes)
}

func TestStartUpWaitsForTheHook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := 0
		store := config.NewStore(config.Options{Log: quiet(), OnApply: func(c *config.Config) {
			time.Sleep(time.Second)
			limit = c.Parallelism
		}})
		go store.Observe(holding(data{"parallelism": "2"}))
		synctest.Wait()
		require.Error(t, store.Ready())
		_, err := store.Wait(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 2, limit)
	})
}

func TestReloadShowsOnlyWholeVersions(t *testing.T) {
	c, namespace := clustertest.Shared(t), clustertest.Namespace(t)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	configMaps := c.Kube.CoreV1().ConfigMaps(namespace)
	version := func(n int) *corev1.ConfigMap {
		return &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: config.DefaultName},
			Data:       data{"parallelism": strconv.Itoa(n), "instanceID": fmt.Sprint("v", n)},
		}
	}
	_, err := configMaps.Create(ctx, version(1), metav1.CreateOptions{})
	require.NoError(t, err)

	const last = 30
	applied := make(chan struct{}, last)
	store := config.NewStore(config.Options{Log: quiet(), OnApply: func(*config.Config) { applied <- struct{}{} }})
	running.Go(func() {
		store.Run(ctx, c.Kube.CoreV1(), informers.NewRouter(nil), informers.Key{Namespace: namespace, Name: config.DefaultName})
	})
	seen, err := store.Wait(ctx)
	require.NoError(t, err)
	require.Equal(t, 1, seen.Parallelism)

	running.Go(func() {
		for n := 2; n < last; n++ {
			_, err := configMaps.Update(ctx, version(n), metav1.UpdateOptions{})
			assert.NoError(t, err)
		}
		assert.NoError(t, configMaps.Delete(ctx, config.DefaultName, metav1.DeleteOptions{}))
		_, err := configMaps.Create(context.WithoutCancel(ctx), version(last), metav1.CreateOptions{})
		assert.NoError(t, err)
	})
	for seen.Parallelism < last {
		select {
		case <-applied:
		case <-ctx.Done():
			t.Fatalf("stuck at version %d", seen.Parallelism)
		}
		next := store.Current()
		require.GreaterOrEqual(t, next.Parallelism, seen.Parallelism)
		require.Equal(t, fmt.Sprint("v", next.Parallelism), next.InstanceID)
		seen = next
	}
}

func TestLastGoodRepositoryStays(t *testing.T) {
	store, _ := newStore()
	broken := holding(data{"artifactRepository": "s3: {bucket: b}", "parallelism": "2"})
	store.Observe(broken)
	assert.Equal(t, 2, store.Current().Parallelism, "Argo starts with this config")
	_, err := store.Current().Repository()
	require.ErrorContains(t, err, "data.artifactRepository.s3.endpoint: is required")

	store.Observe(holding(data{"artifactRepository": "gcs: {bucket: good}"}))
	store.Observe(broken)
	repository, err := store.Current().Repository()
	require.NoError(t, err)
	assert.JSONEq(t, `{"gcs": {"bucket": "good"}}`, string(repository))
	assert.Equal(t, []string{"artifactRepository.s3.endpoint"}, warnedFields(store.Current()))
}
