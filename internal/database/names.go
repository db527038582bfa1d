package database

import (
	"crypto/sha256"
	"fmt"

	"sluice.dev/sluice/internal/lock"
)

// nameColumn is the width of the columns that name a lock and a holder.
const nameColumn = 256

// LockName returns a lock's name in the state table.
func LockName(name lock.Name) string {
	switch {
	case !name.InDatabase():
		return fit("cm/" + LimitName(name))
	case name.IsMutex():
		return fit("mtx/" + LimitName(name))
	default:
		return fit("sem/" + LimitName(name))
	}
}

// LimitName returns a database semaphore's name in the limit table.
func LimitName(name lock.Name) string { return name.Namespace() + "/" + name.Short() }

// SlotKey returns the key of one of the slots, counted from 0, that a workflow or one of its nodes takes of a lock.
// The first has Argo's form, so that either controller can take over from the other.
func SlotKey(namespace, workflow, node string, slot int) string {
	key := namespace + "/" + workflow
	if node != "" {
		key += "/" + node
	}
	if slot > 0 {
		key += fmt.Sprint("#", slot+1)
	}
	return fit(key)
}

func fit(name string) string {
	if len(name) <= nameColumn {
		return name
	}
	return fmt.Sprintf("%.200s~%.16x", name, sha256.Sum256([]byte(name)))
}
