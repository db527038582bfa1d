// Package semaphore is the ledger of locks and parallelism: who holds what, who waits, and who goes next.
// It does no I/O, reads no clock and is not safe for concurrent use.
//
// A workflow states all that it needs with [Ledger.Propose], stores the answer, and reports how that went
// with [Ledger.Settle]. Only a stored grant may be acted on, and only a stored release frees a slot for others.
//
// # Who goes next
//
// Waiters are served by priority, then by their workflow's age, then as they came. A waiter that cannot be served
// yet is nominated: its locks earmark the slots that it needs, so that later waiters cannot starve it, and only the
// slots beyond those go on down the queue. A waiter is not nominated while it is behind another that lacks slots,
// cannot be admitted under parallelism, or asks for more than a limit can give. A fair semaphore first picks the
// share that uses the fewest slots.
//
// # Rates
//
// A semaphore with a rate has room only if both its limit and its window do, so order, earmarks, weights and fair
// share apply to the rate as they do to the limit. The caller gives the time with [Ledger.SetTime].
//
// # Shared locks
//
// A lock that is kept in a database, or whose ConfigMap has [AnnotationShared], counts the holders of other
// controllers too. The ledger never grants one by itself. The caller reads [Ledger.Sharing], takes what slots it can
// for the candidates, and answers with [Ledger.Lend].
//
// # Cost
//
// A hand-over takes time logarithmic in the number of waiters. For that they are kept in a tree of heaps, so that
// a whole branch can be set aside in one step:
//
//		lock ─ share ─ bucket ─ class ─ batch ─ request
//
//	  - A batch is the requests of one workflow that ask for the same, such as the items of a loop.
//	  - A class is all batches with the same claims. Only its first request is ever considered, and the class is
//	    parked on the one lock that last stopped that request.
//	  - A bucket is the classes on one lock whose workflows need admission in the same namespace. While that
//	    namespace's quota is full, the bucket waits there and not on the lock.
//	  - A share is one group of a fair semaphore. Other locks have no such level.
package semaphore
