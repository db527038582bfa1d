package engine

import (
	"errors"
	"fmt"
	"regexp"

	"sluice.dev/sluice/api/v1alpha1"
)

var cacheKey = regexp.MustCompile(`^[a-zA-Z0-9][-a-zA-Z0-9]{0,252}$`)

// consultCache finishes a node on a hit, and records a miss. Until the cache can be read, the node has neither.
func (p *pass) consultCache(c *call, node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	outputs, hit, err := p.lookUp(c.memoize)
	switch {
	case isNotYet(err):
		return p.haltOrKeep(c, p.setMessage(node, err.Error()))
	case err != nil:
		return p.finish(c.id, v1alpha1.NodeError, err.Error())
	}
	node = p.update(c.id, func(n *v1alpha1.NodeStatus) {
		n.MemoizationStatus = &v1alpha1.MemoizationStatus{Hit: hit, Key: c.memoize.Key, CacheName: c.memoize.Cache.ConfigMap.Name}
		if hit {
			n.Outputs = outputs
			p.markFinished(n, v1alpha1.NodeSucceeded, "")
		}
	})
	p.exportOutputs(outputs)
	return node
}

func (p *pass) lookUp(memoize *v1alpha1.Memoize) (outputs *v1alpha1.Outputs, hit bool, err error) {
	if memoize.Cache == nil || memoize.Cache.ConfigMap == nil {
		return nil, false, errors.New("memoize.cache.configMap is missing")
	}
	if !cacheKey.MatchString(memoize.Key) {
		return nil, false, errors.New("invalid cache key: memoize.key may have up to 253 letters, digits and dashes, and may not start with a dash")
	}
	maxAge, err := optionalDuration("memoize.maxAge", memoize.MaxAge)
	if err != nil {
		return nil, false, err
	}
	cache := memoize.Cache.ConfigMap.Name
	for _, save := range p.plan.Save {
		if save.Cache == cache && save.Key == memoize.Key {
			return save.Outputs, true, nil
		}
	}
	entry, err := p.Sources.Cached(cache, memoize.Key)
	switch {
	case err != nil:
		return nil, false, errNotYet{fmt.Sprintf("Waiting to read cache %s: %v", cache, err)}
	case entry.Problem != "":
		return nil, false, errors.New(entry.Problem)
	case !entry.Found || memoize.MaxAge != "" && p.Now.Sub(entry.Created) > maxAge:
		return nil, false, nil
	}
	return entry.Outputs, true, nil
}

func (p *pass) saveToCache(node *v1alpha1.NodeStatus) {
	if status := node.MemoizationStatus; status != nil && !status.Hit && node.Phase == v1alpha1.NodeSucceeded {
		p.plan.Save = append(p.plan.Save, CacheSave{Cache: status.CacheName, Key: status.Key, NodeID: node.ID, Outputs: node.Outputs})
	}
}
