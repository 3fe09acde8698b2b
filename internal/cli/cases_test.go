package cli

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

// Each case is a snapshot and a manifest made after a public report. expect.tsv has the answer, and the reason for it.
// The answers are model-labelled, from Kubernetes' source.
func TestFitOnReportedCases(t *testing.T) {
	const dir = "testdata/fit-cases/"
	table, err := os.ReadFile(dir + "expect.tsv")
	testfiles.Must(t, err)
	for _, row := range slices.Collect(strings.Lines(string(table)))[1:] {
		fields := strings.Split(row, "\t")
		name, statuses, text, why := fields[0], strings.Split(fields[1], ","), fields[2], fields[3]
		t.Run(name, func(t *testing.T) {
			out, status := runFit(t, "", "--from", dir+name+".json", "-f", dir+name+"-pod.yaml")
			text, isUnwanted := strings.CutPrefix(text, "!")
			if !slices.Contains(statuses, strconv.Itoa(status)) || text != "-" && strings.Contains(out, text) == isUnwanted {
				t.Errorf("exit status %d with\n%s\nwant %s and %s: %s", status, out, fields[1], fields[2], why)
			}
		})
	}
}
