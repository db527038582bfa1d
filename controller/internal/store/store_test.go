package store

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/internal/localcluster/clustertest"
)

type fixture struct {
	*Store

	ctx                  context.Context
	namespace            string
	unfinished, finished chan informers.Change[*Record]
}

func start(t *testing.T) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), clustertest.Deadline)
	f := &fixture{
		ctx: ctx, namespace: clustertest.Namespace(t),
		unfinished: make(chan informers.Change[*Record], 1000), finished: make(chan informers.Change[*Record], 1000),
	}
	f.Store = New(Options{
		Client: clustertest.Shared(t).Argo.RESTClient(), Namespaces: []string{f.namespace}, Selector: "!" + v1alpha1.LabelInstanceID,
		OnUnfinished: func(change informers.Change[*Record]) { f.unfinished <- change },
		OnFinished:   func(change informers.Change[*Record]) { f.finished <- change },
	})
	var running sync.WaitGroup
	t.Cleanup(func() { cancel(); running.Wait() })
	for _, informer := range []*informers.Informer[*Record]{f.Unfinished, f.Finished} {
		running.Go(func() { informer.Run(ctx) })
		require.NoError(t, informer.WaitSettled(ctx))
	}
	return f
}

func (f *fixture) next(t *testing.T, changes chan informers.Change[*Record]) *Record {
	select {
	case change := <-changes:
		return change.Object
	case <-f.ctx.Done():
		require.FailNow(t, "no event came")
		return nil
	}
}

func (f *fixture) create(t *testing.T) *Record {
	_, err := clustertest.Shared(t).Argo.Workflows(f.namespace).
		Create(f.ctx, &v1alpha1.Workflow{ObjectMeta: metav1.ObjectMeta{Name: "wf"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	return f.next(t, f.unfinished)
}

func (f *fixture) suspend(t *testing.T) string {
	edited, err := clustertest.Shared(t).Argo.Workflows(f.namespace).
		Patch(f.ctx, "wf", types.MergePatchType, []byte(`{"spec":{"suspend":true}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	return edited.ResourceVersion
}

func TestOwnWritesAreReadBackAndDoNotEcho(t *testing.T) {
	f := start(t)
	created := f.create(t)
	d := created.Decode()
	for count := range 50 {
		written, err := f.Write(f.ctx, d, withNodes(d, manyNodes(count+1), 1<<20))
		require.NoError(t, err)
		latest := f.Get(created.Key())
		require.Equal(t, written.ResourceVersion, latest.ResourceVersion)
		require.Len(t, latest.Decode().Workflow.Status.Nodes, count+1)
	}
	assert.Equal(t, f.suspend(t), f.next(t, f.unfinished).ResourceVersion, "the next event is the first from somebody else")
	assert.Empty(t, f.ahead)
}

func TestWriteFromAnOlderVersionConflicts(t *testing.T) {
	f := start(t)
	created := f.create(t)
	d, edited := created.Decode(), f.suspend(t)
	_, err := f.Write(f.ctx, d, withNodes(d, manyNodes(1), 1<<20))
	require.True(t, apierrors.IsConflict(err), "got %v", err)

	_, err = f.Read(f.ctx, created.Key())
	require.NoError(t, err)
	assert.Equal(t, edited, f.Get(created.Key()).ResourceVersion)
}

func TestCompletedWorkflowIsNeverActiveAgainAndKeepsNoText(t *testing.T) {
	f := start(t)
	created := f.create(t)
	d := created.Decode()
	next := withNodes(d, nil, 1<<20)
	next.Workflow.Labels = map[string]string{v1alpha1.LabelCompleted: "true"}
	next.Workflow.Status.Phase = v1alpha1.WorkflowSucceeded
	_, err := f.Write(f.ctx, d, next)
	require.NoError(t, err)
	assert.False(t, f.Get(created.Key()).Active())

	finished := f.next(t, f.finished)
	assert.Equal(t, v1alpha1.WorkflowSucceeded, finished.Phase)
	assert.Empty(t, finished.metadata+finished.spec+finished.status)
}
