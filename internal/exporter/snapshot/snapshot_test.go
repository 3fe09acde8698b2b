package snapshot_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	textunicode "golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/inspect"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

// stored returns a file of testdata. Each snapshot and its object were taken together, by the release that had that
// format: version 1 on the node of make e2e, and the others beside the simulated kubelet.
func stored(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	testfiles.Must(t, err)
	return string(content)
}

func load(t testing.TB, content string) (*snapshot.Snapshot, error) {
	t.Helper()
	p := command.Process{Stderr: screen.Screen{Out: io.Discard}}
	return p.LoadSnapshot(filepath.Join(testfiles.Tree{"snapshot.json": content}.Write(t), "snapshot.json"))
}

func isInventory(a v1alpha2.AttributeInfo) bool { return a.Name == nrt.InventoryAttribute }

var versions = []string{"v1", "v2", "v3"}

func TestEachVersionGivesTheObjectThatItsNodePublished(t *testing.T) {
	for _, version := range versions {
		var published v1alpha2.NodeResourceTopology
		testfiles.Must(t, yaml.Unmarshal([]byte(stored(t, version+"-object.yaml")), &published))
		saved := stored(t, version+".json")
		wide, err := textunicode.UTF16(textunicode.LittleEndian, textunicode.UseBOM).NewEncoder().String(saved)
		testfiles.Must(t, err)

		for name, content := range map[string]string{
			"as saved":     saved,
			"BOM and CRLF": "\ufeff" + strings.ReplaceAll(saved, "\n", "\r\n"),
			"UTF-16":       wide,
		} {
			t.Run(version+" "+name, func(t *testing.T) {
				loaded, err := load(t, content)
				testfiles.Must(t, err)
				// The objects of the first two formats predate the inventory, but it can be worked out from every format.
				got := loaded.Content()
				if !nrt.Read(&v1alpha2.NodeResourceTopology{Attributes: got.Attributes, Zones: got.Zones}).NamesPods() {
					t.Errorf("no inventory in %v", got.Attributes)
				}
				got.Attributes = slices.DeleteFunc(got.Attributes, isInventory)
				published.Attributes = slices.DeleteFunc(published.Attributes, isInventory)
				if !got.Matches(&published) {
					t.Errorf("got %+v, want %+v", got, published)
				}
			})
		}
	}
}

func TestEachVersionOpensWhole(t *testing.T) {
	for _, version := range versions {
		saved := stored(t, version+".json")
		loaded, err := load(t, saved)
		testfiles.Must(t, err)
		again, err := loaded.Encode()
		testfiles.Must(t, err)
		if diff := cmp.Diff(saved, string(again)); diff != "" {
			t.Errorf("%s: %s", version, diff)
		}
	}
}

func TestWrongFileIsRefusedByCause(t *testing.T) {
	saved := stored(t, "v1.json")
	edited := func(pattern, replacement string) string {
		return regexp.MustCompile(pattern).ReplaceAllString(saved, replacement)
	}
	for cause, content := range map[string]string{
		"not the JSON":         saved[:len(saved)/2],
		`the kind is ""`:       `{}`,
		"version is 4":         edited(`"version": 1`, `"version": 4`),
		"1000000 values":       edited(`"objects": \[`, `"objects": [`+strings.Repeat("{},", 2_000_000)),
		"20000 pods":           edited(`"listed": \[`, `"listed": [`+strings.Repeat("{},", 100_000)),
		"256 containers":       edited(`"containers": \[`, `"containers": [`+strings.Repeat("{},", 300)),
		"1024 bytes in a name": edited(`"database"`, `"`+strings.Repeat("x", 500_000)+`"`),
		"reading is missing":   edited(`"reading":`, `"other":`),
		"outside 0 to 65535":   edited(`"cpus": \[`, `"cpus": [4000000000,`),
		"0 distances":          edited(`"distances":`, `"other":`),
	} {
		t.Run(cause, func(t *testing.T) {
			_, err := load(t, content)
			testfiles.Refused(t, err, "snapshot.json", cause)
		})
	}
}

func TestResourceRenamedByHandIsNamed(t *testing.T) {
	for _, version := range versions {
		loaded, err := load(t, stored(t, version+".json"))
		testfiles.Must(t, err)
		if mismatches := loaded.Mismatches(); len(mismatches) > 0 {
			t.Errorf("%s as it was saved: %q", version, mismatches)
		}
	}
	const name = "example.com/nic"
	saved := stored(t, "v2.json")
	for _, at := range regexp.MustCompile(name).FindAllStringIndex(saved, -1) {
		var warnings strings.Builder
		p := command.Process{
			Stdin: strings.NewReader(saved[:at[0]] + "example.com/gpu" + saved[at[1]:]), Stderr: screen.Screen{Out: &warnings},
		}
		_, err := p.LoadSnapshot(command.Stdin)
		testfiles.Must(t, err)
		if !strings.Contains(warnings.String(), "the resource example.com/") {
			t.Errorf("the edit at byte %d gives the warnings %q", at[0], &warnings)
		}
	}
}

func FuzzAcceptedSnapshotIsShownAsText(f *testing.F) {
	saved := strings.Join(strings.Fields(stored(f, "v1.json")), " ")
	f.Add(saved)
	f.Add(strings.ReplaceAll(saved, `"default"`, `"\u001b[2J\r"`))
	f.Fuzz(func(t *testing.T, content string) {
		loaded, err := load(t, content)
		if err != nil {
			return
		}
		view := inspect.Explain(loaded)
		var out bytes.Buffer
		view.Print(screen.Screen{Out: &out})
		if strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			t.Errorf("a control character in %q", &out)
		}
		for _, zone := range view.Zones {
			for _, r := range zone.Resources {
				if r.Available < 0 || r.Available > r.Allocatable || r.Allocatable > r.Capacity {
					t.Errorf("%s: %+v", zone.Name, r)
				}
			}
		}
	})
}
