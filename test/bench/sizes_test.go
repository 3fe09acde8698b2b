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

	devices := r.newDeviceNode("many-devices", 60_000)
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

	// The first is just within the limit on a reply, and the second far past it. The target is the chart's limit.
	most := r.newDeviceNode("most-devices", 150_000)
	process, _ := r.startAnew(ours, most, 0)
	most.awaitPolls(2)
	results.add(measure{"150,000 device ids: peak RSS", " MiB", 256}, ours.name, r.usageOf(process.PID()).peakRSS)
	process.stop()
	tooMany := r.newDeviceNode("too-many-devices", 600_000)
	process = ours.start(tooMany)
	tooMany.awaitPolls(10)
	if len(process.Log.Lines("larger than the limit")) == 0 {
		b.Errorf("600,000 device ids are not refused:\n%s", &process.Log)
	}
	results.add(measure{"600,000 device ids, refused: peak RSS", " MiB", 256}, ours.name, r.usageOf(process.PID()).peakRSS)
	process.stop()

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

// Some GPU plugins report each MiB of memory as a device.
const vgpuMemory = corev1.ResourceName("example.com/vgpu-memory")

func holder(name string, count int) *corev1.Pod {
	return simkubelet.NewPod(name, simkubelet.NewContainer("app", simkubelet.Limits{"cpu": "2", "memory": "1Gi", vgpuMemory: fmt.Sprint(count)}))
}

// newDeviceNode returns a node with eight GPUs of so many ids in all. Twenty pods hold two thirds of them.
func (r *rig) newDeviceNode(name string, count int) *testNode {
	n := r.newNode(name, light)
	ids := make([]simkubelet.Device, count)
	for i := range ids {
		ids[i] = simkubelet.Device{ID: fmt.Sprintf("GPU-%032d-%d", i*8/count, i%(count/8)), Zones: []int{i * 2 / count}}
	}
	r.must(n.Kubelet.RegisterPlugin(vgpuMemory, ids))
	for i := range 20 {
		r.must(n.Run(r.ctx, holder(fmt.Sprint("holder-", i), count/30)))
	}
	return n
}

// awaitPolls waits for so many more calls for allocatable, and for the work that follows the last.
func (n *testNode) awaitPolls(count int) {
	for target := n.Kubelet.Calls().Allocatable + count; n.Kubelet.Calls().Allocatable < target; time.Sleep(quietGap) {
		n.rig.must(n.rig.ctx.Err())
	}
	time.Sleep(settle)
}
