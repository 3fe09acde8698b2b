package plugin

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

func runPreflight(t *testing.T, stdin string, args ...string) (status int, output string) {
	var out strings.Builder
	s := newSession(command.Process{Stdin: strings.NewReader(stdin), Stdout: screen.Screen{Out: &out}, Stderr: screen.Screen{Out: &out}})
	root := s.rootCommand()
	root.SetArgs(append([]string{"preflight"}, args...))
	status = s.Exit(program, root.ExecuteContext(t.Context()), command.ExitError)
	return status, out.String()
}

const preflightCases = "testdata/preflight-cases/"

// Each case is a snapshot made after a public report. expect.tsv has the model-labelled answer, and the reason for it.
func TestPreflightOnReportedCases(t *testing.T) {
	table, err := os.ReadFile(preflightCases + "expect.tsv")
	testfiles.Must(t, err)
	for _, row := range slices.Collect(strings.Lines(string(table)))[1:] {
		fields := strings.Split(row, "\t")
		name, want, why, flags := fields[0], fields[1], fields[3], strings.Fields(fields[4])
		text, isUnwanted := strings.CutPrefix(fields[2], "!")
		t.Run(name, func(t *testing.T) {
			status, out := runPreflight(t, "", append(flags, "--from", preflightCases+name+".json")...)
			if strconv.Itoa(status) != want || strings.Contains(out, text) == isUnwanted {
				t.Errorf("exit status %d with\n%s\nwant %s and %s: %s", status, out, want, fields[2], why)
			}
		})
	}
}

func TestPreflightTakesACandidate(t *testing.T) {
	const header = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
	const whole = header + "cpuManagerPolicy: static\ntopologyManagerPolicy: restricted\n"
	for _, c := range []struct {
		flags, content string
		status         int
		text           string
	}{
		{"--drop-in=-", header + "topologyManagerPolicy: restricted", 0, "from single-numa-node to restricted"},
		{"--drop-in=-", header + "reservedSystemCPUs: 0-1,8", 1, "gives containers the CPUs 1"},
		{"--drop-in=-", header + "\"\\e[2J\": 1", 1, `\x1b[2J`},
		{"--config=-", whole + "reservedSystemCPUs: 0,8", 0, "would kill no pod"},
		{"--config=-", whole, 1, "static needs reservedSystemCPUs"},
		{"--config=- --drop-in=-", whole, 2, "only one of"},
		{"--config=absent.yaml", "", 2, "absent.yaml"},
		{"-l pool=gpu", "", 2, "cannot be combined"},
	} {
		status, out := runPreflight(t, c.content, append(strings.Fields(c.flags), "--from", preflightCases+"reboot-with-devices.json")...)
		if status != c.status || !strings.Contains(out, c.text) {
			t.Errorf("%s with %q: exit status %d with\n%s", c.flags, c.content, status, out)
		}
	}
}
