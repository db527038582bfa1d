// Command workflow-executor wraps the command of a step whose outputs are needed.
package main

import (
	"os"

	"sluice.dev/sluice/internal/executor"
)

func main() {
	os.Exit(executor.Main(os.Args[1:]))
}
