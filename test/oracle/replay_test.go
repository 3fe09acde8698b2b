package oracle

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

// recordings has the number of cases in each file of testdata.
var recordings = map[string]int{"kubelet-1.34": 500, "kubelet-1.34-four-zones": 420, "kubelet-1.30-four-zones": 125}

func recorded(t *testing.T, name string) []Case {
	t.Helper()
	cases, err := Load("testdata/" + name + ".json.gz")
	testfiles.Must(t, err)
	if len(cases) != recordings[name] {
		t.Fatalf("%s has %d cases", name, len(cases))
	}
	return cases
}

func eachRecorded(t *testing.T, check func(name string, c Case)) {
	t.Helper()
	for name := range recordings {
		for i, c := range recorded(t, name) {
			check(fmt.Sprint(name, ", case ", i), c)
		}
	}
}

func TestFitAgreesWithTheRecordedKubelets(t *testing.T) {
	eachRecorded(t, func(name string, c Case) {
		result, err := c.Ask()
		if err != nil || result.Verdict == admission.Uncertain {
			t.Errorf("%s is %s %q: %v", name, result.Verdict, result.DependsOn, err)
		}
		// The comparison must notice another outcome.
		if c.Reason == "" {
			c.Given = map[string]Share{"app-0": {MemoryZones: []string{"node-9"}}}
		} else {
			c.Reason = ""
		}
		if _, err := c.Ask(); err == nil {
			t.Errorf("%s also agrees with an outcome that never happened", name)
		}
	})
}

func TestWithoutTheVersionNoOutcomeIsRuledOut(t *testing.T) {
	eachRecorded(t, func(name string, c Case) {
		c.Snapshot = bytes.Replace(c.Snapshot, []byte(`"kubeletVersion"`), []byte(`"unread"`), 1)
		if _, err := c.Ask(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	})
}

// A recording proves an option only if a model without that option fails on it.
func TestEachOptionDecidesSomeRecordedCase(t *testing.T) {
	cases := recorded(t, "kubelet-1.34-four-zones")
	for _, option := range []string{
		node.FullPCPUsOnlyOption, node.AcrossZonesOption, node.AcrossCoresOption, node.AlignBySocketOption,
		node.AlignByCacheOption, node.PreferClosestOption,
	} {
		on, off := fmt.Appendf(nil, `%q:"true"`, option), fmt.Appendf(nil, `%q:"false"`, option)
		decided := slices.DeleteFunc(slices.Clone(cases), func(c Case) bool {
			if !bytes.Contains(c.Snapshot, on) {
				return true
			}
			c.Snapshot = bytes.ReplaceAll(c.Snapshot, on, off)
			_, err := c.Ask()
			return err == nil
		})
		t.Logf("%s decides %d", option, len(decided))
		if len(decided) == 0 {
			t.Errorf("no case depends on %s", option)
		}
	}
}
