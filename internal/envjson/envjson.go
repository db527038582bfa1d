// Package envjson carries a value of any size to a container in numbered environment variables.
//
// They hold base64, in which the kubelet finds nothing to expand, of JSON that is compressed if it is large.
package envjson

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
)

// chunkBytes keeps each variable below the 128 KiB that Linux passes in one.
const chunkBytes = 120 << 10

// Variable is an environment variable.
type Variable struct{ Name, Value string }

// Encode returns the variables PREFIX0, PREFIX1 and so on.
func Encode(prefix string, value any) ([]Variable, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	packed := text.Bytes()
	if len(packed) > chunkBytes {
		var zipped bytes.Buffer
		zipper := gzip.NewWriter(&zipped)
		_, err := zipper.Write(packed)
		if err := errors.Join(err, zipper.Close()); err != nil {
			return nil, err
		}
		packed = zipped.Bytes()
	}
	var variables []Variable
	for chunk := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, packed), chunkBytes) {
		variables = append(variables, Variable{prefix + strconv.Itoa(len(variables)), string(chunk)})
	}
	return variables, nil
}

// Decode undoes [Encode] for a value that is a JSON object.
func Decode(prefix string, getenv func(string) string, into any) error {
	var text strings.Builder
	for i := 0; ; i++ {
		chunk := getenv(prefix + strconv.Itoa(i))
		if chunk == "" {
			break
		}
		text.WriteString(chunk)
	}
	if text.Len() == 0 {
		return errors.New("it is not set")
	}
	packed, err := base64.StdEncoding.DecodeString(text.String())
	if err != nil {
		return err
	}
	var reader io.Reader = bytes.NewReader(packed)
	if !bytes.HasPrefix(packed, []byte("{")) {
		if reader, err = gzip.NewReader(reader); err != nil {
			return err
		}
	}
	return json.NewDecoder(reader).Decode(into)
}
