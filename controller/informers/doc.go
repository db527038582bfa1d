// Package informers holds every watch of the controller, and the router that ConfigMap events pass through.
//
// An [Informer] caches any one resource. [ConfigMaps] runs the labelled ConfigMap informers and follows single
// ConfigMaps by name; it and [WatchConfig] feed one [Router]. A [Monitor] logs and counts the trouble of them all.
//
// An informer is client-go's reflector and indexed store, without the shared informer's queues between them and the
// callbacks. A callback therefore sees the cache exactly as its change left it.
//
// Cached objects are shared. Nobody may modify them.
package informers
