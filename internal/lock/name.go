package lock

import "strings"

const (
	kindConfigMap = "ConfigMap"
	kindMutex     = "Mutex"
)

// Name identifies a lock, in Argo's format: "<namespace>/ConfigMap/<name>/<key>" or "<namespace>/Mutex/<name>".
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

// IsMutex reports whether the lock has one slot and no ConfigMap.
func (n Name) IsMutex() bool {
	_, _, semaphore := n.Source()
	return !semaphore
}

// Short returns a mutex's name, or a semaphore's "<ConfigMap>/<key>".
func (n Name) Short() string {
	_, rest, _ := strings.Cut(string(n), "/")
	_, short, _ := strings.Cut(rest, "/")
	return short
}
