package config

import (
	"testing"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/controller/informers"
)

func TestRefusedEditFallsBackOnTheNewerOfMemoryAndBackup(t *testing.T) {
	version := func(resourceVersion, parallelism string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{ResourceVersion: resourceVersion}, Data: map[string]string{"parallelism": parallelism}}
	}
	logger, _ := logtest.NewNullLogger()
	for saved, want := range map[*corev1.ConfigMap]int{version("9", "1"): 2, version("11", "3"): 3, version("11", "broken"): 2} {
		store := NewStore(Options{Log: logrus.NewEntry(logger)})
		for _, edit := range []*corev1.ConfigMap{version("10", "2"), version("12", "four")} {
			store.observe(informers.State{Presence: informers.Present, ConfigMap: edit}, func() *corev1.ConfigMap { return saved })
		}
		assert.Equal(t, want, store.Current().Parallelism)
		assert.ErrorContains(t, store.Problem(), "data.parallelism")
	}
}
