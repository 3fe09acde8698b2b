// Package gather writes one archive for a ticket. It holds no Secret, and no value of an environment variable.
package gather

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/checkup"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/escape"
)

const (
	nodesAtOnce = 4
	// mostUnnamed bounds the nodes whose exporter's log is taken without their being named.
	mostUnnamed = 20
	logLines    = 5000
	logBytes    = 4 << 20
)

// Command is the subcommand.
type Command struct {
	// Nodes are those to take a snapshot of.
	Nodes []string
	// AskExporter runs a subcommand in a node's exporter. It returns the output even with an error.
	AskExporter func(ctx context.Context, node string, subcommand ...string) ([]byte, error)
	file        string
	nodeTimeout time.Duration
}

// Flags adds its flags.
func (c *Command) Flags(flags *flag.FlagSet) {
	flags.StringVar(&c.file, "output", "", "the archive's `file`, or - for standard output (default nrt-gather-TIME.tar.gz)")
	command.AddShorthand(flags, "o", "output")
	flags.DurationVar(&c.nodeTimeout, "node-timeout", 30*time.Second, "how long to wait for each answer from a node")
}

// gathering is one run.
type gathering struct {
	*Command
	client  *cluster.Client
	source  *cluster.Source
	archive *archive
}

// Run fails only if the cluster cannot be listed, or the archive cannot be written.
func (c *Command) Run(ctx context.Context, p command.Process, client *cluster.Client, rule fingerprint.Rule) error {
	p.Stderr.Line(screen.Dim, "listing the cluster")
	source, err := cluster.Load(ctx, client)
	if err != nil {
		return err
	}
	dir := "nrt-gather-" + time.Now().UTC().Format("20060102-150405")
	fill := func(out io.Writer) (gaps int, err error) {
		g := gathering{c, client, source, newArchive(out, dir, p.Stderr)}
		g.gather(ctx, rule)
		return len(g.archive.gaps), cmp.Or(ctx.Err(), g.archive.close())
	}
	if c.file == command.Stdin {
		_, err := fill(p.Stdout.Out)
		return err
	}
	name := cmp.Or(c.file, dir+".tar.gz")
	file, err := os.OpenFile(name, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	gaps, err := fill(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("%s is not whole: %w", name, err)
	}
	if gaps > 0 {
		p.Warn(screen.Count(gaps, "file") + " could not be had; missing.txt in the archive says why")
	}
	p.Stdout.Line(screen.Plain, "Wrote "+name)
	return nil
}

func (g gathering) gather(ctx context.Context, rule fingerprint.Rule) {
	result := checkup.Run(ctx, g.client, g.source, checkup.Options{Rule: rule})
	g.archive.add("findings.json", func() ([]byte, error) { return escape.JSON(result, "  ") })
	g.archive.add("objects.json", func() ([]byte, error) { return g.client.Raw(ctx, kube.TopologiesPath, nil) })
	pods := g.ourPods(ctx, result)
	g.archive.add("versions.json", func() ([]byte, error) { return g.versions(ctx, pods) })
	g.archive.add("events.json", func() ([]byte, error) { return g.events(ctx, pods) })
	g.addSettings(ctx, pods)

	var work errgroup.Group
	work.SetLimit(nodesAtOnce)
	fromNode := func(name string, fetch func(context.Context) ([]byte, error)) {
		work.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, g.nodeTimeout)
			defer cancel()
			g.archive.add(name, func() ([]byte, error) { return fetch(ctx) })
			return nil
		})
	}
	for _, name := range g.Nodes {
		fromNode("nodes/"+name+"/snapshot.json", func(ctx context.Context) ([]byte, error) { return g.AskExporter(ctx, name, "inspect", "--save", "-") })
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
	for _, m := range g.source.Members() {
		if len(others) == 0 && m.Exporter() != nil {
			others = append(others, m.Name)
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
			configMap, err := cluster.Get[corev1.ConfigMap](ctx, g.client, "/api/v1/namespaces/"+name.Namespace+"/configmaps/"+name.Name, nil)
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
		"container": container, "previous": strconv.FormatBool(isPrevious), "tailLines": strconv.Itoa(logLines), "limitBytes": strconv.Itoa(logBytes),
	})
}

func hasRestarted(pod *corev1.Pod, container string) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == container && s.RestartCount > 0 })
}
