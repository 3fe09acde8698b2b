// Package checkpoint reads the state files of the kubelet's CPU, memory and device managers. Unlike the podresources API,
// they name pods by UID and show what plain init containers hold. Start at Reader.Read.
package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/smallfile"
)

// maxBytes is far above the limit for other files, because the device checkpoint names every device id, and held ones
// twice.
const maxBytes = 64 << 20

// Reader reads the files again and again. It parses only those that changed, and remembers what a damaged one last said.
type Reader struct {
	dir    string
	files  [3]file
	state  node.State
	seed   maphash.Seed
	buffer bytes.Buffer
}

type file struct {
	name  node.StateFile
	parse func(data []byte) (*content, error)
	// content is from the last version that could be parsed, or nil. err is why the present one cannot.
	content *content
	err     error
	version version
	// goodAt is when content was last known to be what the file says.
	goodAt time.Time
}

// version identifies a file's content. It needs a hash, because two writes within one tick of the kernel's clock can have
// the same time, size and inode.
type version struct {
	modified time.Time
	hash     uint64
}

// NewReader returns a reader of the files under the kubelet's directory.
func NewReader(kubeletDir string) *Reader {
	return &Reader{dir: kubeletDir, seed: maphash.MakeSeed(), files: [...]file{
		// At an admission the kubelet writes the memory file last. It is read first here, so that an admission which it
		// shows is in the other files too.
		{name: node.MemoryFile, parse: parseMemoryState},
		{name: node.CPUFile, parse: parseCPUState},
		{name: node.DeviceFile, parse: parseDeviceState},
	}}
}

// Read reads the state files once.
func Read(kubeletDir string) node.State {
	state, _ := NewReader(kubeletDir).Read()
	return state
}

// Change is what a Read found to be new.
type Change int

// The changes. Each includes the one before.
const (
	Unchanged Change = iota
	Changed
	// PluginsChanged means that the device checkpoint was written for another reason than an admission.
	PluginsChanged
)

// Read returns what the files say now. It cannot fail, since the exporter also works without them.
func (r *Reader) Read() (node.State, Change) {
	change := r.refreshAll()
	if change != Unchanged {
		r.state = r.merge()
	}
	return r.state, change
}

func (r *Reader) refreshAll() (change Change) {
	for i := range r.files {
		f := &r.files[i]
		before, hadProblem := f.content, f.hasProblem()
		r.refresh(f)
		isNew := f.content != before
		switch {
		case isNew && f.name == node.DeviceFile && !f.content.followsByAdmission(before):
			change = PluginsChanged
		case isNew || hadProblem || f.hasProblem():
			change = max(change, Changed)
		}
	}
	return change
}

func (r *Reader) refresh(f *file) {
	path := filepath.Join(r.dir, string(f.name))
	began := time.Now()
	modified, err := smallfile.ReadInto(&r.buffer, path, maxBytes)
	if err != nil {
		f.err, f.version = err, version{}
		return
	}
	if now := (version{modified, maphash.Bytes(r.seed, r.buffer.Bytes())}); now != f.version {
		f.version = now
		parsed, err := f.parse(r.buffer.Bytes())
		if err != nil {
			f.err = fmt.Errorf("%s: %w", path, err)
			return
		}
		f.content, f.err = parsed, nil
	}
	if f.err == nil {
		f.goodAt = began
	}
}

// isStale tells that the file was once opened, and cannot be read or parsed now. One that was never opened may simply not
// be mounted.
func (f *file) isStale() bool {
	return f.err != nil && (f.content != nil || f.version != version{})
}

// hasProblem tells that the file cannot be read. A file that has never existed is not a problem.
func (f *file) hasProblem() bool {
	return f.err != nil && (f.content != nil || !errors.Is(f.err, fs.ErrNotExist))
}

func (r *Reader) merge() node.State {
	memory, cpu := r.files[0].content, r.files[1].content
	state := node.State{Pods: make(node.Entries, len(r.state.Pods)+1), AsOf: map[node.StateFile]time.Time{}}
	if cpu != nil {
		state.UnleakedCPUs, state.CPUPolicy = cpu.unleakedCPUs, node.CPUPolicy(cpu.policy)
	}
	if memory != nil {
		state.MemoryZones, state.MemoryPolicy = memory.memoryZones, node.MemoryPolicy(memory.policy)
	}
	for _, f := range []*file{&r.files[1], &r.files[0], &r.files[2]} {
		if f.hasProblem() {
			state.Problems = append(state.Problems, f.err.Error())
		}
		if f.isStale() {
			state.Stale = append(state.Stale, f.name)
			state.AsOf[f.name] = f.goodAt
		}
		if f.content == nil {
			continue
		}
		state.Read = append(state.Read, f.name)
		for _, e := range f.content.entries {
			state.Pods.Add(e.pod, e.container, e.Resources)
		}
	}
	return state
}
