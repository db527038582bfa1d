package flow

import (
	"errors"
	"fmt"
	"regexp"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/scope"
)

var cacheKey = regexp.MustCompile(`^[a-zA-Z0-9][-a-zA-Z0-9]{0,252}$`)

// consultCache finishes a node on a hit, and records a miss. Until the cache can be read, the node has neither.
func consultCache(w *walk, c *call, node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	outputs, hit, err := lookUp(w, c.ID, c.Memoize)
	switch {
	case pass.IsNotYet(err):
		return w.leave(c, w.Nodes.SetMessage(node, err.Error()))
	case err != nil:
		return w.Nodes.Finish(c.ID, v1alpha1.NodeError, nodes.Saying(err.Error()))
	}
	node = w.Nodes.Update(c.ID, func(n *v1alpha1.NodeStatus) {
		n.MemoizationStatus = &v1alpha1.MemoizationStatus{Hit: hit, Key: c.Memoize.Key, CacheName: c.Memoize.Cache.ConfigMap.Name}
		if hit {
			n.Outputs = outputs
			w.Nodes.MarkFinished(n, v1alpha1.NodeSucceeded, nodes.Cause{})
		}
	})
	w.Export(node.Outputs)
	return node
}

func lookUp(w *walk, id string, memoize *v1alpha1.Memoize) (outputs *v1alpha1.Outputs, hit bool, err error) {
	if memoize.Cache == nil || memoize.Cache.ConfigMap == nil {
		return nil, false, errors.New("memoize.cache.configMap is missing")
	}
	if !cacheKey.MatchString(memoize.Key) {
		return nil, false, errors.New("invalid cache key: memoize.key may have up to 253 letters, digits and dashes, and may not start with a dash")
	}
	maxAge, err := scope.OptionalDuration("memoize.maxAge", memoize.MaxAge)
	if err != nil {
		return nil, false, err
	}
	wanted := pass.CacheSave{Cache: memoize.Cache.ConfigMap.Name, Key: memoize.Key, NodeID: id}
	if result, found := w.Memo.Find(wanted); found {
		return result.Outputs, true, nil
	}
	entry, err := w.Sources.Cached(wanted.Cache, wanted.Key)
	switch {
	case err != nil:
		return nil, false, pass.NotYet(fmt.Sprintf("Waiting to read cache %s: %v", wanted.Cache, err))
	case entry.Problem != "":
		return nil, false, errors.New(entry.Problem)
	case !entry.Found || memoize.MaxAge != "" && w.Now.Sub(entry.Created) > maxAge:
		w.Memo.Missed(wanted)
		return nil, false, nil
	}
	return entry.Outputs, true, nil
}

func saveToCache(w *walk, node *v1alpha1.NodeStatus) {
	if status := node.MemoizationStatus; status != nil && !status.Hit && node.Phase == v1alpha1.NodeSucceeded {
		result := pass.CacheSave{Cache: status.CacheName, Key: status.Key, NodeID: node.ID, Outputs: node.Outputs}
		w.Plan.Save = append(w.Plan.Save, result)
		w.Memo.Add(result)
	}
}
