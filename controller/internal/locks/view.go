package locks

import (
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/lock"
)

// View returns the ledger as one workflow's engine sees it.
func (k *Keeper) View(uid types.UID) View { return View{k, string(uid)} }

// View reads the live ledger. [Keeper.Standings] replaces it.
type View struct {
	keeper *Keeper
	uid    string
}

func (v View) Admitted() bool {
	v.keeper.mu.Lock()
	defer v.keeper.mu.Unlock()
	return v.keeper.ledger.Admitted(v.uid)
}

func (v View) Standing(node string) lock.Standing {
	v.keeper.mu.Lock()
	defer v.keeper.mu.Unlock()
	return v.keeper.ledger.Standing(v.uid, node)
}
