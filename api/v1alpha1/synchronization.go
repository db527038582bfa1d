package v1alpha1

import corev1 "k8s.io/api/core/v1"

// Synchronization lists the locks that a workflow or a template takes, all or none.
type Synchronization struct {
	Semaphores []SemaphoreRef `json:"semaphores,omitempty"`
	Mutexes    []Mutex        `json:"mutexes,omitempty"`
	// Semaphore is Argo v3's singular form. It is taken together with the lists.
	Semaphore *SemaphoreRef `json:"semaphore,omitempty"`
	// Mutex is Argo v3's singular form. It is taken together with the lists.
	Mutex *Mutex `json:"mutex,omitempty"`
}

// SemaphoreRef points to the ConfigMap key that holds a semaphore's limit.
type SemaphoreRef struct {
	ConfigMapKeyRef *corev1.ConfigMapKeySelector `json:"configMapKeyRef,omitempty"`
	Namespace       string                       `json:"namespace,omitempty"`
	Database        Opaque                       `json:"database,omitempty"`
}

// Mutex is a lock with one slot.
type Mutex struct {
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Database  bool   `json:"database,omitempty"`
}

// SynchronizationStatus is the durable record of what a workflow holds and waits for.
type SynchronizationStatus struct {
	Semaphore *SemaphoreStatus `json:"semaphore,omitempty"`
	Mutex     *MutexStatus     `json:"mutex,omitempty"`
}

// SemaphoreStatus lists a workflow's semaphores.
type SemaphoreStatus struct {
	Holding []SemaphoreHolding `json:"holding,omitempty"`
	Waiting []SemaphoreHolding `json:"waiting,omitempty"`
}

// SemaphoreHolding names a semaphore and holders of it.
type SemaphoreHolding struct {
	Semaphore string   `json:"semaphore,omitempty"`
	Holders   []string `json:"holders,omitempty"`
}

// MutexStatus lists a workflow's mutexes.
type MutexStatus struct {
	Holding []MutexHolding `json:"holding,omitempty"`
	Waiting []MutexHolding `json:"waiting,omitempty"`
}

// MutexHolding names a mutex and its holder.
type MutexHolding struct {
	Mutex  string `json:"mutex,omitempty"`
	Holder string `json:"holder,omitempty"`
}

// NodeSynchronizationStatus names the lock that a node waits for.
type NodeSynchronizationStatus struct {
	Waiting string `json:"waiting,omitempty"`
}
