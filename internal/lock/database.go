package lock

import "strings"

const (
	kindDatabase = "Database"
	// kindDatabaseMutex is Sluice's own. Argo gives a semaphore and a mutex in the database the same name, and tells
	// them apart by where a status lists them.
	kindDatabaseMutex = "DatabaseMutex"

	// MaxDatabaseKey is what the database's 256 characters leave for a key beside the longest namespace.
	MaxDatabaseKey = 256 - len("sem//") - 63
	// MaxSharedWeight is the largest weight on a shared lock, where each slot is a row.
	MaxSharedWeight = 1000
)

// DatabaseSemaphoreName names the lock whose limit is in the database.
func DatabaseSemaphoreName(namespace, key string) Name {
	return Name(namespace + "/" + kindDatabase + "/" + key)
}

// DatabaseMutexName names a lock with one slot among all controllers that share the database.
func DatabaseMutexName(namespace, name string) Name {
	return Name(namespace + "/" + kindDatabaseMutex + "/" + name)
}

func (n Name) kind() string {
	_, rest, _ := strings.Cut(string(n), "/")
	kind, _, _ := strings.Cut(rest, "/")
	return kind
}

// InDatabase reports whether the lock is a database semaphore or a database mutex.
func (n Name) InDatabase() bool { return n.kind() == kindDatabase || n.kind() == kindDatabaseMutex }

// InStatus returns the name under which status.synchronization lists the lock.
func (n Name) InStatus() string {
	if n.kind() == kindDatabaseMutex {
		return string(DatabaseSemaphoreName(n.Namespace(), n.Short()))
	}
	return string(n)
}

// MutexInStatus is the inverse of [Name.InStatus], for a name that is listed among the mutexes.
func MutexInStatus(listed string) Name {
	if n := Name(listed); n.kind() == kindDatabase {
		return DatabaseMutexName(n.Namespace(), n.Short())
	}
	return Name(listed)
}
