// Package overlap finds the locks that this controller and another instance each count alone, and so together exceed.
package overlap

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockstatus"
)

// Overlap is one such lock.
type Overlap struct {
	Lock lock.Name
	// Instances are the IDs of the others that hold it. That of the instance without one is empty.
	Instances []string
}

// Find returns those of some locks that the running workflows of other instances hold in the namespaces.
func Find(ctx context.Context, client rest.Interface, namespaces []string, instanceID string, locks sets.Set[lock.Name]) ([]Overlap, error) {
	others := v1alpha1.LabelInstanceID
	if instanceID != "" {
		others += "!=" + instanceID
	}
	// The API server's cache is recent enough for a warning.
	options := metav1.ListOptions{ResourceVersion: "0", LabelSelector: v1alpha1.LabelPhase + "=" + string(v1alpha1.WorkflowRunning) + "," + others}
	holders := map[lock.Name]sets.Set[string]{}
	note := func(object runtime.Object) error {
		wf := object.(*store.Record).DecodeText().Workflow
		for _, request := range lockstatus.Read(wf).Held {
			for _, claim := range request.Claims {
				if locks.Has(claim.Lock) {
					holders[claim.Lock] = sets.New(wf.Labels[v1alpha1.LabelInstanceID]).Union(holders[claim.Lock])
				}
			}
		}
		return nil
	}
	for _, namespace := range namespaces {
		list, err := store.RecordAPI(client, v1alpha1.ResourceWorkflows).List(ctx, namespace, options)
		if err == nil {
			err = meta.EachListItem(list, note)
		}
		if err != nil {
			return nil, err
		}
	}
	var found []Overlap
	for _, name := range slices.Sorted(maps.Keys(holders)) {
		found = append(found, Overlap{Lock: name, Instances: sets.List(holders[name])})
	}
	return found, nil
}
