package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"strconv"
	"strings"

	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/compressednodes"
)

// argoOffloadBytes is taken as the size of nodes that Argo offloaded, since its versions do not say.
const argoOffloadBytes = 16 << 20

// Offload keeps nodes in a database. The workflow that a call names is woken if the call failed for an outage.
type Offload interface {
	// Above returns the size of an object beyond which its nodes are offloaded, given the most that it may have.
	// It reports false if nodes are never offloaded.
	Above(maxBytes int) (int, bool)
	SaveNodes(ctx context.Context, workflow *Record, version, nodes string) error
	LoadNodes(ctx context.Context, workflow *Record, version string) ([]byte, error)
}

// offloading is how one write may offload.
type offloading struct {
	above int
	save  func(version, nodes string) error
}

// offloads reports whether an object of that size is to have its nodes offloaded.
func (v Version) offloads(size int) bool { return v.offload != nil && size > v.offload.above }

func (s *Store) withOffload(ctx context.Context, d *Document, next Version) Version {
	if d.attempted = ""; s.options.Offload == nil {
		return next
	}
	if above, enabled := s.options.Offload.Above(cmp.Or(next.OffloadAbove, next.MaxBytes)); enabled {
		next.offload = &offloading{above: above, save: func(version, nodes string) error {
			if d.attempted = version; version == d.record.Offloaded {
				return nil
			}
			return s.options.Offload.SaveNodes(ctx, d.record, version, nodes)
		}}
	}
	return next
}

type offloadedForm struct{}

// load leaves the work to [Store.LoadNodes], since it takes a request.
func (offloadedForm) load(*v1alpha1.WorkflowStatus) error { return nil }

// save stores the row first, so that no workflow ever names a version that is not there. The version is the content's
// hash and size. Argo's 32 bits would let two versions of a long run collide.
func (offloadedForm) save(out *bytes.Buffer, nodes *nodeEncoder, next Version) (bool, error) {
	if next.offload == nil || nodes.plainSize() > compressednodes.MaxOffloadedBytes {
		return false, nil
	}
	// The text may take 100 MiB, so it is made once, in the form that the database's driver takes.
	var text strings.Builder
	text.Grow(nodes.plainSize())
	hash := sha256.New()
	if err := nodes.writePlain(io.MultiWriter(&text, hash)); err != nil {
		return false, err
	}
	version := fmt.Sprintf("sha256:%.16x-%d", hash.Sum(nil), text.Len())
	if err := next.offload.save(version, text.String()); err != nil {
		return false, fmt.Errorf("offloading its nodes: %w", err)
	}
	fmt.Fprintf(out, `"offloadNodeStatusVersion":%q`, version)
	return true, nil
}

func offloadedSize(version string) int {
	if version == "" {
		return 0
	}
	_, text, _ := strings.Cut(version, "-")
	if size, err := strconv.Atoi(text); err == nil && size > 0 {
		return min(size, compressednodes.MaxOffloadedBytes)
	}
	return argoOffloadBytes
}

// LoadNodes completes a document whose nodes are offloaded. Until then its status names their version, and has none.
func (s *Store) LoadNodes(ctx context.Context, d *Document) error {
	status := &d.Workflow.Status
	version := status.OffloadNodeStatusVersion
	if version == "" || s.options.Offload == nil {
		return nil
	}
	text, err := s.options.Offload.LoadNodes(ctx, d.record, version)
	var nodes v1alpha1.Nodes
	if err == nil {
		nodes, err = compressednodes.DecodeOffloaded(text)
	}
	if err != nil {
		return fmt.Errorf("reading the offloaded nodes of workflow %s, version %.64s: %w", cache.MetaObjectToName(d.Workflow), version, err)
	}
	maps.DeleteFunc(nodes, func(_ string, node *v1alpha1.NodeStatus) bool { return node == nil })
	status.Nodes, status.OffloadNodeStatusVersion = nodes, ""
	return nil
}

// Attempted reports whether a stored version has the offloaded nodes of the document's last write, which may have failed.
func (d *Document) Attempted(stored *Record) bool { return stored.Offloaded == d.attempted }
