package store

import (
	"bytes"
	"encoding/base64"
	"fmt"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/compressednodes"
)

// nodeForm is one way in which a status keeps its nodes.
type nodeForm interface {
	// load moves the nodes to status.Nodes, if they are in this form.
	load(status *v1alpha1.WorkflowStatus) error
	// save adds the nodes to the JSON of a status. It reports false, and adds nothing, if that version is not to
	// have this form.
	save(out *bytes.Buffer, nodes *nodeEncoder, next Version) (bool, error)
}

// nodeForms are in the order of preference.
var nodeForms = []nodeForm{plainForm{}, compressedForm{}, offloadedForm{}}

type plainForm struct{}

func (plainForm) load(*v1alpha1.WorkflowStatus) error { return nil }

func (plainForm) save(out *bytes.Buffer, nodes *nodeEncoder, next Version) (bool, error) {
	if size := out.Len() + len(`"nodes":}}`) + nodes.plainSize(); size > min(next.CompressAbove, keptTextBytes) || next.offloads(size) {
		return false, nil
	}
	out.WriteString(`"nodes":`)
	return true, nodes.writePlain(out)
}

type compressedForm struct{}

func (compressedForm) load(status *v1alpha1.WorkflowStatus) (err error) {
	if status.CompressedNodes == "" {
		return nil
	}
	if status.Nodes, err = compressednodes.Expand(status.CompressedNodes); err != nil {
		return fmt.Errorf("status.compressedNodes: %w", err)
	}
	status.CompressedNodes = ""
	return nil
}

func (compressedForm) save(out *bytes.Buffer, nodes *nodeEncoder, next Version) (bool, error) {
	if nodes.plainSize() > compressednodes.MaxBytes {
		return false, nil
	}
	packed, err := nodes.compressed()
	if err != nil || next.offloads(out.Len()+len(`"compressedNodes":""}}`)+base64.StdEncoding.EncodedLen(len(packed))) {
		return false, err
	}
	out.WriteString(`"compressedNodes":"`)
	out.Write(base64.StdEncoding.AppendEncode(out.AvailableBuffer(), packed))
	out.WriteByte('"')
	return true, nil
}
