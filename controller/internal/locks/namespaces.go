package locks

import (
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/lock"
)

// labelsOf is the place of a namespace's label in the history of limits. No ConfigMap has an empty name.
func labelsOf(namespace string) lock.ConfigMap { return lock.ConfigMap{Namespace: namespace} }

// These stand for the last good value of a label that has never had one.
const (
	// labelWasAbsent is for a label that was seen to be added.
	labelWasAbsent = "none"
	// labelWasUnknown is for one that was there at the start.
	labelWasUnknown = "unknown"
)

// ObserveNamespace applies the label that gives a namespace its own parallelism. If the label cannot be read, the last
// good value stays, and the error says so. Listed means that the label was found at the start.
func (k *Keeper) ObserveNamespace(namespace *corev1.Namespace, listed bool) error {
	const label = v1alpha1.LabelParallelismLimit
	k.mu.Lock()
	defer k.mu.Unlock()
	ref, uid := labelsOf(namespace.Name), string(namespace.UID)
	before, value := k.history.good[ref.String()], labelWasAbsent
	limit, err := semaphore.ParseLimit(namespace.Labels[label])
	switch {
	case err == nil:
		value = strconv.Itoa(limit)
	case before.UID == uid:
		value = before.Values[label]
	case listed:
		value = labelWasUnknown
	}
	k.history.good[ref.String()] = lock.GoodLimits{UID: uid, Values: map[string]string{label: value}, Seen: time.Now()}
	k.history.watched[ref] = &watchedLimits{}
	if before.UID != uid || before.Values[label] != value {
		k.history.onChanged()
	}

	if value == labelWasAbsent {
		return fmt.Errorf("%w; the namespace stays under the config's namespaceParallelism", err)
	}
	if last, parseErr := strconv.Atoi(value); parseErr != nil {
		// Whatever limit was meant, this does not pass it.
		limit, err = 1, fmt.Errorf("%w; no earlier value is known, so one workflow runs at a time", err)
	} else if err != nil {
		limit, err = last, fmt.Errorf("%w; the last good value, %d, stays in force", err, last)
	}
	k.setTime("")
	k.apply(k.ledger.SetNamespaceParallelism(namespace.Name, limit), "")
	return err
}

// ForgetNamespace puts a namespace that has lost its label back under the common limit.
func (k *Keeper) ForgetNamespace(name string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.history.deleted(labelsOf(name))
	k.setTime("")
	k.apply(k.ledger.ClearNamespaceParallelism(name), "")
}
