package semaphore

// quota limits how many workflows run, in a namespace or in all.
type quota struct {
	// queue holds the buckets that the quota stopped. While a namespace has room, its queue is under the global one.
	queue

	// limit is 0 for none.
	limit      int
	overridden bool
	running    int
	workflows  int
	// nominees are the classes that earmark slots and will need admission here.
	nominees set[*class]
}

func (g *quota) hasRoom() bool { return g.limit <= 0 || g.running < g.limit }

// quotas counts the running workflows against the controller's and the namespaces' parallelism.
type quotas struct {
	global       *quota
	namespaces   map[string]*quota
	perNamespace int
}

// admits reports whether a namespace's quota lets one more in. A nil quota is for those already admitted.
func (qs *quotas) admits(g *quota) bool { return g == nil || g.hasRoom() && qs.global.hasRoom() }

// next returns the first waiter that a quota had stopped and now admits.
func (qs *quotas) next() *request {
	if !qs.global.hasRoom() {
		return nil
	}
	return qs.global.head
}

func (qs *quotas) track(c *class, nominee bool) {
	if c.quota != nil {
		c.quota.nominees.include(c, nominee)
		qs.global.nominees.include(c, nominee)
	}
}

func (qs *quotas) quota(namespace string) *quota {
	g := qs.namespaces[namespace]
	if g == nil {
		g = &quota{limit: qs.perNamespace}
		g.parent = &qs.global.queue
		qs.namespaces[namespace] = g
	}
	return g
}

func (qs *quotas) discard(namespace string) {
	if g := qs.namespaces[namespace]; g.workflows == 0 && !g.overridden {
		delete(qs.namespaces, namespace)
	}
}
