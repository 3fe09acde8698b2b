package manifest

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

const (
	spec    = `{containers: [{name: app, resources: {limits: {cpu: 2, memory: 1Gi}}}]}`
	plain   = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\nspec: " + spec + "\n"
	service = "kind: Service\nmetadata: {name: web}\nspec: {ports: [{port: 80}], template: text}\n"
)

func TestFormsOfOnePod(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	testfiles.Must(t, err)
	for name, content := range map[string]string{
		"plain":               plain,
		"BOM and CRLF":        "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":              wide,
		"among other objects": "---\n# Source: chart\n---\n" + service + "---\n" + plain + "---\n",
		"another letter case": strings.NewReplacer("spec", "Spec", "limits", "LIMITS", "Pod", "pod").Replace(plain),
		"JSON with tabs":      "{\n\t\"metadata\": {\"name\": \"web\"},\n\t\"spec\": {\"containers\": [{\"name\": \"app\", \"resources\": {\"limits\": {\"cpu\": \"2000m\", \"memory\": 1073741824}}}]}\n}",
		"from the cluster":    plain + "status: {phase: Failed, qosClass: BestEffort}\n",
		"anchors":             "x: &size {cpu: 1, memory: 1Gi}\nmetadata: {name: web}\nspec: {containers: [{name: app, resources: {limits: {<<: *size, cpu: 2}}}]}",
		"Deployment":          "kind: Deployment\nmetadata: {name: web}\nspec: {template: {metadata: {labels: {a: b}}, spec: " + spec + "}}",
		"PodTemplate":         "kind: PodTemplate\nmetadata: {name: web}\ntemplate: {spec: " + spec + "}",
		"CronJob in a List":   "kind: List\nitems:\n- {kind: CronJob, metadata: {name: web}, spec: {jobTemplate: {spec: {template: {spec: " + spec + "}}}}}",
	} {
		t.Run(name, func(t *testing.T) {
			pod, err := Parse([]byte(content), "")
			testfiles.Must(t, err)
			requests := pod.Spec.Containers[0].Resources.Requests
			if pod.Name != "web" || pod.Status.QOSClass != corev1.PodQOSGuaranteed || requests.Cpu().Value() != 2 || requests.Memory().Value() != 1<<30 {
				t.Errorf("%+v", pod)
			}
		})
	}
}

func TestQOSClass(t *testing.T) {
	for spec, want := range map[string]corev1.PodQOSClass{
		`{containers: [{name: a}]}`: corev1.PodQOSBestEffort,
		`{containers: [{name: a, resources: {requests: {cpu: 2, memory: 1Gi}}}]}`:                                corev1.PodQOSBurstable,
		`{containers: [{name: a, resources: {requests: {cpu: 0}, limits: {cpu: 2, memory: 1Gi}}}]}`:              corev1.PodQOSBurstable,
		`{initContainers: [{name: b}], containers: [{name: a, resources: {limits: {cpu: 2, memory: 1Gi}}}]}`:     corev1.PodQOSBurstable,
		`{resources: {limits: {cpu: 2, memory: 1Gi}}, containers: [{name: a}]}`:                                  corev1.PodQOSGuaranteed,
		`{resources: {limits: {cpu: 2, memory: 1Gi}}, containers: [{name: a, resources: {requests: {cpu: 1}}}]}`: corev1.PodQOSBurstable,
	} {
		if pod, err := Parse([]byte("spec: "+spec), ""); err != nil || pod.Status.QOSClass != want {
			t.Errorf("%s: %v, %v", spec, pod, err)
		}
	}
}

func TestWorkloadPicksOneOfSeveral(t *testing.T) {
	content := []byte(plain + "---\nkind: Job\nmetadata: {name: web}\nspec: {template: {spec: {containers: [{name: once}]}}}")
	_, err := Parse(content, "")
	testfiles.Refused(t, err, "--workload", "pod/web, job/web")
	if pod, err := Parse(content, "job/web"); err != nil || pod.Spec.Containers[0].Name != "once" {
		t.Error(pod, err)
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	edited := func(old, replacement string) string { return strings.Replace(plain, old, replacement, 1) }
	for cause, content := range map[string]string{
		"no Pod":                  service,
		"expected YAML or JSON":   "a: [",
		`unknown field "limit"`:   edited("limits", "limit"),
		`"CPU" is not a resource`: edited("cpu", "CPU"),
		"quantities must match":   edited("1Gi", "1GB"),
		"above its limit":         edited("limits", "requests: {cpu: 3}, limits"),
		"needs a limit":           edited("limits", "requests: {example.com/gpu: 1}, limits"),
		"not a whole number":      edited("cpu: 2", "example.com/gpu: 0.5"),
		"is negative":             edited("cpu: 2", "cpu: -2"),
		"above the limit of":      edited("cpu: 2", `cpu: "1e999999999"`),
		"a name of its own":       edited("name: app", "image: app"),
		"is not Always":           edited("name: app", "name: app, restartPolicy: always"),
		"256 containers":          edited("[", "["+strings.Repeat("{},", 300)),
	} {
		t.Run(cause, func(t *testing.T) {
			_, err := Parse([]byte(content), "")
			testfiles.Refused(t, err, cause)
		})
	}
}
