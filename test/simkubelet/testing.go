package simkubelet

import (
	"os"
	"testing"
)

// StartForTest returns a serving kubelet that ends with the test.
func StartForTest(t testing.TB, options Options) *Kubelet {
	t.Helper()
	// A test's own directory can be too long for a socket.
	root, err := os.MkdirTemp("", "kubelet-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	kubelet, err := New(root, options)
	if err == nil {
		err = kubelet.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(kubelet.Stop)
	return kubelet
}
