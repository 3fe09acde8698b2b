// Command resource-topology-exporter publishes what each NUMA zone of a Kubernetes node has left.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	status := cli.Run(ctx, cli.Process{Args: os.Args[1:], Getenv: os.Getenv, Stdout: os.Stdout, Stderr: os.Stderr})
	stop()
	os.Exit(status)
}
