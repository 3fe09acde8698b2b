// Package gather writes one archive for a ticket. It holds no Secret, and no value of an environment variable.
// Start at Write.
package gather

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/checkup"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/escape"
)

const (
	nodesAtOnce = 4
	// mostUnnamed bounds the nodes whose exporter's log is taken without their being named.
	mostUnnamed = 20
	logLines    = 5000
	logBytes    = 4 << 20
)

// Options say what to gather.
type Options struct {
	// Nodes are those to take a snapshot of.
	Nodes       []string
	NodeTimeout time.Duration
	// AskExporter runs a subcommand in a node's exporter. It returns the output even with an error.
	AskExporter func(ctx context.Context, node string, subcommand ...string) ([]byte, error)
	Rule        fingerprint.Rule
	// Dir is the one directory that every file of the archive is in.
	Dir string
	// OnFile is called for one file at a time, with the error if it could not be had.
	OnFile func(name string, err error)
}

// gathering is one run.
type gathering struct {
	Options
	client  *cluster.Client
	source  *cluster.Source
	archive *archive
}

// Write writes the archive, and returns the number of files that could not be had.
func Write(ctx context.Context, out io.Writer, client *cluster.Client, source *cluster.Source, options Options) (missing int, err error) {
	g := gathering{options, client, source, newArchive(out, options.Dir, options.OnFile)}
	g.gather(ctx)
	return len(g.archive.gaps), cmp.Or(ctx.Err(), g.archive.close())
}

func (g gathering) gather(ctx context.Context) {
	result := checkup.Run(ctx, g.client, g.source, checkup.Options{Rule: g.Rule})
	g.archive.add("findings.json", func() ([]byte, error) { return escape.JSON(result, "  ") })
	g.archive.add("objects.json", func() ([]byte, error) { return g.client.Raw(ctx, kube.TopologiesPath, nil) })
	pods := g.ourPods(ctx, result)
	g.archive.add("versions.json", func() ([]byte, error) { return g.versions(ctx, pods) })
	g.archive.add("events.json", func() ([]byte, error) { return g.events(ctx, pods) })
	g.addSettings(ctx, pods)
	g.archive.add("settings/workloads.yaml", func() ([]byte, error) { return g.workloads(ctx) })
	g.archive.add("settings/webhooks.yaml", func() ([]byte, error) { return g.webhooks(ctx) })

	var work errgroup.Group
	work.SetLimit(nodesAtOnce)
	fromNode := func(name string, fetch func(context.Context) ([]byte, error)) {
		work.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, g.NodeTimeout)
			defer cancel()
			g.archive.add(name, func() ([]byte, error) { return fetch(ctx) })
			return nil
		})
	}
	for _, name := range g.Nodes {
		fromNode("nodes/"+name+"/snapshot.json", func(ctx context.Context) ([]byte, error) {
			return g.AskExporter(ctx, name, "inspect", "--save", "-")
		})
		fromNode("nodes/"+name+"/doctor.json", func(ctx context.Context) ([]byte, error) { return g.doctor(ctx, name) })
	}
	for _, pod := range pods {
		for _, c := range slices.DeleteFunc(slices.Clone(pod.Spec.Containers), func(c corev1.Container) bool { return !isOurs(c) }) {
			name := fmt.Sprintf("logs/%s/%s/%s", pod.Namespace, pod.Name, c.Name)
			fromNode(name+".log", func(ctx context.Context) ([]byte, error) { return g.log(ctx, pod, c.Name, false) })
			if hasRestarted(pod, c.Name) {
				fromNode(name+".previous.log", func(ctx context.Context) ([]byte, error) { return g.log(ctx, pod, c.Name, true) })
			}
		}
	}
	_ = work.Wait() // The archive has the errors.
}

// ourPods returns the gates, and the exporters of the named nodes and of some others, those with findings first.
func (g gathering) ourPods(ctx context.Context, result checkup.Result) (pods []*corev1.Pod) {
	others := result.Nodes()
	for _, info := range g.source.NodeInfos() {
		if len(others) == 0 && info.Exporter() != nil {
			others = append(others, info.Name)
		}
	}
	chosen := sets.New(g.Nodes...).Insert(others[:min(len(others), mostUnnamed)]...)
	exporters := slices.DeleteFunc(g.source.PodsOf(cluster.Exporter), func(pod *cluster.Pod) bool { return !chosen.Has(pod.NodeName) })
	for _, pod := range append(exporters, g.source.PodsOf(cluster.Gate)...) {
		g.archive.add(fmt.Sprintf("settings/%s/pod-%s.yaml", pod.Name.Namespace, pod.Name.Name), func() ([]byte, error) {
			whole, err := g.client.Pod(ctx, pod.Name)
			if err != nil {
				return nil, err
			}
			pods = append(pods, whole)
			return escape.YAML(settingsOf(whole))
		})
	}
	return pods
}

func (g gathering) addSettings(ctx context.Context, pods []*corev1.Pod) {
	names := sets.New[node.PodName]()
	for _, pod := range pods {
		for _, name := range configMapsOf(pod) {
			names.Insert(node.PodName{Namespace: pod.Namespace, Name: name})
		}
	}
	for name := range names {
		g.archive.add(fmt.Sprintf("settings/%s/configmap-%s.yaml", name.Namespace, name.Name), func() ([]byte, error) {
			configMap, err := cluster.Get[corev1.ConfigMap](ctx, g.client,
				"/api/v1/namespaces/"+name.Namespace+"/configmaps/"+name.Name, nil)
			if err != nil {
				return nil, err
			}
			return escape.YAML(configMap.Data)
		})
	}
}

// doctor exits with 1 when it finds a fault, so only its output tells whether it ran.
func (g gathering) doctor(ctx context.Context, name string) ([]byte, error) {
	content, err := g.AskExporter(ctx, name, "doctor", "-o", "json")
	if json.Valid(content) {
		return content, nil
	}
	return nil, cmp.Or(err, errors.New("the answer is not JSON"))
}

func (g gathering) log(ctx context.Context, pod *corev1.Pod, container string, isPrevious bool) ([]byte, error) {
	return g.client.Raw(ctx, "/api/v1/namespaces/"+pod.Namespace+"/pods/"+pod.Name+"/log", map[string]string{
		"container": container, "previous": strconv.FormatBool(isPrevious), "tailLines": strconv.Itoa(logLines),
		"limitBytes": strconv.Itoa(logBytes),
	})
}

func hasRestarted(pod *corev1.Pod, container string) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
		return s.Name == container && s.RestartCount > 0
	})
}
