// Package ociimage assembles container images from local files, with no container engine.
package ociimage

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// File is one entry of an image: a copy of the local file Source, or a symbolic link to Link.
type File struct {
	Path   string // relative to the image's root
	Source string
	Link   string
	Mode   fs.FileMode
}

// Variant is the content of an image for one Linux architecture.
type Variant struct {
	Arch  string
	Files []File
}

// Build returns an image of one layer for each variant. The same input gives the same digest.
func Build(config v1.Config, variants ...Variant) (v1.ImageIndex, error) {
	var index v1.ImageIndex = empty.Index
	for _, variant := range variants {
		image, err := variant.image(config)
		if err != nil {
			return nil, fmt.Errorf("build the image for %s: %w", variant.Arch, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        image,
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: variant.Arch}},
		})
	}
	return index, nil
}

func (v Variant) image(config v1.Config) (v1.Image, error) {
	content, err := archive(v.Files)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{OS: "linux", Architecture: v.Arch, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

func archive(files []File) ([]byte, error) {
	var content bytes.Buffer
	w := tar.NewWriter(&content)
	for _, dir := range directories(files) {
		if err := w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: dir + "/", Mode: 0o755}); err != nil {
			return nil, err
		}
	}
	for _, file := range files {
		if err := file.write(w); err != nil {
			return nil, fmt.Errorf("add %s: %w", file.Path, err)
		}
	}
	err := w.Close()
	return content.Bytes(), err
}

// directories lists the files' ancestors, parents first.
func directories(files []File) []string {
	var dirs []string
	for _, file := range files {
		for dir := path.Dir(file.Path); dir != "." && dir != "/"; dir = path.Dir(dir) {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

func (f File) write(w *tar.Writer) error {
	if f.Link != "" {
		return w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: f.Path, Linkname: f.Link, Mode: 0o777})
	}
	data, err := os.ReadFile(f.Source)
	if err != nil {
		return err
	}
	if err := w.WriteHeader(&tar.Header{Name: f.Path, Mode: int64(f.Mode), Size: int64(len(data))}); err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}
