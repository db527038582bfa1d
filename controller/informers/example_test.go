package informers_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/internal/localcluster"
)

// Follow one ConfigMap, labelled or not, from before it exists.
func ExampleConfigMaps_Follow() {
	ctx, cancel := context.WithCancel(context.Background())
	cluster, err := localcluster.Start(ctx, localcluster.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Stop()
	defer cancel()
	client := cluster.Kube.CoreV1() // Any clientset will do.

	router := informers.NewRouter(nil)
	defer router.Close()
	events := make(chan informers.Event, 2)
	router.Subscribe("example", func(event informers.Event) { events <- event }, informers.KindFollowed)

	configMaps := informers.NewConfigMaps(informers.ConfigMapOptions{Client: client, Router: router})
	go configMaps.Run(ctx)
	release := configMaps.Follow(informers.Key{Namespace: "default", Name: "limits"})
	defer release()
	fmt.Println((<-events).Presence)

	limits := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "limits"}, Data: map[string]string{"gpu": "5"}}
	if _, err := client.ConfigMaps("default").Create(ctx, limits, metav1.CreateOptions{}); err != nil {
		log.Fatal(err)
	}
	event := <-events
	fmt.Println(event.Presence, event.ConfigMap.Data["gpu"])
	// Output:
	// Absent
	// Present 5
}
