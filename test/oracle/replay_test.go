package oracle

import (
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

func TestFitAgreesWithTheRecordedKubelet(t *testing.T) {
	cases, err := Load("testdata/kubelet-1.34.json.gz")
	testfiles.Must(t, err)
	if len(cases) < 500 {
		t.Fatalf("only %d cases", len(cases))
	}
	for i, c := range cases {
		result, err := c.Ask()
		if err != nil || result.Verdict == admission.Uncertain {
			t.Errorf("case %d is %s %q %q: %v", i, result.Verdict, result.DependsOn, c.Reason, err)
		}
		// The comparison must notice another outcome.
		if c.Reason == "" {
			c.Given = map[string]Share{"app-0": {MemoryZones: []string{"node-2"}}}
		} else {
			c.Reason = ""
		}
		if _, err := c.Ask(); err == nil {
			t.Errorf("case %d also agrees with an outcome that never happened", i)
		}
	}
}
