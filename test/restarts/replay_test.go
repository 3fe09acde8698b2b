package restarts

import (
	"path/filepath"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/recording"
)

func TestPreflightAgreesWithTheRecordedKubelet(t *testing.T) {
	files, err := filepath.Glob("testdata/*.json.gz")
	testfiles.Must(t, err)
	var restarts, deadly, killed, uncertain int
	for _, file := range files {
		cases, err := recording.Load[Case](file)
		testfiles.Must(t, err)
		for i, c := range cases {
			answer, err := c.Ask()
			if err != nil {
				t.Errorf("%s, restart %d: %v", file, i, err)
			}
			restarts++
			deadly += min(1, len(c.Killed))
			killed += len(c.Killed)
			for _, casualty := range answer.Casualties {
				if !casualty.IsCertain {
					uncertain++
				}
			}
		}
	}
	t.Logf("%d restarts, of which %d killed %d pods; %d pods were uncertain", restarts, deadly, killed, uncertain)
	if restarts < 30 || deadly < 7 || uncertain > killed {
		t.Error("these prove too little")
	}
}
