//go:build e2e

package monitoring

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"
)

// alertExpressions returns each alert's expression by its name.
func alertExpressions(t *testing.T, rules string) map[string]string {
	t.Helper()
	data, err := os.ReadFile(rules)
	must(t, err)
	var file struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	must(t, yaml.Unmarshal(data, &file))
	expressions := map[string]string{}
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			expressions[rule.Alert] = rule.Expr
		}
	}
	return expressions
}

// The alerts wait for minutes, so their timing is tested on made-up series.
func TestAlertTiming(t *testing.T) {
	testAlertTiming(t, alertsFile, "testdata/alerts_test.yaml")
	testAlertTiming(t, gateAlertsFile, "testdata/gate-alerts_test.yaml")
}

func testAlertTiming(t *testing.T, rules, cases string) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if output, err := exec.CommandContext(ctx, "promtool", "test", "rules", cases).CombinedOutput(); err != nil {
		t.Fatalf("promtool: %v\n%s", err, output)
	}
	data, err := os.ReadFile(cases)
	must(t, err)
	for name := range alertExpressions(t, rules) {
		if !strings.Contains(string(data), name) {
			t.Errorf("%s has no case in %s", name, cases)
		}
	}
}
