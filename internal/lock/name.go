package lock

import "strings"

const (
	kindConfigMap = "ConfigMap"
	kindMutex     = "Mutex"
)

// Name identifies a lock, in Argo's format: "<namespace>/ConfigMap/<name>/<key>", "<namespace>/Mutex/<name>" or
// "<namespace>/Database/<key>". A mutex in the database is "<namespace>/DatabaseMutex/<name>".
type Name string

// ConfigMap identifies the object that holds a semaphore's limit.
type ConfigMap struct {
	Namespace string
	Name      string
}

// String returns "<namespace>/<name>".
func (c ConfigMap) String() string { return c.Namespace + "/" + c.Name }

// SemaphoreName names the lock whose limit is that key of that ConfigMap.
func SemaphoreName(namespace, configMap, key string) Name {
	return Name(namespace + "/" + kindConfigMap + "/" + configMap + "/" + key)
}

// MutexName names a lock with one slot.
func MutexName(namespace, name string) Name {
	return Name(namespace + "/" + kindMutex + "/" + name)
}

// Namespace returns the namespace that the lock lives in.
func (n Name) Namespace() string {
	namespace, _, _ := strings.Cut(string(n), "/")
	return namespace
}

// Source returns where a semaphore's limit is kept. It reports false for any other lock.
func (n Name) Source() (configMap ConfigMap, key string, ok bool) {
	namespace, rest, _ := strings.Cut(string(n), "/")
	rest, ok = strings.CutPrefix(rest, kindConfigMap+"/")
	if !ok {
		return ConfigMap{}, "", false
	}
	name, key, _ := strings.Cut(rest, "/")
	return ConfigMap{Namespace: namespace, Name: name}, key, true
}

// IsMutex reports whether the lock has one slot, and no limit to read.
func (n Name) IsMutex() bool {
	return n.kind() != kindConfigMap && n.kind() != kindDatabase
}

// Semaphore returns a semaphore's key, and what it is a key of: "<namespace>/<ConfigMap>", or a namespace alone for the
// database. It reports false for a mutex.
func (n Name) Semaphore() (source, key string, ok bool) {
	if configMap, key, ok := n.Source(); ok {
		return configMap.String(), key, true
	}
	return n.Namespace(), n.Short(), n.kind() == kindDatabase
}

// Short returns a mutex's name, a semaphore's "<ConfigMap>/<key>", or its key in the database.
func (n Name) Short() string {
	_, rest, _ := strings.Cut(string(n), "/")
	_, short, _ := strings.Cut(rest, "/")
	return short
}
