package cpulist

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/utils/cpuset"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

func TestParseRefusesByName(t *testing.T) {
	for list, cause := range map[string]string{
		"0-4000000000":                        "limit of id 65535",
		"99999999999999999999999":             "limit of id 65535",
		strings.Repeat("0-65535,", 999) + "0": "limit of 65536 ids",
		"3-1":                                 "ascending range",
		"1,,2":                                "neither an id",
		"-1":                                  "neither an id",
	} {
		_, err := Parse(list)
		testfiles.Refused(t, err, cause)
	}
}

func TestHugeRangeIsNotExpanded(t *testing.T) {
	// Expanding it would grow a slice some fifty times. The error takes a few allocations.
	if allocations := testing.AllocsPerRun(10, func() { _, _ = Parse("0-4000000000") }); allocations > 10 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzParseAgreesWithTheKubelets(f *testing.F) {
	for _, seed := range []string{"", "0", "0-3,8,10-11", "7,1-2,2", "65535", "0-4000000000", "1-", "a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		ids, err := Parse(list)
		if err != nil {
			return
		}
		theirs, err := cpuset.Parse(list)
		if err != nil || !slices.Equal(ids, theirs.List()) {
			t.Fatalf("Parse(%q) = %v, and cpuset gives %v, %v", list, ids, theirs, err)
		}
		if again, err := Parse(Format(ids)); err != nil || !slices.Equal(again, ids) {
			t.Fatalf("%v came back as %v, %v", ids, again, err)
		}
	})
}
