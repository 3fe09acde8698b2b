package restarts

import (
	"path/filepath"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/recording"
)

// tally counts what the kubelet did, and where preflight was less than exact.
type tally struct {
	starts, reboots, refused, deadly, killed int
	// refusedUnjudged counts the refused starts for which preflight named only something that it could not judge.
	refusedUnjudged int
	// falseAlarms counts the starts that did no harm, and that preflight did not call safe.
	falseAlarms int
}

// replay asks preflight about each recorded start. Case.Ask fails for any answer that the kubelet contradicted.
func replay(t *testing.T, pattern string) (sum tally) {
	files, err := filepath.Glob(pattern)
	testfiles.Must(t, err)
	for _, file := range files {
		cases, err := recording.Load[Case](file)
		testfiles.Must(t, err)
		for i, c := range cases {
			answer, err := c.Ask()
			if err != nil {
				t.Errorf("%s, start %d: %v", file, i+1, err)
			}
			sum.starts++
			sum.killed += len(c.Killed)
			if c.Reboot {
				sum.reboots++
			}
			switch {
			case c.Refusal != "":
				sum.refused++
				if answer.Obstacle == "" {
					sum.refusedUnjudged++
				}
			case len(c.Killed) > 0:
				sum.deadly++
			case !answer.IsSafe():
				sum.falseAlarms++
				t.Logf("%s, start %d, is a false alarm: %s", file, i+1, answer.Summary())
			}
		}
	}
	return sum
}

// docs/preflight.md gives the figures of these two tests.

func TestRecordedRestartsBesideRandomPods(t *testing.T) {
	want := tally{starts: 30, deadly: 7, killed: 9, falseAlarms: 2}
	if got := replay(t, "testdata/restarts-*.json.gz"); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestRecordedChangesOfConfiguration(t *testing.T) {
	want := tally{starts: 41, reboots: 1, refused: 20, refusedUnjudged: 1, deadly: 4, killed: 6, falseAlarms: 4}
	if got := replay(t, "testdata/changes-*.json.gz"); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
