package locks

import (
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/controller/internal/engine"
)

// View returns the ledger as one workflow's engine sees it.
func (k *Keeper) View(uid types.UID) engine.Locks { return view{k, string(uid)} }

type view struct {
	keeper *Keeper
	uid    string
}

func (v view) Admitted() bool {
	v.keeper.mu.Lock()
	defer v.keeper.mu.Unlock()
	return v.keeper.ledger.Admitted(v.uid)
}

func (v view) Standing(node string) engine.Standing {
	v.keeper.mu.Lock()
	defer v.keeper.mu.Unlock()
	return engine.Standing(v.keeper.ledger.Standing(v.uid, node))
}
