package semaphore

import "slices"

// headChanged has the scheduler look at the new first waiter of a class.
func (ws *waiters) headChanged(c *class) {
	if c.bucket == nil {
		ws.requeue(c)
		return
	}
	c.forgetTurns()
	ws.changes.touch(c.bucket.lock)
}

// requeue has a class considered afresh.
func (ws *waiters) requeue(c *class) {
	ws.unpark(c)
	c.forgetTurns()
	if c.obstacle.lock == nil {
		ws.park(c, 0)
	}
}

// park makes a class wait on the lock of one of its needs.
func (ws *waiters) park(c *class, need int) {
	key := bucketKey{lock: c.needs[need].lock, share: c.shareOf(need), quota: c.quota}
	parked := ws.buckets[key]
	if parked == nil {
		parked = &bucket{bucketKey: key}
		ws.buckets[key] = parked
		parked.moveTo(parked.home())
	}
	parked.classes++
	c.bucket = parked
	c.moveTo(&parked.queue)
	ws.changes.touch(key.lock)
}

// unpark takes a class out of its bucket, or takes back its earmarks.
func (ws *waiters) unpark(c *class) {
	if c.nominee != nil {
		ws.dropNominee(c)
	}
	parked := c.bucket
	if parked == nil {
		return
	}
	c.moveTo(nil)
	c.bucket = nil
	if parked.classes--; parked.classes == 0 {
		delete(ws.buckets, parked.bucketKey)
	}
	ws.changes.touch(parked.lock)
}

// home is where a bucket waits while its quota has room.
func (b *bucket) home() *queue {
	if share := b.bucketKey.share; share != nil {
		return &share.queue
	}
	return &b.lock.parked
}

// nominate makes the head of a class a nominee, and earmarks its slots on each of its locks.
func (ws *waiters) nominate(c *class) {
	c.nominee = c.head
	for i, need := range c.needs {
		k := need.lock
		e := earmark{nominee: c.nominee, weight: need.weight, short: k.verdict(c.nominee, need.weight) == short}
		k.earmarks = slices.Insert(k.earmarks, k.earmarkIndex(c.nominee), e)
		ws.countEarmark(c, i, e, 1)
	}
	ws.quotas.track(c, true)
	if b := c.nominee.batch; !b.cause.busy() {
		ws.changes.staleCauses = append(ws.changes.staleCauses, b)
	}
}

func (ws *waiters) dropNominee(c *class) {
	for i, need := range c.needs {
		k := need.lock
		index := k.earmarkIndex(c.nominee)
		ws.countEarmark(c, i, k.earmarks[index], -1)
		k.earmarks = slices.Delete(k.earmarks, index, index+1)
	}
	ws.quotas.track(c, false)
	c.nominee = nil
}

func (ws *waiters) countEarmark(c *class, need int, e earmark, sign int) {
	k := c.needs[need].lock
	k.earmarked += sign * e.weight
	if e.short {
		k.shorts += sign
	}
	if share := c.shareOf(need); share != nil {
		share.add(sign * e.weight)
	}
	ws.changes.touch(k)
}

func (c *class) weightOn(k *lock) int { return weightOn(c.needs, k) }

// quotaChanged takes back the earmarks of work that a full quota now stops, and lets the waiters of a
// namespace with room be found again.
func (ws *waiters) quotaChanged(namespace *quota) {
	global := ws.quotas.global
	if namespace.hasRoom() {
		namespace.moveTo(&global.queue)
	} else {
		namespace.moveTo(nil)
	}
	for _, g := range [...]*quota{namespace, global} {
		if !g.hasRoom() {
			for c := range g.nominees {
				ws.requeue(c)
			}
		}
	}
}
