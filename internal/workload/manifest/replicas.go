package manifest

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// replicasOf multiplies the numbers on the way to a template, such as a JobSet's replicas and its Job's parallelism.
func replicasOf(spec place) (int, error) {
	total, isGiven := 1, false
	for at := &spec; at.parent != nil; at = at.parent {
		for _, key := range countKeys(*at) {
			text := at.parent.text(key)
			if text == "" {
				continue
			}
			count, err := strconv.Atoi(strings.TrimSpace(text))
			if err != nil || count < 0 || count > MaxReplicas || total*count > MaxReplicas {
				return 0, fmt.Errorf("%s is %.40q: expected a whole number, and at most %d pods in all", key, text, MaxReplicas)
			}
			// The leader is one of a LeaderWorkerSet's group, and may have a template of its own.
			if key == "size" && at.parent.get("leaderTemplate") != nil {
				count = max(0, count-1)
			}
			total *= count
			isGiven = true
		}
	}
	if !isGiven {
		return 0, nil
	}
	return total, nil
}

// countKeys returns the keys beside a place that multiply its pods.
func countKeys(at place) []string {
	if strings.EqualFold(at.key, "workerTemplate") {
		return []string{"replicas", "size"}
	}
	return []string{"replicas", "parallelism", "numOfHosts"}
}

// Rollout is how a Deployment replaces its pods.
type Rollout struct{ maxSurge, maxUnavailable intstr.IntOrString }

func (o *object) rollout() (*Rollout, error) {
	strategy := fieldsOf(fieldsOf(o.get("spec")).get("strategy"))
	if !strings.EqualFold(o.kind, "Deployment") || strings.EqualFold(strategy.text("type"), "Recreate") {
		return nil, nil
	}
	update := fieldsOf(strategy.get("rollingUpdate"))
	r := &Rollout{}
	for key, limit := range map[string]*intstr.IntOrString{"maxSurge": &r.maxSurge, "maxUnavailable": &r.maxUnavailable} {
		*limit = intstr.Parse(cmp.Or(update.text(key), "25%"))
		if count, err := intstr.GetScaledValueFromIntOrPercent(limit, 100, true); err != nil || count < 0 {
			return nil, fmt.Errorf("%s is %.40q: expected a whole number or a percentage", key, limit)
		}
	}
	return r, nil
}

// Limits returns how many pods a rollout may add to the replicas, and how many of those it may take away.
func (r Rollout) Limits(replicas int) (surge, unavailable int) {
	// Both were checked when they were read.
	surge, _ = intstr.GetScaledValueFromIntOrPercent(&r.maxSurge, replicas, true)
	unavailable, _ = intstr.GetScaledValueFromIntOrPercent(&r.maxUnavailable, replicas, false)
	return min(surge, replicas), unavailable
}

// podSuffixes has what a controller adds to its own name for a pod. Generated parts have no vowels.
var podSuffixes = map[string]*regexp.Regexp{
	"deployment":  regexp.MustCompile(`^[bcdf4-9]{1,10}-[b-df-hj-np-tv-xz24-9]{5}$`),
	"replicaset":  regexp.MustCompile(`^[b-df-hj-np-tv-xz24-9]{5}$`),
	"statefulset": regexp.MustCompile(`^[0-9]+$`),
}

// Owns tells by its name whether a pod is one of this template's replicas. A snapshot has neither labels nor owners.
func (t Template) Owns(pod node.PodName) bool {
	pattern := podSuffixes[strings.ToLower(t.Kind)]
	suffix, hasPrefix := strings.CutPrefix(pod.Name, t.Pod.Name+"-")
	return pattern != nil && hasPrefix && pod.Namespace == cmp.Or(t.Pod.Namespace, corev1.NamespaceDefault) && pattern.MatchString(suffix)
}
