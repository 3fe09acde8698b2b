package plugin

import (
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
)

// session is what the flags of every command say.
type session struct {
	command.Process
	kubectlFlags *pflag.FlagSet
	rules        *clientcmd.ClientConfigLoadingRules
	overrides    clientcmd.ConfigOverrides
	rule         fingerprint.Rule
	// hasForeignFlag tells that the command line has a flag which the plugin does not take.
	hasForeignFlag bool
}

func newSession(p command.Process) *session {
	return &session{
		Process:      p,
		kubectlFlags: pflag.NewFlagSet("kubectl", pflag.ContinueOnError),
		rules:        clientcmd.NewDefaultClientConfigLoadingRules(),
		rule:         fingerprint.Rule{InformerMode: fingerprint.Dedicated, Generation: fingerprint.V035},
	}
}

func (s *session) addFlags(flags *pflag.FlagSet) {
	flags.Func("scheduler-informer-mode", "the scheduler's cache.informerMode, a `mode`: Dedicated (default) or Shared",
		s.rule.InformerMode.Set)
	flags.Func("scheduler-generation", "the scheduler's `release`: v0.35 (default) or master", s.rule.Generation.Set)

	s.kubectlFlags.StringVar(&s.rules.ExplicitPath, clientcmd.RecommendedConfigPathFlag, "", "Path to the kubeconfig file to use")
	s.kubectlFlags.IntP("v", "v", 0, "Log level of the kubectl that reaches a node")
	clientcmd.BindOverrideFlags(&s.overrides, s.kubectlFlags, clientcmd.RecommendedConfigOverrideFlags(""))
	flags.AddFlagSet(s.kubectlFlags)
}

func (s *session) connect() (*cluster.Client, error) {
	api, err := kube.ConnectWith(s.rules, &s.overrides)
	if err != nil {
		return nil, err
	}
	return cluster.NewClient(api.Config)
}

// kubectlArgs returns those of kubectl's flags that were given.
func (s *session) kubectlArgs() (args []string) {
	s.kubectlFlags.VisitAll(func(f *pflag.Flag) {
		if !f.Changed {
			return
		}
		values := []string{f.Value.String()}
		if list, isList := f.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			args = append(args, "--"+f.Name+"="+value)
		}
	})
	return args
}
