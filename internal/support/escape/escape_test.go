package escape

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

func TestEveryControlIsEscapedAndReadsBack(t *testing.T) {
	for r := range rune(0xa0) {
		want := map[string]string{"name": "é😀" + string(r) + "x"}
		asJSON, err := JSON(want, " ")
		testfiles.Must(t, err)
		asYAML, err := YAML(want)
		testfiles.Must(t, err)
		var fromJSON, fromYAML map[string]string
		testfiles.Must(t, json.Unmarshal(asJSON, &fromJSON))
		testfiles.Must(t, yaml.Unmarshal(asYAML, &fromYAML))
		isRaw := strings.ContainsFunc(string(asJSON)+string(asYAML), func(r rune) bool { return r != '\n' && unicode.IsControl(r) })
		if isRaw || fromJSON["name"] != want["name"] || fromYAML["name"] != want["name"] {
			t.Errorf("%U gives %q and %q", r, asJSON, asYAML)
		}
	}
}
