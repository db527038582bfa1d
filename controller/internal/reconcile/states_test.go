package reconcile

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/store"
)

func stateOf(mebibytes int) *state {
	object := fmt.Appendf(nil, `{"metadata":{},"status":{"message":%q}}`, strings.Repeat("x", mebibytes<<20))
	return &state{decoded: decoded{document: store.ParseRecord(object).Decode()}, prerequisitesExist: true}
}

func named(name string) cache.ObjectName { return cache.NewObjectName("team", name) }

func TestLargeWorkflowsShareOneCapacity(t *testing.T) {
	now := time.Unix(1e9, 0)
	s := newStates(10<<20, func() time.Time { return now })
	decoded := func() (names []string) {
		for key, kept := range s.byName {
			if kept.document != nil {
				names = append(names, key.Name)
			}
			assert.True(t, kept.prerequisitesExist, "only what can be decoded again is evicted")
		}
		return names
	}
	s.keep(named("small"), stateOf(0))
	s.keep(named("ordinary"), stateOf(3))
	s.keep(named("huge"), stateOf(6))
	s.keep(named("new"), stateOf(4))
	assert.ElementsMatch(t, []string{"small", "ordinary", "new"}, decoded(), "the largest goes first")

	now = now.Add(time.Minute)
	s.keep(named("new"), s.take(named("new")))
	assert.NoError(t, s.makeRoom(named("huge"), 5<<20))
	assert.ElementsMatch(t, []string{"small", "new"}, decoded(), "unless another has been idle for long")
}

func TestNothingMoreIsDecodedWhileUnconfirmedWritesFillTheCapacity(t *testing.T) {
	s := newStates(5<<20, time.Now)
	for _, name := range []string{"a", "b"} {
		unconfirmed := stateOf(3)
		unconfirmed.unconfirmed = &pass.Plan{}
		s.keep(named(name), unconfirmed)
	}
	assert.ErrorIs(t, s.makeRoom(named("c"), 3<<20), errNoRoom)
	s.take(named("a"))
	s.forget(named("a"))
	assert.NoError(t, s.makeRoom(named("c"), 3<<20))
}
