// Command resource-topology-exporter publishes what each NUMA zone of a Kubernetes node has left.
package main

import (
	"os"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
