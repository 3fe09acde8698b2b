package bench

import (
	"os"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/gateproc"
)

// pluginsScheduler is the name that deploy/scheduler gives scheduler-plugins.
const pluginsScheduler = "topology-aware"

// placers has kube-scheduler first, then scheduler-plugins if SCHEDULER names it, and then the two ways through the gate.
func (r *rig) placers() []placer {
	schedule := func(binary, config string) (stop func()) {
		scheduler, err := gateproc.StartScheduler(r.ctx, r.plane, binary, config, defaultQPS)
		r.must(err)
		r.Cleanup(scheduler.Kill)
		return scheduler.Kill
	}
	stock := gateproc.SchedulerBinary(r.plane)
	all := []placer{{"kube-scheduler", corev1.DefaultSchedulerName, func() func() { return schedule(stock, gateproc.PlainConfig) }, 0}}
	if binary := os.Getenv("SCHEDULER"); binary != "" {
		config, err := os.ReadFile("../../deploy/scheduler/config.yaml")
		r.must(err)
		all = append(all, placer{"scheduler-plugins", pluginsScheduler, func() func() { return schedule(binary, string(config)) }, 0})
	}
	// The webhook has two gates, as in the chart. The extender is that of the first.
	withGates := func(configFor func(*gateproc.Gate) string) func() func() {
		return func() func() {
			gates := []*gateproc.Gate{r.startGate(), r.startGate()}
			service, err := gateproc.StartService(r.ctx, gates...)
			r.must(err)
			r.must(service.RegisterWebhook(r.ctx))
			stop := schedule(stock, configFor(gates[0]))
			return func() {
				stop()
				r.must(gates[0].RemoveWebhook(r.ctx))
				r.must(service.Close())
				for _, gate := range gates {
					const bindings = `topology_gate_verdicts_total{verb="(?:bind|validate)",verdict="`
					progress("a gate refused %.0f bindings for want of room, %.0f for want of time and %.0f for nominees, and used %s of CPU",
						gate.Metric(r.ctx, bindings+"no"), gate.Metric(r.ctx, bindings+"objectIsBehind"),
						gate.Metric(r.ctx, bindings+"roomIs"), r.usageOf(gate.PID()).cpu)
					gate.Kill()
				}
			}
		}
	}
	return append(all,
		placer{"default scheduler, steered", corev1.DefaultSchedulerName, withGates(func(*gateproc.Gate) string { return gateproc.PlainConfig }), 1.25},
		placer{"the gate's scheduler", gateproc.SchedulerName, withGates(func(gate *gateproc.Gate) string {
			config, err := gate.SchedulerConfig(r.ctx)
			r.must(err)
			return config
		}), 1.5},
	)
}
