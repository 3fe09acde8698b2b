package main

import (
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/gate"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
)

type settings struct {
	gate.Options
	kubeconfig                                     string
	extenderAddress, webhookAddress, healthAddress string
	certFile, keyFile                              string
	verbosity                                      int
	printVersion                                   bool
}

func parse(args []string, help io.Writer) (settings, error) {
	var s settings
	flags := pflag.NewFlagSet("topology-gate", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.Usage = func() {
		const summary = "Keep a pod from being bound to a node whose kubelet would reject it, and find or make room for it."
		fmt.Fprint(help, "Usage: topology-gate [flags]\n\n", summary, "\n\n", flags.FlagUsages())
	}
	flags.StringVar(&s.kubeconfig, "kubeconfig", "", "the `file` that names the API server (default kubectl's, or the service account)")
	flags.StringVar(&s.extenderAddress, "extender-address", "", "serve the scheduler extender over HTTP on this loopback `host:port`")
	flags.StringVar(&s.webhookAddress, "webhook-address", "", "serve the webhook over HTTPS on this `host:port`")
	flags.StringVar(&s.certFile, "tls-cert-file", "", "the webhook's certificate; a new `file` takes effect at once")
	flags.StringVar(&s.keyFile, "tls-private-key-file", "", "the `file` with its key")
	flags.StringVar(&s.healthAddress, "health-address", "", "serve /healthz, /readyz and /metrics on this `host:port`")
	flags.StringVar(&s.SchedulerName, "scheduler-name", "", "the `name` of the scheduler that has the extender, which refusals advise")
	flags.DurationVar(&s.Patience, "patience", placement.DefaultPatience,
		"how long to wait for a node's first object, or for the API server, before letting pods through unjudged")
	flags.StringSliceVar(&s.Steered, "steered-schedulers", []string{corev1.DefaultSchedulerName},
		"nominate a node, or preempt, for the pods of the schedulers with these `names` that the webhook has refused")
	flags.BoolVar(&s.Preempts, "preemption", true, "evict pods of a lower priority to make room in a zone")
	flags.StringSliceVar(&s.NeverRetrying, "unjudged-schedulers", []string{"yunikorn"},
		"let the pods of the schedulers with these `names` pass, since they never retry a refused binding")
	flags.IntVarP(&s.verbosity, "v", "v", 0, "the log's `level`; 4 adds debug lines")
	flags.BoolVar(&s.printVersion, "version", false, "print the version and exit")
	err := flags.Parse(args)
	s.HasWebhook = s.webhookAddress != ""
	s.HasExtender = s.extenderAddress != ""
	switch {
	case err != nil || s.printVersion:
		return s, err
	case flags.NArg() > 0:
		return s, fmt.Errorf("%s is not a flag", flags.Arg(0))
	case s.extenderAddress == "" && s.webhookAddress == "":
		return s, errors.New("give --extender-address, --webhook-address, or both")
	case s.extenderAddress != "" && !isLoopback(s.extenderAddress):
		return s, errors.New("the extender can bind any pod to any node, so --extender-address must be on loopback, such as 127.0.0.1:8888")
	case s.webhookAddress != "" && (s.certFile == "" || s.keyFile == ""):
		return s, errors.New("--webhook-address needs --tls-cert-file and --tls-private-key-file")
	case s.Patience <= 0:
		return s, errors.New("--patience must be above zero")
	}
	return s, nil
}

func isLoopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	return err == nil && (host == "localhost" || net.ParseIP(host).IsLoopback())
}
