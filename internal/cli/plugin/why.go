package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/why"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

func (s *session) whyCommand() *cobra.Command {
	var c why.Command
	const summary = "Explain a Pending or rejected pod, or all those of a workload (deploy/NAME), of -l or of -A."
	return newCommand("why POD|KIND/NAME", summary, c.Flags, func(ctx context.Context, names []string) error {
		picksMany := c.Selector != "" || c.AllNamespaces
		if picksMany == (len(names) > 0) {
			return usageError{errors.New("name a pod or a workload, or else give -l or -A")}
		}
		client, err := s.connect()
		if err != nil {
			return err
		}
		namespace, err := s.namespace()
		if err != nil {
			return err
		}
		var pods []*corev1.Pod
		if picksMany {
			if c.AllNamespaces {
				namespace = metav1.NamespaceAll
			}
			pods, err = client.Pods(ctx, namespace, metav1.ListOptions{LabelSelector: c.Selector})
			if err != nil {
				return err
			}
		}
		for _, name := range names {
			named, isPod, err := s.podsNamed(ctx, client, namespace, name)
			if err != nil {
				return err
			}
			if isPod && len(names) == 1 {
				return c.Explain(ctx, s.Process, client, s.rule, named[0])
			}
			pods = append(pods, named...)
		}
		return c.ExplainAll(ctx, s.Process, client, s.rule, pods)
	})
}

func (s *session) namespace() (string, error) {
	namespace, _, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(s.rules, &s.overrides).Namespace()
	return namespace, err
}

// podsNamed takes NAME, kubectl's KIND/NAME, or NAMESPACE/NAME as these commands print it. A pod of that last form wins.
func (s *session) podsNamed(ctx context.Context, client *cluster.Client, namespace, arg string) (pods []*corev1.Pod, isPod bool,
	err error) {
	name := node.PodName{Namespace: namespace, Name: arg}
	prefix, rest, hasPrefix := strings.Cut(arg, "/")
	mayBeKind := hasPrefix && !slices.Contains([]string{"po", "pod", "pods"}, strings.ToLower(prefix))
	if hasPrefix {
		name.Name = rest
	}
	if mayBeKind {
		name.Namespace = prefix
	}
	pod, podErr := client.Pod(ctx, name)
	if podErr == nil {
		return []*corev1.Pod{pod}, true, nil
	}
	podErr = fmt.Errorf("namespace %s: %w", name.Namespace, podErr)
	// In deployment/web, the first part is tried as a namespace. A user who may read only one namespace gets a 403 for that.
	if !mayBeKind || !apierrors.IsNotFound(podErr) && !apierrors.IsForbidden(podErr) {
		return nil, false, podErr
	}
	workloads, err := s.workloads(client)
	if err != nil {
		return nil, false, err
	}
	pods, err = workloads.podsOf(ctx, namespace, prefix, rest)
	if meta.IsNoMatchError(err) {
		return nil, false, podErr
	}
	return pods, false, err
}
