// Command workflow-artifacts loads and saves the artifacts of a step, from containers beside the step's own.
package main

import (
	"os"

	_ "golang.org/x/crypto/x509roots/fallback" // The image has no certificates of its own.

	"sluice.dev/sluice/internal/artifact/transfer"
)

func main() {
	os.Exit(transfer.Main(os.Args[1:]))
}
