package semaphore

import data "sluice.dev/sluice/internal/lock"

// The plain data that the ledger takes and gives.
type (
	// Name identifies a lock: "<namespace>/ConfigMap/<name>/<key>" or "<namespace>/Mutex/<name>".
	Name = data.Name
	// ConfigMap identifies the object that holds a semaphore's limit.
	ConfigMap = data.ConfigMap
	// Claim asks for slots of one lock.
	Claim = data.Claim
	// Request asks for all of its claims or none, for a workflow or for one of its nodes.
	Request = data.Request
	// Workflow is who asks, with all that decides its position in a queue.
	Workflow = data.Workflow
	// Demand is all that a workflow holds or waits for at one moment. What it leaves out is given up.
	Demand = data.Demand
	// Standing is the state of one request.
	Standing = data.Standing
	// Standings is the state of all requests of one workflow.
	Standings = data.Standings
	// Reason says why a request is not granted.
	Reason = data.Reason
	// FairShare says who shares a semaphore evenly. The zero value is one queue for all.
	FairShare = data.FairShare
	// Rate bounds how many slots are granted within a stretch of time. The zero value is no bound.
	Rate = data.Rate
	// RecentGrants is what counts against the rate of one lock.
	RecentGrants = data.RecentGrants
	// Grant is slots that were granted at one time.
	Grant = data.Grant
)

// The values of [Reason].
const (
	ReasonNone             = data.ReasonNone
	ReasonLimitPending     = data.ReasonLimitPending
	ReasonBusy             = data.ReasonBusy
	ReasonParallelism      = data.ReasonParallelism
	ReasonLimitMissing     = data.ReasonLimitMissing
	ReasonLimitUnreadable  = data.ReasonLimitUnreadable
	ReasonWeightAboveLimit = data.ReasonWeightAboveLimit
	ReasonRateLimited      = data.ReasonRateLimited
	ReasonReplaced         = data.ReasonReplaced
)

const (
	// AnnotationDefaultLimit, on a ConfigMap, is the limit of every key that it does not list.
	AnnotationDefaultLimit = data.AnnotationDefaultLimit
	// AnnotationFairShare, on a ConfigMap, shares each of its semaphores evenly: "namespace" or "label:<key>".
	AnnotationFairShare = data.AnnotationFairShare
	// AnnotationRate, on a ConfigMap, gives its keys a rate: "api=100/1m,search=10/s", or "100/1m" for each.
	AnnotationRate = data.AnnotationRate
	// AnnotationShared, on a ConfigMap, makes its limits count across all controllers that share a database: "true".
	AnnotationShared = data.AnnotationShared
	// MaxLimit is the largest limit, and the largest weight.
	MaxLimit = data.MaxLimit
	// MessagePostponed is what work that waits for parallelism is told.
	MessagePostponed = data.MessagePostponed
)

// SemaphoreName names the lock whose limit is that key of that ConfigMap.
func SemaphoreName(namespace, configMap, key string) Name {
	return data.SemaphoreName(namespace, configMap, key)
}

// MutexName names a lock with one slot.
func MutexName(namespace, name string) Name { return data.MutexName(namespace, name) }

// SameClaims reports whether two lists ask for the same, in any order.
func SameClaims(a, b []Claim) bool { return data.SameClaims(a, b) }

// ParseLimit reads a decimal number of slots. Space around it and a byte order mark are ignored.
func ParseLimit(text string) (int, error) { return data.ParseLimit(text) }

// ParseFairShare reads "namespace" or "label:<key>".
func ParseFairShare(text string) (FairShare, error) { return data.ParseFairShare(text) }
