package bench

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// BenchmarkSizes measures nodes that are extreme in one way.
func BenchmarkSizes(b *testing.B) {
	r, results := newRig(b), new(figures)
	defer func() { results.table().print(b) }()
	ours := r.contenders()[0]

	// Some GPU plugins report each MiB of memory as a device.
	devices := r.newNode("many-devices", light)
	const vgpuMemory = corev1.ResourceName("example.com/vgpu-memory")
	var ids []simkubelet.Device
	for i := range 60_000 {
		ids = append(ids, simkubelet.Device{ID: fmt.Sprintf("GPU-%032d-%d", i/7500, i%7500), Zones: []int{i / 30_000}})
	}
	r.must(devices.Kubelet.RegisterPlugin(vgpuMemory, ids))
	holder := func(name string, count int) *corev1.Pod {
		return simkubelet.NewPod(name, simkubelet.NewContainer("app", simkubelet.Limits{"cpu": "2", "memory": "1Gi", vgpuMemory: fmt.Sprint(count)}))
	}
	for i := range 20 {
		r.must(devices.Run(r.ctx, holder(fmt.Sprint("holder-", i), 2000)))
	}
	for seed := range seeds(b) {
		process, _ := r.startAnew(ours, devices, seed)
		time.Sleep(settle)
		pod, before := holder(fmt.Sprint("admitted-", seed), 1000), r.podUsage(process)
		r.must(devices.Run(r.ctx, pod))
		devices.awaitNumbers(devices.objects.Len() - 1)
		time.Sleep(settle)
		results.add(measure{"60,000 device ids: CPU from a binding to Running", " s", 0.1}, ours.name, (r.podUsage(process).cpu() - before.cpu()).Seconds())
		r.must(devices.Delete(r.ctx, pod))
		devices.awaitPolls(2)
		results.add(measure{"60,000 device ids: peak RSS", " MiB", 80}, ours.name, r.usageOf(process.PID()).peakRSS)
		process.stop()
	}

	jobs := r.newNode("many-jobs", usual)
	r.createMany(3000, func(i int) error {
		pod := dressed(simkubelet.GuaranteedPod(fmt.Sprint("job-", i), "2", "1Gi"))
		if err := jobs.Bind(r.ctx, pod); err != nil {
			return err
		}
		return jobs.SetPhase(r.ctx, pod, corev1.PodSucceeded)
	})
	for seed := range seeds(b) {
		process, _ := r.startAnew(ours, jobs, seed)
		jobs.churn(20, meanGap, false)
		results.add(measure{"3,000 finished Pods: peak RSS", " MiB", 48}, ours.name, r.usageOf(process.PID()).peakRSS)
		process.stop()
	}
}

// awaitPolls waits for so many more calls for allocatable, and for the work that follows the last.
func (n *testNode) awaitPolls(count int) {
	for target := n.Kubelet.Calls().Allocatable + count; n.Kubelet.Calls().Allocatable < target; time.Sleep(quietGap) {
		n.rig.must(n.rig.ctx.Err())
	}
	time.Sleep(settle)
}
