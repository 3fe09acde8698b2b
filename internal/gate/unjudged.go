package gate

import (
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
)

// logAgainAfter is how long one line stands for all the pods with its cause and node.
const logAgainAfter = 10 * time.Minute

// unjudgedBindings counts and logs the pods that were bound without a verdict.
//
// An API server that cannot reach the webhook tells nobody. But every judged binding leaves a reservation on its
// node's object, so a pod that is bound with none shows that no gate was asked.
type unjudgedBindings struct {
	log     *slog.Logger
	counter *prometheus.CounterVec

	mutex sync.Mutex
	// bound has the recent bindings, and reserved when each recent reservation was last seen.
	bound    []*cluster.Pod
	reserved map[types.UID]time.Time
	loggedAt map[causeOnNode]time.Time
}

type causeOnNode struct {
	cause placement.Cause
	node  string
}

func newUnjudgedBindings(log *slog.Logger, counter *prometheus.CounterVec) *unjudgedBindings {
	return &unjudgedBindings{log: log, counter: counter, reserved: map[types.UID]time.Time{}, loggedAt: map[causeOnNode]time.Time{}}
}

func (u *unjudgedBindings) report(cause placement.Cause, nodeName string) {
	u.counter.WithLabelValues(string(cause)).Inc()
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if key := (causeOnNode{cause, nodeName}); u.loggedAt[key].IsZero() {
		u.loggedAt[key] = time.Now()
		u.log.Warn("pods are bound unjudged, so the kubelet may reject them", "cause", cause, "node", nodeName)
	}
}

func (u *unjudgedBindings) noteReservation(uid types.UID) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.reserved[uid] = time.Now()
}

func (u *unjudgedBindings) noteBinding(pod *cluster.Pod) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.bound = append(u.bound, pod)
}

// forgetBindings is for an outage, in which their reservations may go unseen.
func (u *unjudgedBindings) forgetBindings() {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.bound = nil
}

// check reports the bindings whose reservation the watch of the objects would have brought by now.
func (u *unjudgedBindings) check() {
	for _, pod := range u.takeUnreserved() {
		u.report(placement.GateUnreachable, pod.NodeName)
	}
}

func (u *unjudgedBindings) takeUnreserved() (unreserved []*cluster.Pod) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	for len(u.bound) > 0 && time.Since(u.bound[0].SeenAt) > placement.ReservationLife {
		if u.reserved[u.bound[0].Metadata.UID].IsZero() {
			unreserved = append(unreserved, u.bound[0])
		}
		u.bound = u.bound[1:]
	}
	maps.DeleteFunc(u.reserved, func(_ types.UID, at time.Time) bool { return time.Since(at) > time.Minute })
	maps.DeleteFunc(u.loggedAt, func(_ causeOnNode, at time.Time) bool { return time.Since(at) > logAgainAfter })
	return unreserved
}
