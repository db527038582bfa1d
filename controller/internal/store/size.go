package store

import (
	"strings"

	"sluice.dev/sluice/internal/compressednodes"
)

const (
	// objectBytes is about what an empty JSON object takes once it is decoded.
	objectBytes = 256
	// nodeBytes is about what a node takes beyond its text: its structure, its call and its entries in maps.
	nodeBytes = 1200
)

// Size is about how many bytes the workflow takes once it is decoded. It is known without decoding.
func (r *Record) Size() int {
	return r.textSize + compressednodes.Size(r.compressedNodes) + offloadedSize(r.Offloaded)
}

// DecodeSize is the part of Size that [Record.DecodeAfter] would have to read.
func (r *Record) DecodeSize(earlier *Document) int {
	switch {
	case earlier != nil && earlier.Workflow.ResourceVersion == r.ResourceVersion && earlier.Workflow.Status.OffloadNodeStatusVersion == "":
		return 0
	case r.sharesNodes(earlier):
		return r.textSize
	}
	return r.Size()
}

func decodedSize(text string) int { return len(text) + objectBytes*strings.Count(text, "{") }

// Size is about how much memory the document takes, with what the engine derives from it.
func (d *Document) Size() int {
	return d.record.Size() + min(d.nodes.plainSize(), keptTextBytes) + nodeBytes*len(d.Workflow.Status.Nodes)
}
