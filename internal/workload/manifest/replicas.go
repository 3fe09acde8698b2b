package manifest

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// replicasOf multiplies the numbers on the way to a template, such as a JobSet's replicas and its Job's parallelism.
func replicasOf(spec place) (int, error) {
	total, isGiven := 1, false
	// The walk starts below the spec, since a custom kind may have the number beside the containers.
	for at := (&place{parent: &spec}); at.parent != nil; at = at.parent {
		for _, key := range countKeys(*at) {
			if at.parent.text(key) == "" {
				continue
			}
			count, err := countAt(at.parent.fields, key)
			if err != nil {
				return 0, err
			}
			// A Job runs no more pods at once than it needs completions.
			if key == "parallelism" && at.parent.text("completions") != "" {
				completions, err := countAt(at.parent.fields, "completions")
				if err != nil {
					return 0, err
				}
				count = min(count, completions)
			}
			if total*count > MaxReplicas {
				return 0, fmt.Errorf("with its %s it has more than the limit of %d pods in all", key, MaxReplicas)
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

func countAt(f fields, key string) (int, error) {
	count, err := strconv.ParseInt(strings.TrimSpace(f.text(key)), 10, 32)
	if err != nil || count < 0 {
		return 0, fmt.Errorf("%s is %.40q: expected a whole number", key, f.text(key))
	}
	return int(count), nil
}

// countKeys returns the keys beside a place that multiply its pods.
func countKeys(at place) []string {
	if strings.EqualFold(at.key, "workerTemplate") {
		return []string{"replicas", "size"}
	}
	if at.parent.get("replicas") == nil {
		return []string{"minReplicas", "parallelism", "numOfHosts"}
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
func (t *Template) Owns(pod node.PodName) bool {
	pattern := podSuffixes[strings.ToLower(t.Kind)]
	suffix, hasPrefix := strings.CutPrefix(pod.Name, t.Pod.Name+"-")
	return pattern != nil && hasPrefix && pod.Namespace == t.Namespace && pattern.MatchString(suffix)
}
