//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/realnode"
)

var secretValue = rand.Text()

// runSecretHolder starts a pod that mounts a Secret of the same name.
func runSecretHolder(t *testing.T, name string) {
	t.Helper()
	kubectl(t, "create", "secret", "generic", name, "--from-literal", "password="+secretValue)
	t.Cleanup(func() { kubectl(t, "delete", "secret", name) })
	pod := newPod(name)
	pod.Spec.Volumes = []corev1.Volume{{Name: "secret", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}}}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "secret", MountPath: "/secret"}}
	runPods(t, pod)
}

// credentialsUnder lists the files that hold the Secret or a private key. It looks as the guest's root, who can read
// whatever the container can.
func credentialsUnder(t *testing.T, dir string) string {
	t.Helper()
	return guest(t, fmt.Sprintf(`cd %s
		find . \( -path ./proc -o -path ./sys -o -path ./host/sys -o -path ./bin \) -prune -o -type f -print |
		while read -r file; do grep -l -e %s -e 'PRIVATE KEY-----' -e client-key-data "$file" || true; done`, dir, secretValue))
}

// asExporter returns a client with the token of the exporter's pod.
func asExporter(t *testing.T) *controlplane.Client {
	t.Helper()
	config := rest.AnonymousClientConfig(node.Config)
	config.BearerToken = execInExporter(t, "sh", "-c", `printf %s "$(</var/run/secrets/kubernetes.io/serviceaccount/token)"`)
	client, err := controlplane.NewClient(config)
	must(t, err)
	return client
}

func expectForbidden(t *testing.T, err error, reason string) {
	t.Helper()
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v, want Forbidden with %q", err, reason)
	}
}

func testNoCredentials(t *testing.T) {
	runSecretHolder(t, "neighbour")
	// The search finds them where they are.
	expectText(t, credentialsUnder(t, "/var/lib/kubelet"), "/password", "pki/kubelet.key")
	if found := credentialsUnder(t, exporterRoot); found != "" {
		t.Errorf("the exporter's container holds credentials:\n%s", found)
	}
	err := asExporter(t).Core().Get().Namespace(workloadNamespace).Resource("secrets").Name("neighbour").Do(deadline(t)).Error()
	expectForbidden(t, err, `cannot get resource "secrets"`)

	status := guest(t, "cat "+exporterRoot+"/proc/1/status")
	expectText(t, status, "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2")
	expectText(t, guest(t, `awk '{print $2, substr($4, 1, 2)}' `+exporterRoot+"/proc/1/mounts"), "/ ro\n", "/host/sys/devices ro\n")
}

func testOwnObjectOnly(t *testing.T) {
	const refusal = "only for the node that its token names"
	client := asExporter(t).Topologies()
	other, err := client.Get(deadline(t), realnode.Name, metav1.GetOptions{})
	must(t, err)
	other.ObjectMeta = metav1.ObjectMeta{Name: "worker-2"}
	_, err = client.Create(deadline(t), other, metav1.CreateOptions{})
	expectForbidden(t, err, refusal)

	other, err = node.Topologies().Create(deadline(t), other, metav1.CreateOptions{})
	must(t, err)
	t.Cleanup(func() { kubectl(t, "delete", "noderesourcetopologies", "worker-2") })
	other.Zones = other.Zones[:1]
	_, err = client.Update(deadline(t), other, metav1.UpdateOptions{})
	expectForbidden(t, err, refusal)
	expectForbidden(t, client.Delete(deadline(t), other.Name, metav1.DeleteOptions{}), "cannot delete")
}

func testOwnPodOnly(t *testing.T) {
	other := newPod("other")
	other.Spec.SchedulerName = "none"
	other, err := node.Pods(namespace).Create(deadline(t), other, metav1.CreateOptions{})
	must(t, err)
	t.Cleanup(func() { kubectl(t, "delete", "pod", "--namespace", namespace, "other") })
	_, err = asExporter(t).Pods(namespace).UpdateStatus(deadline(t), other, metav1.UpdateOptions{})
	expectForbidden(t, err, "only for the pod that its token names")
}
