// Command kubectl-nrt is the exporter's subcommands as a kubectl plugin. With none named it runs "nodes".
package main

import (
	"os"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli"
)

func main() {
	args := os.Args[1:]
	if len(args) == 0 || !cli.IsSubcommand(args[0]) {
		args = append([]string{"nodes"}, args...)
	}
	os.Exit(cli.Main(args))
}
