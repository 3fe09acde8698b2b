//go:build e2e

package release

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"path"
	"slices"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func TestPushedImage(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag, err := name.NewTag(server.Listener.Addr().String() + "/team/exporter:" + version)
	must(t, err)
	// An empty configuration keeps the user's registry credentials out of this.
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	run(t, checkout, "make", "image", "PUSH=1", "IMAGE="+tag.String(), "DIST="+t.TempDir(), "VERSION="+version)

	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		image, err := remote.Image(tag, remote.WithContext(t.Context()), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		must(t, err)
		files := readFiles(t, image)
		for _, program := range []string{exporter, "kubelet-relay", "topology-gate", "sh", "sleep", "touch"} {
			binary, err := elf.NewFile(bytes.NewReader(files["bin/"+program]))
			if err != nil {
				t.Fatalf("%s for %s: %v", program, arch, err)
			}
			dynamic := slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
			if binary.Machine != machine || dynamic {
				t.Errorf("%s for %s: machine %s, dynamically linked %t", program, arch, binary.Machine, dynamic)
			}
		}
		if !bytes.Contains(files["bin/"+exporter], []byte(version)) {
			t.Errorf("the exporter for %s lacks the version", arch)
		}
	}
}

// readFiles returns the image's files by path, with links resolved.
func readFiles(t *testing.T, image v1.Image) map[string][]byte {
	content := mutate.Extract(image)
	defer content.Close()
	files := map[string][]byte{}
	for archive := tar.NewReader(content); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		must(t, err)
		files[header.Name], err = io.ReadAll(archive)
		must(t, err)
		if header.Typeflag == tar.TypeSymlink {
			files[header.Name] = files[path.Join(path.Dir(header.Name), header.Linkname)]
		}
	}
}
