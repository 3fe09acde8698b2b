//go:build linux

// Command kubelet-relay copies the few files that the exporter needs out of the kubelet's directory.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
)

// gcPercent keeps the heap under 1 MiB. By default it would grow to 4 MiB before the first collection.
const gcPercent = 20

func main() {
	var o relay.Options
	flag.StringVar(&o.Out, "out", "", "the `directory` for the copies, which is the exporter's --relay-dir")
	flag.StringVar(&o.Root, "root", "/", "the `directory` under which the node's paths are mounted")
	flag.StringVar(&o.KubeletDir, "kubelet-dir", "/var/lib/kubelet", "the kubelet's `directory` on the node")
	flag.StringVar(&o.DevicePluginsDir, "device-plugins-dir", "/var/lib/kubelet/device-plugins",
		"the device manager's `directory`, which does not move with the kubelet's")
	flag.StringVar(&o.ConfigFile, "config-file", "", "the kubelet's configuration `file` on the node")
	flag.StringVar(&o.ConfigDir, "config-dir", "", "the kubelet's drop-in `directory` on the node")
	flag.StringVar(&o.ProcDir, "proc-dir", "", "the node's proc `directory`, in which the kubelet's flags are found")
	check := flag.Bool("check", false, "only tell, by the exit status, whether a relay is at work in --out")
	flag.Parse()
	if o.Out == "" || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	o.KubeletDir, o.DevicePluginsDir = filepath.Clean(o.KubeletDir), filepath.Clean(o.DevicePluginsDir)

	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	var err error
	if *check {
		err = checkAlive(o.Out)
	} else {
		err = run(o, log)
	}
	if err != nil {
		log.Error(err.Error())
		os.Exit(1)
	}
}

// checkAlive is the liveness probe. It fails only for faults that a restart of the relay can cure.
func checkAlive(dir string) error {
	if err := volume.Relay(dir).Check(); errors.Is(err, volume.ErrNotRunning) || errors.Is(err, volume.ErrStuck) {
		return err
	}
	return nil
}

func run(options relay.Options, log *slog.Logger) error {
	runtime.GOMAXPROCS(1)
	runtime.MemProfileRate = 0
	debug.SetGCPercent(gcPercent)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()

	if err := relay.GiveUpOtherFiles(options); err != nil {
		log.Info("running without Landlock", "cause", err)
	}
	if err := relay.GiveUpNetwork(); err != nil {
		log.Warn("running without a seccomp filter of its own", "cause", err)
	}
	return relay.Run(ctx, options, log)
}
