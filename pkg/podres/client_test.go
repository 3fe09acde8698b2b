package podres_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/podres"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

func ExampleClient() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	kubelet, _ := simkubelet.New(dir, simkubelet.Options{})
	_ = kubelet.Start()
	defer kubelet.Stop()

	client := podres.NewClient("unix://" + kubelet.Socket)
	defer client.Close()
	snapshot, err := client.Read(context.Background())
	fmt.Println(len(snapshot.Pods), "pods,", len(snapshot.Allocatable.GetCpuIds()), "CPUs,", err)
	// Output: 0 pods, 7 CPUs, <nil>
}

func TestReplyMayPassGRPCsLimitButNotOurs(t *testing.T) {
	kubelet := simkubelet.StartForTest(t, simkubelet.Options{})
	client := podres.NewClient(kubelet.Socket)
	defer client.Close()
	read := func(size int) error {
		replies := kubelet.Replies()
		replies.List.PodResources = []*podresourcesv1.PodResources{{Name: strings.Repeat("x", size)}}
		kubelet.SetReplies(&replies)
		for {
			// A loaded machine can take longer to make such a reply than a call may last.
			if _, err := client.Read(t.Context()); err == nil || !strings.Contains(err.Error(), "in time") {
				return err
			}
		}
	}
	testfiles.Must(t, read(5<<20))
	testfiles.Refused(t, read(64<<20), "limit of 64 MiB")
}

func TestErrorsNameTheCallThePathAndTheCause(t *testing.T) {
	kubelet := simkubelet.StartForTest(t, simkubelet.Options{})
	expect := func(socket, method, cause string) {
		t.Helper()
		_, err := podres.NewClient(socket).Read(t.Context())
		testfiles.Refused(t, err, socket, cause)
		if call, ok := errors.AsType[*podres.CallError](err); !ok || call.Method != method {
			t.Errorf("%v is not a failure of %s", err, method)
		}
	}
	expect(filepath.Join(kubelet.Dir, "absent.sock"), "List", "not mounted")
	expect(kubelet.ConfigFile, "List", "not a socket")
	kubelet.SetFaults(simkubelet.Faults{Allocatable: simkubelet.Unimplemented})
	expect(kubelet.Socket, "GetAllocatableResources", "too old")
	kubelet.SetFaults(simkubelet.Faults{List: simkubelet.RateLimited})
	expect(kubelet.Socket, "List", "rate limit")
	kubelet.Stop()
	expect(kubelet.Socket, "List", "mounted as a file")
}
