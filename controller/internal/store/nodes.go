package store

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"

	"sluice.dev/sluice/api/v1alpha1"
)

const (
	// chunkNodes trades the work of compressing a changed chunk again against the compression ratio.
	chunkNodes = 128
	// chunkBytes splits a chunk whose nodes have grown large.
	chunkBytes = 1 << 20
	// keptTextBytes is how much of a workflow's JSON is kept for the next version. The rest is kept only deflated.
	keptTextBytes = 8 << 20
)

// nodeEncoder turns successive versions of a node map into JSON, at a cost that follows the change: a node is
// encoded again only if its pointer differs, and a chunk is compressed again only if one of its nodes was.
type nodeEncoder struct {
	chunks []*chunk
	known  map[string]struct{}
}

// chunk is a run of members of the JSON object. All but the first begin with a comma.
type chunk struct {
	members []member
	// size is the length of the text, or zero if a member has changed. The text itself may have been dropped.
	size  int
	plain []byte
	// packed is nil until it is needed.
	packed *packedChunk
}

type member struct {
	id   string
	node *v1alpha1.NodeStatus
	// text is `,"id":{…}`, and points into the chunk's plain text once that is built.
	text []byte
}

// update brings the chunks in line with nodes.
func (e *nodeEncoder) update(nodes v1alpha1.Nodes) error {
	for _, c := range e.chunks {
		for i := range c.members {
			m := &c.members[i]
			node, ok := nodes[m.id]
			if !ok {
				// Nodes go only when a client retries the workflow, or a version was never stored.
				*e = nodeEncoder{}
				return e.update(nodes)
			}
			if node != m.node {
				m.node, m.text, c.size = node, nil, 0
			}
		}
	}
	if len(nodes) > len(e.known) {
		e.addNew(nodes)
	}
	for i, total := 0, 0; i < len(e.chunks); i++ {
		c := e.chunks[i]
		if c.size == 0 {
			rest, err := c.encode(i == 0)
			if err != nil {
				return err
			}
			if len(rest) > 0 {
				e.chunks = slices.Insert(e.chunks, i+1, &chunk{members: rest})
			}
		}
		if total += c.size; total > keptTextBytes && c.plain != nil {
			if err := c.dropText(); err != nil {
				return err
			}
		}
	}
	return nil
}

// addNew appends nodes in about the order in which they will run, so that those that change together share a chunk.
func (e *nodeEncoder) addNew(nodes v1alpha1.Nodes) {
	if e.known == nil {
		e.known = make(map[string]struct{}, len(nodes))
	}
	var added []member
	for id, node := range nodes {
		if _, ok := e.known[id]; !ok {
			e.known[id] = struct{}{}
			added = append(added, member{id: id, node: node})
		}
	}
	slices.SortFunc(added, func(a, b member) int {
		return cmp.Or(cmp.Compare(len(a.node.Name), len(b.node.Name)), cmp.Compare(a.node.Name, b.node.Name))
	})
	for _, m := range added {
		if len(e.chunks) == 0 || len(e.chunks[len(e.chunks)-1].members) == chunkNodes {
			e.chunks = append(e.chunks, &chunk{})
		}
		last := e.chunks[len(e.chunks)-1]
		last.members, last.size = append(last.members, m), 0
	}
}

// encode makes the chunk's text, and gives up the members for which it has no room.
func (c *chunk) encode(first bool) (rest []member, err error) {
	size := 0
	for i := range c.members {
		if size >= chunkBytes {
			c.members, rest = c.members[:i:i], c.members[i:]
			break
		}
		m := &c.members[i]
		if m.text == nil {
			text, err := json.Marshal(v1alpha1.Nodes{m.id: m.node})
			if err != nil {
				return nil, fmt.Errorf("encoding node %s: %w", m.id, err)
			}
			text[0] = ','
			m.text = text[:len(text)-1]
		}
		size += len(m.text)
	}
	plain := make([]byte, 0, size)
	for i := range c.members {
		m := &c.members[i]
		plain = append(plain, m.text...)
		m.text = plain[len(plain)-len(m.text):]
	}
	if first {
		plain = plain[1:]
	}
	c.plain, c.size, c.packed = plain, len(plain), nil
	return rest, nil
}

func (c *chunk) dropText() error {
	if err := c.pack(); err != nil {
		return err
	}
	c.plain = nil
	for i := range c.members {
		c.members[i].text = nil
	}
	return nil
}

// plainSize returns the length of the JSON object.
func (e *nodeEncoder) plainSize() int {
	size := len("{}")
	for _, c := range e.chunks {
		size += c.size
	}
	return size
}

func (e *nodeEncoder) writePlain(out io.Writer) error {
	_, err := io.WriteString(out, "{")
	for _, c := range e.chunks {
		if err != nil {
			return err
		}
		if c.plain != nil {
			_, err = out.Write(c.plain)
		} else {
			_, err = io.CopyN(out, flate.NewReader(bytes.NewReader(c.packed.deflated)), int64(c.size))
		}
	}
	if err == nil {
		_, err = io.WriteString(out, "}")
	}
	return err
}
