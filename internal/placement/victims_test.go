package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/clustertest"
)

func names(pods []*cluster.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Name.Name)
	}
	slices.Sort(names)
	return names
}

func preemptorOf(s *clustertest.Scene, whole *corev1.Pod, budgets ...cluster.Budget) Preemptor {
	return Preemptor{NewConstraints(cluster.TrimPod(whole), nil, s.Cache.NodeInfos()), budgets}
}

// cost is what kube-scheduler minimises: violations of the budget, the highest priority, and the number of victims.
type cost [3]int

// exhaustiveSearch tries every set of victims on the independent kubelet.
type exhaustiveSearch struct {
	*clustertest.Scene
	preemptor *corev1.Pod
	allowed   int
}

func (e exhaustiveSearch) runsAfter(victims []string) bool {
	kubelet := e.Kubelet.Clone()
	for _, running := range e.Pods {
		if running.DeletionTimestamp != nil || slices.Contains(victims, running.Name) {
			kubelet.End(running)
		}
	}
	return kubelet.Admit(e.preemptor)
}

// costOf is false if one of the victims may not be evicted.
func (e exhaustiveSearch) costOf(victims []string) (cost, bool) {
	c := cost{-e.allowed, -1, len(victims)}
	for _, running := range e.Pods {
		if !slices.Contains(victims, running.Name) {
			continue
		}
		if *running.Spec.Priority >= *e.preemptor.Spec.Priority || running.Annotations != nil || running.DeletionTimestamp != nil {
			return c, false
		}
		c[0] += len(running.Labels)
		c[1] = max(c[1], int(*running.Spec.Priority))
	}
	c[0] = max(0, c[0])
	return c, true
}

func (e exhaustiveSearch) best() (best cost, exists bool) {
	for set := range 1 << len(e.Pods) {
		var victims []string
		for i, running := range e.Pods {
			if set&(1<<i) != 0 {
				victims = append(victims, running.Name)
			}
		}
		if c, isLegal := e.costOf(victims); isLegal && e.runsAfter(victims) && (!exists || slices.Compare(c[:], best[:]) < 0) {
			best, exists = c, true
		}
	}
	return best, exists
}

func randomScene(random *rand.Rand) *clustertest.Scene {
	zones := []int{3 + random.IntN(6), 3 + random.IntN(6), 3 + random.IntN(6)}
	s := clustertest.NewScene(cluster.New(), "worker", zones[:2+random.IntN(2)]...)
	for i := range 9 {
		running := pod(fmt.Sprint("pod-", i), random.Int32N(4), 1+random.IntN(4))
		switch random.IntN(10) {
		case 0:
			running.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: running.Name}
		case 1:
			running.DeletionTimestamp = new(metav1.Now())
		case 2, 3, 4:
			running.Labels = map[string]string{"guarded": "true"}
		}
		if s.Kubelet.Clone().Admit(running) {
			s.Start(s.Bind(running))
		}
	}
	s.Publish()
	return s
}

func TestVictimsAgainstExhaustiveSearch(t *testing.T) {
	evictions := 0
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := randomScene(random)
		sizes := []int{2 + random.IntN(5), 1 + random.IntN(4)}
		search := exhaustiveSearch{s, pod("urgent", 1+random.Int32N(4), sizes[:1+random.IntN(2)]...), random.IntN(2)}
		budget := cluster.Budget{Namespace: "default", Selector: labels.SelectorFromSet(labels.Set{"guarded": "true"}), DisruptionsAllowed: search.allowed}
		got := preemptorOf(s, search.preemptor, budget).Victims(look(s))
		want, exists := search.best()
		if exists != (got != nil) {
			t.Fatalf("seed %d: got %+v, and a choice exists: %t", seed, got, exists)
		}
		if got == nil {
			continue
		}
		victims := names(got.Victims)
		evictions += len(victims)
		if c, isLegal := search.costOf(victims); !isLegal || c != want || !search.runsAfter(victims) {
			t.Fatalf("seed %d: %v cost %v and the best %v; legal: %t; the pod runs: %t", seed, victims, c, want, isLegal, search.runsAfter(victims))
		}
		for i := range victims {
			if search.runsAfter(slices.Concat(victims[:i], victims[i+1:])) {
				t.Fatalf("seed %d: of %v, %s could be spared", seed, victims, victims[i])
			}
		}
	}
	if evictions < 500 {
		t.Errorf("the seeds led to only %d evictions", evictions)
	}
}

