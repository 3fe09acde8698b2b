// Command image packs built binaries into the exporter's OCI image, and writes it to a tar or pushes it.
// It is run by `make image`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/resourcetopologyexporter/resource-topology-exporter/hack/ociimage"
)

const (
	exporter    = "resource-topology-exporter"
	relay       = "kubelet-relay"
	gate        = "topology-gate"
	pushTimeout = 15 * time.Minute
)

type options struct {
	name, version, binaries, licenses, tar string
	push                                   bool
}

func main() {
	var o options
	flag.StringVar(&o.name, "name", "", "the image's `reference`, with its registry")
	flag.StringVar(&o.version, "version", "", "the version for the image's label")
	flag.StringVar(&o.binaries, "binaries", "", "a `directory` with ARCH/"+exporter+", ARCH/"+relay+", ARCH/"+gate+" and ARCH/toolbox")
	flag.StringVar(&o.licenses, "licenses", "", "a `file` with the licences of the binaries")
	flag.StringVar(&o.tar, "tar", "", "write an OCI archive to this `file`")
	flag.BoolVar(&o.push, "push", false, "push to the registry in -name, with the credentials of docker or podman login")
	flag.Parse()
	if err := run(o, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(o options, arches []string) error {
	if len(arches) == 0 || o.push == (o.tar != "") {
		return errors.New("give one of -tar and -push, then the architectures")
	}
	// Strict, so that a name with no registry is not pushed to a default one.
	tag, err := name.NewTag(o.name, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("%q is not REGISTRY/REPOSITORY:TAG: %w", o.name, err)
	}
	image, err := build(o, arches)
	if err != nil {
		return err
	}
	digest, err := image.Digest()
	if err != nil {
		return err
	}

	if o.push {
		ctx, cancel := context.WithTimeout(context.Background(), pushTimeout)
		defer cancel()
		if err := remote.WriteIndex(tag, image, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return fmt.Errorf("push %s: %w", tag, err)
		}
		fmt.Printf("pushed %s@%s\n", tag, digest)
		return nil
	}
	if err := ociimage.WriteTar(o.tar, o.name, image); err != nil {
		return fmt.Errorf("write %s: %w", o.tar, err)
	}
	fmt.Printf("wrote %s@%s to %s\n", tag, digest, o.tar)
	return nil
}

func build(o options, arches []string) (v1.ImageIndex, error) {
	var variants []ociimage.Variant
	for _, arch := range arches {
		variants = append(variants, ociimage.Variant{Arch: arch, Files: []ociimage.File{
			{Path: "bin/" + exporter, Source: filepath.Join(o.binaries, arch, exporter), Mode: 0o755},
			{Path: "bin/" + relay, Source: filepath.Join(o.binaries, arch, relay), Mode: 0o755},
			{Path: "bin/" + gate, Source: filepath.Join(o.binaries, arch, gate), Mode: 0o755},
			{Path: "bin/toolbox", Source: filepath.Join(o.binaries, arch, "toolbox"), Mode: 0o755},
			{Path: "bin/sh", Link: "toolbox"},
			{Path: "bin/sleep", Link: "toolbox"},
			{Path: "bin/touch", Link: "toolbox"},
			{Path: "licenses/LICENSES", Source: o.licenses, Mode: 0o644},
		}})
	}
	return ociimage.Build(v1.Config{
		Entrypoint: []string{"/bin/" + exporter},
		// Where the kernel gives huge pages to every process, each small heap would grow in steps of 2 MiB.
		Env:  []string{"PATH=/bin", "GODEBUG=disablethp=1"},
		User: "0",
		Labels: map[string]string{
			"org.opencontainers.image.title":    exporter,
			"org.opencontainers.image.version":  o.version,
			"org.opencontainers.image.licenses": "Apache-2.0",
		},
	}, variants...)
}
