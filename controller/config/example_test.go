package config_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
)

// A store keeps the last good config through a bad edit. In a cluster, Store.Run makes these calls.
func ExampleStore() {
	store := config.NewStore(config.Options{
		Log:      quiet(),
		OnReport: func(report config.Report) { fmt.Println(report.Message) },
	})
	for _, data := range []map[string]string{{"parallelism": "5"}, {"paralellism": "10"}} {
		store.Observe(informers.State{Presence: informers.Present, ConfigMap: &corev1.ConfigMap{Data: data}})
	}
	fmt.Println(store.Current().Parallelism)
	// Output:
	// Config generation 1 applied; changed: parallelism
	// Config refused; generation 1 stays in force: data.paralellism: unknown field (did you mean "parallelism"?)
	// 5
}
