package manifest

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

const (
	spec    = `{containers: [{name: app, resources: {limits: {cpu: 2, memory: 1Gi}}}]}`
	plain   = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\nspec: " + spec + "\n"
	service = "kind: Service\nmetadata: {name: web}\nspec: {ports: [{port: 80}], template: text}\n"
)

func parseOne(content, name string) (*corev1.Pod, error) {
	workload, err := Parse([]byte(content), Options{Workload: name})
	if err != nil {
		return nil, err
	}
	return workload.Templates[0].Pod, nil
}

func TestFormsOfOnePod(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	testfiles.Must(t, err)
	for name, content := range map[string]string{
		"plain":               plain,
		"BOM and CRLF":        "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":              wide,
		"among other objects": "---\n# Source: chart\n---\n" + service + "---\n" + plain + "---\n",
		"another letter case": strings.NewReplacer("spec", "Spec", "limits", "LIMITS", "Pod", "pod").Replace(plain),
		"JSON with tabs": "{\n\t\"metadata\": {\"name\": \"web\"},\n\t\"spec\": {\"containers\": [{\"name\": \"app\", \"resources\": " +
			"{\"limits\": {\"cpu\": \"2000m\", \"memory\": 1073741824}}}]}\n}",
		"from the cluster": plain + "status: {phase: Failed, qosClass: BestEffort}\n",
		"anchors": "x: &size {cpu: 1, memory: 1Gi}\nmetadata: {name: web}\nspec: {containers: [{name: app, resources: " +
			"{limits: {<<: *size, cpu: 2}}}]}",
		"Deployment":  "kind: Deployment\nmetadata: {name: web}\nspec: {template: {metadata: {labels: {a: b}}, spec: " + spec + "}}",
		"PodTemplate": "kind: PodTemplate\nmetadata: {name: web}\ntemplate: {spec: " + spec + "}",
		"beside a CRD, a claim and a ConfigMap": plain +
			"---\nkind: CustomResourceDefinition\nspec: {properties: {containers: {type: array}}}\n" +
			"---\nkind: PersistentVolumeClaim\nspec: {resources: {requests: {storage: 1Gi}}}\n---\nkind: ConfigMap\ndata: {image: " +
			"app, containers: two}",
		"a custom kind's own values": "apiVersion: serving.knative.dev/v1\nkind: Service\nmetadata: {name: web}\nspec: {template: {spec: " +
			"{containerConcurrency: 4, " + spec[1:] + "}}",
		"CronJob in a List": "kind: List\nitems:\n- {kind: CronJob, metadata: {name: web}, spec: {jobTemplate: {spec: " +
			"{template: {spec: " + spec + "}}}}}",
	} {
		t.Run(name, func(t *testing.T) {
			pod, err := parseOne(content, "")
			testfiles.Must(t, err)
			requests := pod.Spec.Containers[0].Resources.Requests
			if pod.Name != "web" || pod.Status.QOSClass != corev1.PodQOSGuaranteed ||
				requests.Cpu().Value() != 2 || requests.Memory().Value() != 1<<30 {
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
		if pod, err := parseOne("spec: "+spec, ""); err != nil || pod.Status.QOSClass != want {
			t.Errorf("%s: %v, %v", spec, pod, err)
		}
	}
}

func TestWorkloadPicksOneOfSeveral(t *testing.T) {
	content := []byte(plain + "---\nkind: Job\nmetadata: {name: web}\nspec: {template: {spec: {containers: [{name: once}]}}}")
	_, err := Parse(content, Options{})
	testfiles.Refused(t, err, "--workload", "pod/web, job/web")
	if pod, err := parseOne(string(content), "job/web"); err != nil || pod.Spec.Containers[0].Name != "once" {
		t.Error(pod, err)
	}
}

func TestEachTemplateIsFoundWithItsReplicas(t *testing.T) {
	const template = "{spec: " + spec + "}"
	for kind, test := range map[string]struct{ spec, want string }{
		"Pod": {spec, "a×0"},
		"Job": {"{parallelism: 4, template: T}", "a×4"},
		"JobSet": {
			"{replicatedJobs: [{name: driver, template: {spec: {template: T}}}, {name: workers, replicas: 2, template: {spec: {parallelism: " +
				"'3', template: T}}}]}",
			"a-driver×0 a-workers×6",
		},
		"LeaderWorkerSet": {"{replicas: 2, leaderWorkerTemplate: {size: 4, leaderTemplate: T, workerTemplate: T}}", "a-leader×2 a-worker×6"},
		"leaderless":      {"{replicas: 2, leaderWorkerTemplate: {size: 4, workerTemplate: T}}", "a×8"},
		"PyTorchJob": {
			"{pytorchReplicaSpecs: {Master: {replicas: 1, template: T}, Worker: {replicas: 7, template: T}}}", "a-master×1 a-worker×7",
		},
		"MPIJob": {
			"{slotsPerWorker: 2, mpiReplicaSpecs: {Launcher: {replicas: 1, template: T}, Worker: {replicas: 2, template: T}}}",
			"a-launcher×1 a-worker×2",
		},
		"RayCluster": {
			"{headGroupSpec: {template: T}, workerGroupSpecs: [{groupName: gpu, replicas: 3, numOfHosts: 2, template: T}]}",
			"a-head×0 a-gpu×6",
		},
		"Volcano": {"{minAvailable: 2, tasks: [{name: ps, replicas: 1, template: T}, {replicas: 2, template: T}]}", "a-ps×1 a-1×2"},
	} {
		body := strings.NewReplacer(": T,", ": "+template+",", ": T}", ": "+template+"}").Replace(test.spec)
		workload, err := Parse([]byte("kind: "+kind+"\nmetadata: {name: a}\nspec: "+body), Options{})
		var got []string
		for _, template := range workload.Templates {
			got = append(got, fmt.Sprint(template.Pod.Name, "×", template.Replicas))
		}
		if strings.Join(got, " ") != test.want || workload.Notes != nil {
			t.Errorf("%s: got %v, %q and %v, want %s", kind, got, workload.Notes, err, test.want)
		}
	}
}

func TestADeploymentsRolloutAndPods(t *testing.T) {
	deployment := func(strategy string) Template {
		workload, err := Parse([]byte("kind: Deployment\nmetadata: {name: web}\nspec: {strategy: "+strategy+", template: {spec: "+spec+"}}"),
			Options{})
		testfiles.Must(t, err)
		return workload.Templates[0]
	}
	for strategy, want := range map[string][2]int{"{}": {3, 2}, "{rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}": {1, 0},
		"{rollingUpdate: {maxSurge: 200%}}": {10, 2}} {
		if surge, unavailable := deployment(strategy).Rollout.Limits(10); [2]int{surge, unavailable} != want {
			t.Errorf("%s: got %d and %d, want %v", strategy, surge, unavailable, want)
		}
	}
	template := deployment("{type: Recreate}")
	if template.Rollout != nil {
		t.Error("a Deployment that is recreated has a surge")
	}
	for name, want := range map[string]bool{"web-7d9f8c6b5-x2x9k": true, "web-cache-7d9f8c6b5-x2x9k": false, "web-0": false, "web": false} {
		if template.Owns(node.PodName{Namespace: "default", Name: name}) != want || template.Owns(node.PodName{Namespace: "other", Name: name}) {
			t.Errorf("it owns %s: want %t, and only in its namespace", name, want)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	edited := func(old, replacement string) string { return strings.Replace(plain, old, replacement, 1) }
	for cause, content := range map[string]string{
		"no Pod":                  service,
		"expected YAML or JSON":   "a: [",
		`unknown field "limit"`:   edited("limits", "limit"),
		`"CPU" is not a resource`: edited("cpu", "CPU"),
		`containers[0].resources.limits.memory is "1GB"`: edited("1Gi", "1GB"),
		"above its limit":              edited("limits", "requests: {cpu: 3}, limits"),
		"needs a limit":                edited("limits", "requests: {example.com/gpu: 1}, limits"),
		"not a whole number":           edited("cpu: 2", "example.com/gpu: 0.5"),
		"is negative":                  edited("cpu: 2", "cpu: -2"),
		"above the limit of":           edited("cpu: 2", `cpu: "1e999999999"`),
		"a name of its own":            edited("name: app", "image: app"),
		"is not Always":                edited("name: app", "name: app, restartPolicy: always"),
		"virt-launcher":                "kind: VirtualMachine\nspec: {template: {spec: {domain: {cpu: {cores: 4}}}}}",
		"kubectl get pod NAME":         "kind: Workflow\nspec: {templates: [{container: {image: app}}]}",
		"pod/web, sparkapplication/pi": plain + "---\nkind: SparkApplication\nmetadata: {name: pi}\nspec: {image: spark}",
		`unknown field "limits"`:       "apiVersion: v1\nspec: {limits: {cpu: 1}, " + spec[1:],
		"cannot unmarshal object":      "spec: {containers: {name: app}}",
		"spec.b: it has no containers": "spec: {a: " + spec + ", b: {containers: []}}",
		`replicas is "many"`:           "spec: {replicas: many, template: {spec: " + spec + "}}",
		"150000 pods in all":           "spec: {replicas: 1000, template: {parallelism: 1000, spec: " + spec + "}}",
		`maxSurge is "some"`:           "kind: Deployment\nspec: {strategy: {rollingUpdate: {maxSurge: some}}, template: {spec: " + spec + "}}",
		"32 levels":                    strings.Repeat("{a: ", 40) + spec + strings.Repeat("}", 40),
		"256 containers":               edited("[", "["+strings.Repeat("{},", 300)),
	} {
		t.Run(cause, func(t *testing.T) {
			_, err := Parse([]byte(content), Options{})
			testfiles.Refused(t, err, cause)
		})
	}
}
