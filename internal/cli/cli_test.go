package cli

import (
	"strings"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
)

func TestChoose(t *testing.T) {
	for _, c := range []struct{ args, name, rest string }{
		{"", "", ""},
		{"/etc/rte -v=2", "", "/etc/rte -v=2"},
		{"doctor -v=2 /etc/rte", "doctor", "-v=2 /etc/rte"},
		{"--kubeconfig k -o json nodes -w", "nodes", "--kubeconfig k -o json -w"},
		{"--hostname nodes", "", "--hostname nodes"},
		{"nodes --context inspect", "nodes", "--context inspect"},
		{"help inspect", "inspect", "--help"},
	} {
		if chosen, rest := choose(strings.Fields(c.args)); chosen.name != c.name || strings.Join(rest, " ") != c.rest {
			t.Errorf("%q gives %q with %q", c.args, chosen.name, rest)
		}
	}
}

func TestHelpAndRefusals(t *testing.T) {
	for args, want := range map[string]struct {
		status         int
		stdout, stderr string
	}{
		"--help":                {command.ExitOK, "--patch-mode (default true)\n        accepted for compatibility", ""},
		"inspect -h":            {command.ExitOK, "-save file", ""},
		"doctor -o yaml":        {command.ExitError, "", "not one of table, json"},
		"--no-such\x1bflag":     {command.ExitError, "", `no-such\x1bflag; see --help`},
		"inspect --from absent": {command.ExitFailed, "", "absent: no such file"},
	} {
		var stdout, stderr strings.Builder
		p := command.Process{Getenv: func(string) string { return "" }, Stdout: screen.Screen{Out: &stdout}, Stderr: screen.Screen{Out: &stderr}}
		status := run(t.Context(), p, strings.Fields(args))
		if status != want.status || !strings.Contains(stdout.String(), want.stdout) || !strings.Contains(stderr.String(), want.stderr) {
			t.Errorf("%q: status %d\n%s\n%s", args, status, &stdout, &stderr)
		}
	}
}
