package gate

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var urgent = withPriority("high")

func (r rig) terminating() (names []string) {
	for _, pod := range r.list() {
		if pod.DeletionTimestamp != nil {
			names = append(names, pod.Name)
		}
	}
	return names
}

// expectPreemption has an urgent pod take the room of exactly these lingering victims, while their replacements wait.
func (r rig) expectPreemption(pod *corev1.Pod, victims ...*corev1.Pod) {
	r.t.Helper()
	var want []string
	for _, victim := range victims {
		want = append(want, victim.Name)
	}
	r.eventually("the evictions", func() bool { return len(r.terminating()) >= len(victims) })
	r.eventually("why to name the victims", func() bool {
		why, _ := r.plugin("why", pod.Name)
		return strings.Contains(why, "The gate is making room for it") && strings.Contains(why, "/"+want[0]+" (priority")
	})
	for _, victim := range victims {
		isPreempted := func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonPreemptionByScheduler }
		if !slices.ContainsFunc(r.get(victim).Status.Conditions, isPreempted) {
			r.t.Errorf("%s lacks the condition DisruptionTarget", victim.Name)
		}
		r.awaitEvent(victim, "Preempted")
		r.create(stock, victim.Name+"-again", int(victim.Spec.Containers[0].Resources.Requests.Cpu().Value()))
	}
	r.awaitEvent(pod, "Preempting", want[0])
	if got := r.terminating(); !slices.Equal(got, want) {
		r.t.Fatalf("the victims are %v, want %v", got, want)
	}
	for _, victim := range victims {
		r.release(victim)
	}
	r.timed("the binding after the victims' end", func() { r.awaitRunning(pod) })
	if got := slices.DeleteFunc(r.terminating(), func(name string) bool { return slices.Contains(want, name) }); len(got) > 0 {
		r.t.Errorf("%v were evicted too", got)
	}
}

// addFull adds a node that is too full for 6 CPUs, and returns the one pod whose end would make room in a zone.
// By the totals, a pod of a lower priority in the other zone would do.
func (r rig) addFull(suffix string) (victim *corev1.Pod) {
	n := r.addNode(suffix, usual)
	r.runOn(n, "keeps", 3, urgent)
	r.runOn(n, "wrong", 4, lingering)
	return r.runOn(n, "right", 6, lingering, withPriority("medium"))
}

// forgeVictim tells the webhook that the default scheduler is about to evict a pod from a node, and returns the answer.
func (r rig) forgeVictim(nodeName string) string {
	const review = `{"request": {"oldObject": {}, "object": {"spec": {"nodeName": %q}, "status": {"conditions": [
		{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler", "message": "default-scheduler: preempting"}]}}}}`
	url := "https://" + r.gate.WebhookAddress + "/validate/victim"
	_, answer, err := r.gate.Request(r.ctx(), http.MethodPost, url, fmt.Appendf(nil, review, nodeName))
	must(r.t, err)
	return string(answer)
}

// releaseAll lets the test's namespace be deleted.
func (r rig) releaseAll() {
	for _, pod := range r.list() {
		if len(pod.Finalizers) > 0 {
			r.release(&pod)
		}
	}
}

