package v1alpha1

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
)

// AnyString is a string that may be written as any JSON value, so that `value: 3` needs no quotes.
// A value that is not a string reads as its JSON text.
type AnyString string

// UnmarshalJSON implements [json.Unmarshaler].
func (s *AnyString) UnmarshalJSON(data []byte) error {
	// Values can be large, and the caller has scanned this one already.
	if last := len(data) - 1; last > 0 && data[0] == '"' && bytes.IndexByte(data[1:], '"') == last-1 && bytes.IndexByte(data, '\\') < 0 && utf8.Valid(data) {
		*s = AnyString(data[1:last])
		return nil
	}
	if bytes.HasPrefix(data, []byte(`"`)) || string(data) == "null" {
		return json.Unmarshal(data, (*string)(s))
	}
	var text bytes.Buffer
	if err := json.Compact(&text, data); err != nil {
		return err
	}
	*s = AnyString(text.String())
	return nil
}

// String returns the text, which is empty for nil.
func (s *AnyString) String() string {
	if s == nil {
		return ""
	}
	return string(*s)
}

// Opaque is a JSON value that is carried but not interpreted. JSON's null reads as nil.
type Opaque []byte

// MarshalJSON implements [json.Marshaler].
func (o Opaque) MarshalJSON() ([]byte, error) {
	if len(o) == 0 {
		return []byte("null"), nil
	}
	return o, nil
}

// UnmarshalJSON implements [json.Unmarshaler].
func (o *Opaque) UnmarshalJSON(data []byte) error {
	*o = nil
	if string(data) != "null" {
		*o = bytes.Clone(data)
	}
	return nil
}

// Item is one element of a loop, as JSON: a string, number, boolean, list or map.
type Item = Opaque
