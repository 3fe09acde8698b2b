// Command kubectl-nrt is the kubectl plugin. It shows a cluster's zones, and tells why a pod does not fit.
package main

import (
	"os"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/plugin"
)

func main() {
	os.Exit(plugin.Main(os.Args[1:]))
}
