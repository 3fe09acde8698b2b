// Package placement decides whether a pod may go to a node, where it goes best, and whose end would make room for it.
// The gate, why, fit and drain all ask it, so they cannot disagree. It is pure: no clock, logger or client.
//
// Start with Node.Bind in node.go. plan.go chooses among the nodes, and victims.go among the pods of one node.
package placement

import (
	"regexp"
	"strings"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
)

// Cause is what decides a pod's fate on a node. Metrics and the commands' JSON show these names.
type Cause string

// With these the pod is judged, and passes.
const (
	Fits Cause = "fits"
	// Uncertain is for a pod that the kubelet may admit or reject, as by a device plugin's choice.
	// Waiting would never settle that.
	Uncertain Cause = "uncertain"
)

// With these the pod lacks room.
const (
	NoZone       Cause = "noZoneHasRoom"
	NoWholeCores Cause = "noWholeCores"
	NodeFull     Cause = "nodeIsFull"
	NotAligned   Cause = "alignmentIsRequired"
)

// With these the pod waits for something other than room.
const (
	NewNode           Cause = "nodeIsNew"
	UnknownNode       Cause = "nodeIsUnknown"
	PodsOnTheirWay    Cause = "objectIsBehind"
	ZonesUnknown      Cause = "zonesAreUnknown"
	Restarting        Cause = "kubeletIsRestarting"
	Nominated         Cause = "roomIsPromised"
	InvalidAnnotation Cause = "annotationIsInvalid"
	Unconfirmed       Cause = "verdictIsUnconfirmed"
	// VictimsByZone is the answer to a scheduler that is about to evict a pod with no regard to zones.
	VictimsByZone Cause = "victimsAreChosenByZone"
)

// These are all the ways in which a pod passes unjudged. docs/gate.md has the same table.
const (
	// HoldsNothing is for a pod that the kubelet cannot reject for its zones.
	HoldsNothing Cause = "holdsNothing"
	// GateUnreachable and GateCutOff keep a broken gate from stopping the cluster. The second is for a webhook that has
	// been without the API server for longer than its patience.
	GateUnreachable Cause = "gateIsUnreachable"
	GateCutOff      Cause = "gateIsCutOff"
	// ObjectMissing and ObjectObsolete are for a node of which nothing has been known for longer than the patience.
	// A DaemonSet's pod and a critical one do not wait that long, since the exporter may need them.
	ObjectMissing  Cause = "objectIsMissing"
	ObjectObsolete Cause = "objectIsStale"
	// NeverRetried is for a scheduler that would leave a refused pod stranded.
	NeverRetried Cause = "schedulerNeverRetries"
)

// Unjudged lists those ways, but for HoldsNothing, which is no risk.
var Unjudged = []Cause{GateUnreachable, GateCutOff, ObjectMissing, ObjectObsolete, NeverRetried}

// refusals has the causes that keep a pod off. None has a number, since the scheduler groups nodes by equal reasons.
var refusals = map[Cause]string{
	NoZone:            "no zone has room",
	NoWholeCores:      "it cannot get whole cores",
	NodeFull:          "the node as a whole has no room",
	NotAligned:        "it requires alignment, and would not get it",
	NewNode:           "the node has just joined, and its zones are not known yet",
	UnknownNode:       "there is no such node",
	PodsOnTheirWay:    "other pods are on their way to the node's zones",
	ZonesUnknown:      "the node's object is out of date, and its Pods do not show which zones are free",
	Restarting:        "the node's kubelet is restarting",
	Nominated:         "the room is kept for a pod that is nominated to the node",
	InvalidAnnotation: "its annotation require-alignment is no boolean",
	Unconfirmed:       "the gate cannot confirm the node's state with the API server",
	VictimsByZone:     "the gate chooses the victims itself, so that they make room in a zone",
}

// Passes tells whether the pod may be bound.
func (c Cause) Passes() bool { return refusals[c] == "" }

// IsLackOfRoom tells whether only the end of other pods can change the cause.
func (c Cause) IsLackOfRoom() bool {
	return c == NoZone || c == NoWholeCores || c == NodeFull || c == NotAligned
}

// Summary says in words why the pod is kept off. It is empty for a cause that passes.
func (c Cause) Summary() string { return refusals[c] }

// Signature begins every message of the gate, so that users and other gates can tell whose it is.
const Signature = cluster.GateSignature

// ProbePod is the name in the dry run of a binding by which doctor tests the webhook. No such pod need exist.
const ProbePod = "topology-gate-probe"

// Refusal is the message for a refused binding. RefusedNode reads it back.
func Refusal(cause Cause, nodeName, detail string) string {
	message := Signature + cause.Summary() + " (" + nodeName + ")"
	if cause.IsLackOfRoom() {
		message = Signature + cause.Summary() + " on " + nodeName
	}
	if detail != "" {
		message += ": " + detail
	}
	return message
}

var nodeInRefusal = regexp.MustCompile(`^(?: on | \()([-.a-z0-9]+)`)

// RefusedNode finds a refusal in a scheduler's record of its last attempt, and returns the node's name or "".
// It looks only at the first signature, since the details after it can quote the pod's own text.
func RefusedNode(failureMessage string) string {
	_, refusal, _ := strings.Cut(failureMessage, Signature)
	for _, summary := range refusals {
		rest, isThis := strings.CutPrefix(refusal, summary)
		if match := nodeInRefusal.FindStringSubmatch(rest); isThis && match != nil {
			return match[1]
		}
	}
	return ""
}

// Decision is a cause with what goes with it.
type Decision struct {
	Cause
	// Score is from 0 to 10, as an extender's is. A pod that is not sure to fit gets 0.
	Score int64
	// ChangesAt is set if time alone may change the cause.
	ChangesAt time.Time
}
