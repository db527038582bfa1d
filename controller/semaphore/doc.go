// Package semaphore is the ledger of locks and parallelism: who holds what, who waits, and who goes next.
// It does no I/O, reads no clock and is not safe for concurrent use.
//
// A workflow states all that it needs with [Ledger.Propose], stores the answer, and reports how that went
// with [Ledger.Settle]. Only a stored grant may be acted on, and only a stored release frees a slot for others.
//
// # Who goes next
//
// Waiters are served by priority, then by their workflow's age, then as they came. One that cannot be served
// earmarks its slots, so that later waiters cannot starve it, and the slots beyond those go on down the queue.
// It earmarks nothing while it is behind another blocked waiter, lacks a place under parallelism, or asks for
// more than a limit can give. A fair semaphore first picks the share that uses the fewest slots.
//
// # Cost
//
// Waiters are kept in a tree, so that a whole branch is set aside in one step:
//
//	lock ─ share ─ bundle ─ line ─ batch ─ request
//
// A batch is one workflow's like requests. A line is all batches with the same claims; only its head is ever
// considered, and it is parked on the one lock that last stopped it. A bundle is a lock's lines that need a
// place in the same namespace; it moves to that namespace's gate while there is none. A hand-over therefore
// takes time logarithmic in the number of waiters.
package semaphore
