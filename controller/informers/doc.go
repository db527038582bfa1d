// Package informers holds every watch of the controller, and the router that ConfigMap events pass through.
//
// An [Informer] caches any one resource. [ConfigMaps] runs the labelled ConfigMap informers and follows single
// ConfigMaps by name; it and [WatchConfig] feed one [Router]. A [Monitor] logs and counts the trouble of them all.
//
// Cached objects are shared. Nobody may modify them.
package informers
