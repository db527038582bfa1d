// Command workflow-agent carries out the steps that name no image: resource, data, http and plugin templates.
package main

import (
	"os"

	"sluice.dev/sluice/internal/agent"
)

func main() {
	os.Exit(agent.Main(os.Args[1:]))
}
