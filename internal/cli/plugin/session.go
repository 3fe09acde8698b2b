package plugin

import (
	"io"

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
)

// session is what the flags of every command say.
type session struct {
	command.Process
	common, kubectlFlags *pflag.FlagSet

	rules        *clientcmd.ClientConfigLoadingRules
	overrides    clientcmd.ConfigOverrides
	rule         fingerprint.Rule
	printVersion bool
}

func newSession(p command.Process) *session {
	s := &session{
		Process: p, common: pflag.NewFlagSet("", pflag.ContinueOnError), kubectlFlags: pflag.NewFlagSet("", pflag.ContinueOnError),
		rules: clientcmd.NewDefaultClientConfigLoadingRules(), rule: fingerprint.Rule{InformerMode: fingerprint.Dedicated, Generation: fingerprint.V035},
	}
	s.common.Func("scheduler-informer-mode", "the scheduler's cache.informerMode, a `mode`: Dedicated (default) or Shared", s.rule.InformerMode.Set)
	s.common.Func("scheduler-generation", "the scheduler's `release`: v0.35 (default) or master", s.rule.Generation.Set)
	s.common.BoolVar(&s.printVersion, "version", false, "print the version and exit")

	s.kubectlFlags.StringVar(&s.rules.ExplicitPath, clientcmd.RecommendedConfigPathFlag, "", "Path to the kubeconfig file to use")
	s.kubectlFlags.IntP("v", "v", 0, "Log level of the kubectl that reaches a node")
	clientcmd.BindOverrideFlags(&s.overrides, s.kubectlFlags, clientcmd.RecommendedConfigOverrideFlags(""))
	return s
}

func (s *session) flagsOf(c subcommand) *pflag.FlagSet {
	flags := c.ownFlags()
	flags.AddFlagSet(s.common)
	flags.AddFlagSet(s.kubectlFlags)
	flags.SetOutput(io.Discard)
	return flags
}

func (s *session) kubeconfig() clientcmd.ClientConfig {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(s.rules, &s.overrides)
}

func (s *session) connect() (*kube.Client, error) {
	return kube.ConnectWith(s.rules, &s.overrides)
}

// kubectlArgs returns those of kubectl's flags that were given.
func (s *session) kubectlArgs() (args []string) {
	s.kubectlFlags.VisitAll(func(f *pflag.Flag) {
		values := []string{f.Value.String()}
		if list, isList := f.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			if f.Changed {
				args = append(args, "--"+f.Name+"="+value)
			}
		}
	})
	return args
}
