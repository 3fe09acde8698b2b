package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/smallfile"
)

const (
	// execTimeout is well above doctor's wait for a pod in doubt.
	execTimeout = 2 * time.Minute
)

// exporter is the container that runs a node's exporter.
type exporter struct {
	pod       *corev1.Pod
	container corev1.Container
}

// askExporter runs a subcommand in a node's exporter, by kubectl exec. It returns the output even with an error.
func (s *session) askExporter(ctx context.Context, node string, subcommand ...string) ([]byte, error) {
	ctx, stop := command.UntilSignal(ctx)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, execTimeout)
	defer cancel()
	found, err := s.findExporter(ctx, strings.TrimPrefix(node, "node/"))
	if err != nil {
		return nil, err
	}
	target := []string{"exec", "--namespace=" + found.pod.Namespace, found.pod.Name, "--container=" + found.container.Name, "--"}
	kubectl := exec.CommandContext(ctx, "kubectl", slices.Concat(s.kubectlArgs(), target, found.commandLine(subcommand))...)
	var stderr bytes.Buffer
	kubectl.Stderr = &stderr
	kubectl.WaitDelay = time.Second
	stdout, err := kubectl.StdoutPipe()
	if err == nil {
		err = kubectl.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("run kubectl exec: %w", err)
	}
	content, readErr := smallfile.ReadAll(stdout, "the exporter's answer", snapshot.MaxBytes)
	if readErr != nil {
		cancel()
	}
	if err := errors.Join(readErr, kubectl.Wait()); err != nil {
		return content, fmt.Errorf("exec in pod %s/%s: %w: %s", found.pod.Namespace, found.pod.Name, err,
			strings.Join(strings.Fields(stderr.String()), " "))
	}
	for line := range strings.Lines(stderr.String()) {
		s.Stderr.Line(screen.Dim, strings.TrimSpace(line))
	}
	return content, nil
}

// findExporter looks in every namespace, unless --namespace names one.
func (s *session) findExporter(ctx context.Context, node string) (exporter, error) {
	client, err := s.connect()
	if err != nil {
		return exporter{}, err
	}
	selector := fields.SelectorFromSet(fields.Set{"spec.nodeName": node, "status.phase": string(corev1.PodRunning)})
	pods, err := client.Pods(ctx, s.overrides.Context.Namespace, metav1.ListOptions{FieldSelector: selector.String()})
	var found []exporter
	var names []string
	for _, pod := range pods {
		if i := slices.IndexFunc(pod.Spec.Containers, runsExporter); i >= 0 && pod.DeletionTimestamp == nil {
			found = append(found, exporter{pod, pod.Spec.Containers[i]})
			names = append(names, pod.Namespace+"/"+pod.Name)
		}
	}
	switch {
	case err != nil:
		return exporter{}, fmt.Errorf("find the exporter, whose namespace --namespace can name: %w", err)
	case len(found) == 0:
		return exporter{}, fmt.Errorf("no exporter is running on a node named %q; `%s nodes` lists the nodes", node, program)
	case len(found) > 1:
		return exporter{}, fmt.Errorf("more than one exporter is running on %s, so name a namespace with --namespace: %s",
			node, strings.Join(names, ", "))
	}
	return found[0], nil
}

func runsExporter(c corev1.Container) bool { return cluster.ProgramOf(c) == cluster.Exporter }

// commandLine returns the exporter's own command line with a subcommand added, so that the subcommand reads the same files
// and socket as the daemon.
func (e exporter) commandLine(subcommand []string) []string {
	own := slices.Concat(e.container.Command, e.container.Args)
	if len(e.container.Command) == 0 {
		own = slices.Insert(own, 0, string(cluster.Exporter))
	}
	// The kubelet expands $(NAME) in a container's arguments, and exec does not.
	podFields := map[string]string{
		"spec.nodeName": e.pod.Spec.NodeName, "metadata.namespace": e.pod.Namespace, "metadata.name": e.pod.Name,
		"status.podIP": e.pod.Status.PodIP, "status.hostIP": e.pod.Status.HostIP,
	}
	var variables []string
	for _, variable := range e.container.Env {
		if from := variable.ValueFrom; from == nil {
			variables = append(variables, "$("+variable.Name+")", variable.Value)
		} else if from.FieldRef != nil {
			variables = append(variables, "$("+variable.Name+")", podFields[from.FieldRef.FieldPath])
		}
	}
	expand := strings.NewReplacer(variables...)
	for i := range own {
		own[i] = expand.Replace(own[i])
	}
	return slices.Insert(own, 1, subcommand...)
}
