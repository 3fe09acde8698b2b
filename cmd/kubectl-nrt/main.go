// Command kubectl-nrt is the exporter's subcommands as a kubectl plugin. With none named it runs "nodes".
package main

import (
	"os"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], "nodes"))
}
