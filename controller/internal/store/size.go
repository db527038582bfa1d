package store

import (
	"strings"

	"sluice.dev/sluice/internal/compressednodes"
)

// objectBytes is about what an empty JSON object takes once it is decoded.
const objectBytes = 256

// Size is about how many bytes the workflow takes once it is decoded. It is known without decoding.
func (r *Record) Size() int {
	return r.textSize() + compressednodes.Size(r.compressedNodes) + offloadedSize(r.Offloaded)
}

// DecodeSize is the part of Size that [Record.DecodeAfter] would have to read.
func (r *Record) DecodeSize(earlier *Document) int {
	switch {
	case earlier != nil && earlier.Workflow.ResourceVersion == r.ResourceVersion && earlier.Workflow.Status.OffloadNodeStatusVersion == "":
		return 0
	case r.sharesNodes(earlier):
		return r.textSize()
	}
	return r.Size()
}

func (r *Record) textSize() int {
	return len(r.spec) + len(r.status) + objectBytes*(strings.Count(r.spec, "{")+strings.Count(r.status, "{"))
}

// Size is that of the record which the document was decoded from, or saved as.
func (d *Document) Size() int { return d.record.Size() }
