package accounting

import (
	"slices"
	"strings"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

func TestFirstOfFindsADeviceFromAnyStart(t *testing.T) {
	var sorted []node.Device
	for i, id := range strings.Split("bbcdffgijjklnnop", "") {
		sorted = append(sorted, node.Device{ID: id, Zone: i})
	}
	for id := range strings.SplitSeq("abcdefghijklmnopq", "") {
		want := len(slices.DeleteFunc(slices.Clone(sorted), func(d node.Device) bool { return d.ID >= id }))
		for from := range len(sorted) + 1 {
			if got := firstOf(sorted, node.Device{ID: id, Zone: 3}, from); got != want {
				t.Errorf("%s from %d: got %d, want %d", id, from, got, want)
			}
		}
	}
}