func TestTheEstimateServesANodeOfManyPods(t *testing.T) {
	s := clustertest.NewScene(cluster.New(), "worker", 16, 16)
	for i := range 16 {
		s.Run(pod(fmt.Sprint("small-", i), 0, 1))
	}
	s.Run(pod("important", 5, 8), pod("a", 0, 4), pod("b", 0, 4))
	if got := names(preemptorOf(s, pod("urgent", 9, 8)).Victims(look(s)).Victims); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("the victims are %v", got)
	}
}

func TestNobodyIsEvictedInDoubt(t *testing.T) {
	for name, change := range map[string]func(*clustertest.Scene, *corev1.Pod){
		"": func(*clustertest.Scene, *corev1.Pod) {},
		"preemptionPolicy Never": func(_ *clustertest.Scene, urgent *corev1.Pod) {
			urgent.Spec.PreemptionPolicy = new(corev1.PreemptNever)
		},
		"a pod on its way":  func(s *clustertest.Scene, _ *corev1.Pod) { s.Bind(pod("coming", 0, 1)) },
		"a silent exporter": func(s *clustertest.Scene, _ *corev1.Pod) { s.Start(s.Bind(pod("unlisted", 0, 1))) },
		"an unmet selector": func(_ *clustertest.Scene, urgent *corev1.Pod) { urgent.Spec.NodeSelector = map[string]string{"a": "b"} },
		"an affinity to the victim": func(_ *clustertest.Scene, urgent *corev1.Pod) {
			term := corev1.PodAffinityTerm{LabelSelector: &metav1.LabelSelector{}, TopologyKey: corev1.LabelHostname}
			urgent.Spec.Affinity = &corev1.Affinity{
				PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term}},
			}
		},
	} {
		s := clustertest.NewScene(cluster.New(), "worker", 4, 2)
		s.Run(pod("victim", 0, 3))
		urgent := pod("urgent", 1, 4)
		change(s, urgent)
		if got := preemptorOf(s, urgent).BestCandidate([]Node{look(s)}); (got == nil) == (name == "") {
			t.Errorf("with %q: %+v", name, got)
		}
	}
}

func TestAdviceSparesSiblingsAndProtectedPods(t *testing.T) {
	s := clustertest.NewScene(cluster.New(), "worker", 4, 4, 4)
	sibling, guarded, waiting := pod("sibling", 0, 4), pod("guarded", 0, 4), pod("waiting", 0, 4)
	sibling.OwnerReferences = []metav1.OwnerReference{{Kind: "StatefulSet", Name: "db", Controller: new(true)}}
	waiting.OwnerReferences = sibling.OwnerReferences
	guarded.Labels = map[string]string{"guarded": "true"}
	s.Run(sibling, guarded, pod("a", 0, 2), pod("b", 0, 2))
	budget := cluster.Budget{Namespace: "default", Selector: labels.SelectorFromSet(guarded.Labels)}
	if got := names(preemptorOf(s, waiting, budget).PodsInTheWay(look(s)).Victims); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("the advice is to end %v", got)
	}
}

// preempting returns a waiting pod whose status names some victims, and stores it.
func preempting(s *clustertest.Scene, whole *corev1.Pod, victims ...*corev1.Pod) *corev1.Pod {
	var trimmed []*cluster.Pod
	for _, victim := range victims {
		trimmed = append(trimmed, cluster.TrimPod(victim))
	}
	message := string(cluster.NewPreemption(s.Kubelet.Name, trimmed))
	whole.Status.Conditions = []corev1.PodCondition{{Type: cluster.PreemptionCondition, Status: corev1.ConditionTrue, Message: message}}
	s.Cache.SetPod(whole)
	return whole
}

// The scheduler counts each of two such nominees against the other, so it binds neither until both have room.
func TestAVictimEndsIfAnotherNomineeCountsOnThat(t *testing.T) {
	s := clustertest.NewScene(cluster.New(), "worker", 8, 8)
	victim := pod("victim", 0, 7)
	s.Run(victim)
	older := preempting(s, pod("a", 10, 8), victim)
	younger := preempting(s, pod("b", 10, 8))
	if room := preemptorOf(s, older).FindRoom([]Node{look(s)}); room.Node != "" {
		t.Error("the older pod takes the room that was made for the younger")
	}
	if needed, _ := preemptorOf(s, older).Resume(look(s)); !slices.Equal(names(needed.Victims), []string{"victim"}) {
		t.Errorf("the older pod evicts %v", names(needed.Victims))
	}

	s.Cache.DeletePod(cluster.TrimPod(younger).Name)
	needed, _ := preemptorOf(s, older).Resume(look(s))
	if got := look(s).Narrowed(cluster.TrimPod(older), needed); got != cluster.NewPreemption("worker", nil) {
		t.Errorf("a victim that nobody needs is still named: %s", got)
	}
}
