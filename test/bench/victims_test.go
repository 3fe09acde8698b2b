package bench

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/clustertest"
)

// BenchmarkVictims times the choice of a node and its victims among 5,000 full nodes, with no API server.
func BenchmarkVictims(b *testing.B) {
	const nodes, choices = 5000, 21
	results := table{{"Seed", "Median", "Worst", "Target", ""}}
	defer results.print(b)
	for seed := range seeds(b) {
		random := rand.New(rand.NewPCG(seed+1, 0))
		cache := cluster.New()
		for i := range nodes {
			scene := &clustertest.Scene{Cache: cache, Kubelet: clustertest.NewKubelet(fmt.Sprint("node-", i), 32, 32)}
			cache.SetNode(scene.Kubelet.Node(0))
			for j := range 20 {
				if pod := clustertest.Pod(fmt.Sprint("pod-", i, "-", j), random.Int32N(4), 2+random.IntN(7)); scene.Kubelet.Clone().Admit(pod) {
					scene.Start(scene.Bind(pod))
				}
			}
			scene.Publish()
			cache.NodeInfo(scene.Kubelet.Name).Kubelet()
		}
		var took durations
		for i := range choices {
			urgent := cluster.TrimPod(clustertest.Pod("urgent", 1+int32(i%4), 12+i))
			began := time.Now()
			var all []placement.Node
			for _, n := range cache.NodeInfos() {
				all = append(all, placement.Node{NodeView: cache.View(n.Name), Now: began, Patience: placement.DefaultPatience})
			}
			preemptor := placement.Preemptor{Constraints: placement.NewConstraints(urgent, nil, nil)}
			room, best := preemptor.FindRoom(all), preemptor.BestCandidate(all)
			took = append(took, time.Since(began))
			if room.Node != "" || best == nil && i%4 == 3 {
				b.Fatalf("for %d CPUs there is room on %q, and the candidate is %v", 12+i, room.Node, best)
			}
		}
		median := took.percentile(50)
		results.add(fmt.Sprint(seed+1), ms(median), ms(took.percentile(100)), "200 ms", verdict(median < 200*time.Millisecond))
	}
}
