package main

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"

	"sluice.dev/sluice/api/v1alpha1"
)

// plainNodes is about as many of the floor's nodes as fit the 1 MiB above which Argo's format compresses them.
const plainNodes = 4000

func compress(nodes v1alpha1.Nodes) string {
	var packed bytes.Buffer
	writer := must(gzip.NewWriterLevel(&packed, gzip.BestSpeed))
	must(writer.Write(must(json.Marshal(nodes))))
	must(0, writer.Close())
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}
