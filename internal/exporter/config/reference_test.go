package config

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

var update = flag.Bool("update", false, "rewrite the table in the reference page")

const referencePage = "../../../docs/reference.md"

func TestEveryFlagHasAKey(t *testing.T) {
	aboutTheFiles := []string{"config", "dump-config", "version"}
	for _, s := range defaults().settings() {
		if s.flag != "" && s.key == "" && !slices.Contains(aboutTheFiles, s.flag) {
			t.Errorf("--%s has no config key", s.flag)
		}
	}
}

func TestReferencePageListsEverySetting(t *testing.T) {
	const header = "| Flag | Key, and variable | Default | Meaning |\n| --- | --- | --- | --- |\n"
	code := func(prefix, text string) string {
		if text == "" {
			return ""
		}
		return "`" + prefix + text + "`"
	}
	var want strings.Builder
	for _, s := range defaults().settings() {
		fmt.Fprintf(&want, "| %s | %s | %s | %s |\n", code("--", s.flag),
			strings.TrimSpace(code("", s.key)+" "+code("$", s.env)), code("", s.value.get()), s.help)
	}
	page, err := os.ReadFile(referencePage)
	testfiles.Must(t, err)
	before, rest, _ := strings.Cut(string(page), header)
	got, after, _ := strings.Cut(rest, "\n#")
	if *update {
		testfiles.Must(t, os.WriteFile(referencePage, []byte(before+header+want.String()+"\n#"+after), 0o644))
	} else if got != want.String() {
		t.Errorf("%s is out of date: run go test ./internal/exporter/config -update", referencePage)
	}
}
