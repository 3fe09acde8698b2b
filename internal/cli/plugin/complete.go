package plugin

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
)

const (
	// completerName is the program that kubectl runs to complete this plugin's arguments. A link to the plugin will do.
	completerName = "kubectl_complete-nrt"
	namesTimeout  = 10 * time.Second
)

var (
	pods         = corev1.SchemeGroupVersion.WithResource("pods")
	nodeResource = corev1.SchemeGroupVersion.WithResource("nodes")
	topologies   = v1alpha2.SchemeGroupVersion.WithResource("noderesourcetopologies")
)

// withCompletionRequest turns the arguments into cobra's completion request, if kubectl has run this program as its
// completer.
func withCompletionRequest(args []string) []string {
	if !strings.HasPrefix(filepath.Base(os.Args[0]), completerName) {
		return args
	}
	return slices.Insert(args, 0, cobra.ShellCompRequestCmd)
}

// addCompletion lets the shell complete names of nodes or pods for each command whose usage line has NODE or POD.
func (s *session) addCompletion(root *cobra.Command) {
	for _, c := range root.Commands() {
		c.ValidArgsFunction = func(c *cobra.Command, given []string, prefix string) ([]string, cobra.ShellCompDirective) {
			// An error is ignored, because a shell has nowhere to show it during completion.
			names, _ := s.namesFor(c)
			names = slices.DeleteFunc(names, func(name string) bool {
				return !strings.HasPrefix(name, prefix) || slices.Contains(given, name)
			})
			return names, cobra.ShellCompDirectiveNoFileComp
		}
	}
}

func (s *session) namesFor(c *cobra.Command) ([]string, error) {
	switch {
	case strings.Contains(c.Use, "NODE"):
		return s.names(c.Context(), topologies, "", labels.Everything())
	case strings.Contains(c.Use, "POD"):
		namespace, err := s.namespace()
		if err != nil {
			return nil, err
		}
		return s.names(c.Context(), pods, namespace, labels.Everything())
	}
	return nil, nil
}

// names lists the names of the objects that match a selector. It fetches only their metadata.
func (s *session) names(
	ctx context.Context, resource schema.GroupVersionResource, namespace string, selector labels.Selector,
) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, namesTimeout)
	defer cancel()
	api, err := kube.ConnectWith(s.rules, &s.overrides)
	if err != nil {
		return nil, err
	}
	client, err := metadata.NewForConfig(api.Config)
	if err != nil {
		return nil, err
	}
	list, err := client.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names, nil
}