func TestPreemption(t *testing.T) {
	r := newCluster(t)
	r.createPriorityClass("high", 1000)
	r.createPriorityClass("medium", 500)
	r = r.start("--patience=1h")
	r.behindService(r.gate, r.addGate())
	r.apply("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: polite}, value: 1000, preemptionPolicy: Never}")

	for _, scheduler := range []string{ours, stock} {
		r.run("totals suffice under "+scheduler, func(r rig) {
			defer r.releaseAll()
			_, pods := r.addFragmented("a", lingering)
			r.expectPreemption(r.create(scheduler, "urgent", 8, urgent), pods[1])
		})
	}
	for _, scheduler := range []string{ours, stock} {
		r.run("the wrong zone under "+scheduler, func(r rig) {
			defer r.releaseAll()
			victim := r.addFull("a")
			r.expectPreemption(r.create(scheduler, "urgent", 6, urgent), victim)
		})
	}
	r.run("room that the scheduler rules out does not count", func(r rig) {
		defer r.releaseAll()
		// The gate does not look at the anti-affinity of other pods.
		r.runOn(r.addNode("roomy", usual), "repels", 1, urgent, func(pod *corev1.Pod) {
			term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{}}
			apart := &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term}}
			pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: apart}
		})
		victim := r.addFull("full")
		r.expectPreemption(r.create(stock, "urgent", 6, urgent), victim)
	})
	r.run("the default scheduler preempts for a pod that holds nothing", func(r rig) {
		defer r.releaseAll()
		n := r.addNode("a", usual)
		r.runOn(n, "keeps", 7, urgent)
		shared := func(pod *corev1.Pod) { pod.Spec.Containers[0].Resources.Limits = nil }
		// kube-scheduler 1.30.3 writes the preemptor's QoS class to the victim, so the two must have the same.
		victim := r.runOn(n, "victim", 7, lingering, shared)
		pod := r.create(stock, "urgent", 6, urgent, shared)
		r.awaitEvent(victim, "Preempted by pod "+string(pod.UID))
		r.release(victim)
		r.awaitRunning(pod)
	})
	r.run("replacements under another scheduler do not take the room", func(r rig) {
		defer r.releaseAll()
		n := r.addNode("a", usual)
		r.runOn(n, "keeps", 7, urgent)
		var victims []*corev1.Pod
		for i := range 3 {
			victims = append(victims, r.runOn(n, fmt.Sprint("low-", i), 2, lingering))
		}
		r.expectPreemption(r.create(ours, "urgent", 7, urgent), victims...)
	})
	r.run("a full node that is in doubt for a moment", func(r rig) {
		defer r.releaseAll()
		n := r.addNode("a", usual)
		r.runOn(n, "keeps", 7, urgent)
		must(r.t, syscall.Kill(n.exporter.PID(), syscall.SIGSTOP))
		victim := r.runOn(n, "victim", 7, lingering)
		pod := r.create(ours, "urgent", 7, urgent)
		r.awaitRefusal(pod, "Insufficient cpu")
		must(r.t, syscall.Kill(n.exporter.PID(), syscall.SIGCONT))
		r.expectPreemption(pod, victim)
	})
	r.run("the default scheduler is led to the best victims", func(r rig) {
		defer r.releaseAll()
		guarded := func(pod *corev1.Pod) { pod.Labels = map[string]string{"guarded": "true"} }
		r.addFragmented("a", lingering, guarded)
		r.apply("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {selector: {matchLabels: {guarded: 'true'}}}}")
		other := r.addNode("b", usual)
		r.runOn(other, "keeps", 4, urgent)
		victim := r.runOn(other, "victim", 4, lingering, withPriority("medium"))
		r.expectPreemption(r.create(stock, "urgent", 6, urgent), victim)
	})
	r.run("the default scheduler tries only a node that has no victims", func(r rig) {
		defer r.releaseAll()
		r.addFragmented("a", urgent)
		// The scheduler's choice says nothing about a node with other labels, so its better victims are spared.
		other := r.addNode("other", usual)
		r.patchNode(other.Name, `{"metadata": {"labels": {"pool": "other"}}}`)
		r.runOn(other, "spared-0", 7, lingering)
		r.runOn(other, "spared-1", 7, lingering)
		full := r.addNode("full", usual)
		r.runOn(full, "keeps", 7, urgent)
		victim := r.runOn(full, "victim", 7, lingering, withPriority("medium"))
		r.expectPreemption(r.create(stock, "urgent", 6, urgent), victim)
	})
	r.run("nobody is evicted without need", func(r rig) {
		defer r.releaseAll()
		n, _ := r.addFragmented("a", lingering)
		unmet := func(pod *corev1.Pod) {
			term := corev1.PodAffinityTerm{
				TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "absent"}},
			}
			affinity := &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term}}
			pod.Spec.Affinity = &corev1.Affinity{PodAffinity: affinity}
		}
		elsewhere := r.addLocalVolume("elsewhere")
		for _, scheduler := range []string{ours, stock} {
			r.awaitRefusal(r.create(scheduler, scheduler+"-polite", 6, withPriority("polite")), noZone)
			r.awaitRefusal(r.create(scheduler, scheduler+"-equal", 6), noZone)
			for name, rule := range map[string]func(*corev1.Pod){"-affinity": unmet, "-volume": elsewhere} {
				pod := r.create(scheduler, scheduler+name, 6, urgent, rule)
				r.awaitRefusal(pod, "0/1 nodes")
				r.expectText(r.forge(pod.Name, n.Name), `"allowed":false`)
			}
		}
		r.expectText(r.forgeVictim(n.Name), `"allowed":false`)
		r.expectRefusal(r.bind(r.create("other-scheduler", "of-another", 6, urgent), n), noZone)

		// The gate takes the pods by priority, so it is done with those above once it has steered this one.
		taint := fmt.Sprintf(`{"spec": {"taints": [{"key": %q, "effect": "NoSchedule"}]}}`, r.namespace)
		roomy := r.join("roomy", usual)
		r.patchNode(roomy.Name, taint)
		r.runner.Add(r.t.Context(), r.export(roomy).Node)
		tolerates := func(pod *corev1.Pod) {
			pod.Spec.Tolerations = []corev1.Toleration{{Key: r.namespace, Operator: "Exists"}}
		}
		r.expectOn(r.create(stock, "fits-elsewhere", 6, withPriority("medium"), tolerates), roomy)
		if got := r.terminating(); len(got) > 0 {
			r.t.Errorf("%v were evicted", got)
		}
	})
}
