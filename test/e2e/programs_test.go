//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"testing"
)

// try runs a program from PATH at the top of the checkout, as the cluster's administrator.
func try(t *testing.T, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(deadline(t), program, args...)
	cmd.Dir = "../.."
	// HOME keeps the clients' caches out of the user's own.
	cmd.Env = append(os.Environ(), "KUBECONFIG="+node.Kubeconfig, "HOME="+node.Dir)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := try(t, program, args...)
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return output
}

func kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return run(t, "kubectl", args...)
}

func helm(t *testing.T, args ...string) string {
	t.Helper()
	return run(t, "helm", append(args, "--namespace", namespace)...)
}

func guest(t *testing.T, script string) string {
	t.Helper()
	output, err := node.Shell(deadline(t), script)
	must(t, err)
	return output
}
