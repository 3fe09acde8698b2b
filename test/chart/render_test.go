//go:build e2e

// Package chart tests what the chart renders for each distribution and option. Run it with `make test-deploy`.
package chart

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const (
	chart      = "../../deploy/chart"
	everything = "testdata/everything.yaml"
)

// release holds the rendered documents by kind. Those of one kind are joined.
type release map[string]string

func try(t *testing.T, stdin, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func run(t *testing.T, stdin, program string, args ...string) string {
	t.Helper()
	output, err := try(t, stdin, program, args...)
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return output
}

func decode[T any](t *testing.T, document string) (object T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(document), &object); err != nil {
		t.Fatal(err)
	}
	return object
}

func template(t *testing.T, args ...string) string {
	t.Helper()
	return run(t, "", "helm", append([]string{"template", "exporter", chart, "--namespace", "default"}, args...)...)
}

func render(t *testing.T, valuesFile string) release {
	t.Helper()
	documents := release{}
	for document := range strings.SplitSeq(template(t, "--values", valuesFile), "\n---\n") {
		kind := decode[metav1.TypeMeta](t, document).Kind
		documents[kind] = strings.TrimPrefix(documents[kind]+"\n---\n"+document, "\n---\n")
	}
	return documents
}

// distributions lists their values files, the chart's own included.
func distributions(t *testing.T) []string {
	t.Helper()
	files, err := filepath.Glob(chart + "/distributions/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no distribution: %v", err)
	}
	return append(files, chart+"/values.yaml")
}

func forEach(t *testing.T, valuesFiles []string, test func(*testing.T, release)) {
	for _, file := range valuesFiles {
		t.Run(filepath.Base(file), func(t *testing.T) { test(t, render(t, file)) })
	}
}
