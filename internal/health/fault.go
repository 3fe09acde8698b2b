// Package health names the faults that an operator has to know of, and encodes the status in which an exporter
// publishes them. It is pure. Start at Fault.
package health

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Fault is a kind of finding. Scripts and the metric rte_finding rely on these names.
type Fault string

// The faults that an exporter publishes.
const (
	DeadDevicePlugin     Fault = "deadDevicePlugin"
	WaitingConfig        Fault = "configWaitsForRestart"
	KubeletWouldNotStart Fault = "kubeletWouldNotStart"
	DeadRelay            Fault = "deadRelay"
	PodsInDoubt          Fault = "podsInDoubt"
	LeakedCPUs           Fault = "leakedCPUs"
)

// Published lists them.
var Published = []Fault{DeadDevicePlugin, WaitingConfig, KubeletWouldNotStart, DeadRelay, PodsInDoubt, LeakedCPUs}

// The faults that are found from the API's objects, and that no exporter reports.
const (
	NoExporter         Fault = "exporterIsMissing"
	ExporterNotReady   Fault = "exporterIsNotReady"
	NoObject           Fault = "objectIsMissing"
	StaleObject        Fault = "objectIsStale"
	FingerprintDiffers Fault = "fingerprintDiffers"
	MixedPolicies      Fault = "policiesDiffer"
	BlindScheduler     Fault = "schedulerIgnoresZones"
	GateDown           Fault = "gateIsDown"
	GateUnreachable    Fault = "gateIsUnreachable"
	CertificateEnds    Fault = "gateCertificateExpires"
)

const askTheNode = "`kubectl nrt doctor NODE`"

var words = map[Fault]struct{ summary, remedy string }{
	DeadDevicePlugin: {"dead device plugin",
		"Start the device plugin's pod on the node, or read its log. " +
			"If the plugin is gone for good, remove its resource from the Node's status."},
	WaitingConfig: {"kubelet configuration waits for a restart",
		"Undo the change, or restart the kubelet. Drain the node first if a pod would die: `kubectl nrt preflight NODE` lists them all."},
	KubeletWouldNotStart: {"the kubelet would not start again",
		"Put the CPUs or hugepages back as they were. Or drain the node, stop the kubelet, remove the state file and start it again."},
	DeadRelay: {"dead relay",
		"Read the log of the relay container in the node's exporter pod. Meanwhile, new pods with init containers stay in doubt."},
	PodsInDoubt: {"pods long in doubt", "Run " + askTheNode + ", which has a remedy for each pod."},
	LeakedCPUs:  {"leaked CPUs", node.LeakRemedy},
	NoExporter:  {"no exporter is running", "Run the exporter on the node: check its DaemonSet's nodeSelector, tolerations and events."},
	ExporterNotReady: {"exporter is not ready",
		"Read the exporter's log, or run " + askTheNode + ". Its readiness follows the kubelet and the API server."},
	NoObject:    {"no object", "Run the exporter on the node. If it runs there, read its log."},
	StaleObject: {"object is stale", "Check that the exporter runs on the node, and read its log."},
	FingerprintDiffers: {"fingerprint differs",
		"It matters only to a scheduler that caches the objects. If you run one, give the exporter its informer mode and generation."},
	MixedPolicies: {"nodes of one pool have different policies",
		"Give the pool one kubelet configuration. Run `kubectl nrt preflight` before you restart a kubelet."},
	BlindScheduler: {"pinned pods under a scheduler that does not know zones",
		"Install the chart with gate.enabled=true. Such pods then get a node that has room, or wait, instead of dying."},
	GateDown: {"the gate is down",
		"Read the events and the log of the gate's Deployment. Until it is back, no binding is checked."},
	GateUnreachable: {"the gate's webhook judges no binding", "Run `kubectl nrt doctor`, which tests the webhook."},
	CertificateEnds: {"the gate's certificate is about to expire, or has",
		"Run helm upgrade, which renews the chart's own certificate, or renew yours. With an expired one, no binding is checked."},
}

// Summary says the fault in a few words. A newer exporter may publish one that has none.
func (f Fault) Summary() string { return cmp.Or(words[f].summary, string(f)) }

// Remedy says what to do, wherever the fault is.
func (f Fault) Remedy() string { return cmp.Or(words[f].remedy, "Run "+askTheNode+".") }

// OutdatesNumbers tells that the object may no longer be what the node has.
func (f Fault) OutdatesNumbers() bool {
	return f == NoExporter || f == ExporterNotReady || f == StaleObject
}

// Finding is one fault in one place.
type Finding struct {
	Fault Fault `json:"fault"`
	// IsFailure tells that pods will die, be placed wrongly, or not be placed at all. Anything else is a warning.
	IsFailure bool   `json:"failure"`
	Detail    string `json:"detail"`
}

// StatusAnnotation holds a Status, as JSON, on the object of an exporter that runs in a pod or has findings.
const StatusAnnotation = "resource-topology-exporter/status"

// Status is what an exporter says of itself and its node.
type Status struct {
	// PodPrefix is the start of NAMESPACE/NAME for the exporter's pod and its successors. It tells that there should be one.
	PodPrefix string    `json:"podPrefix,omitempty"`
	Findings  []Finding `json:"findings,omitempty"`
}

// StatusOf leaves out the random end of the pod's name, so that its replacement costs no write.
func StatusOf(pod node.PodName, findings []Finding) Status {
	if pod.Namespace == "" || pod.Name == "" {
		return Status{Findings: findings}
	}
	return Status{pod.Namespace + "/" + pod.Name[:strings.LastIndexByte(pod.Name, '-')+1], findings}
}

// Encode returns the annotation's value, or "" if there is nothing to say.
func (s Status) Encode() string {
	if s.PodPrefix == "" && len(s.Findings) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(s) // Strings always encode.
	return string(encoded)
}

// DecodeStatus takes a value that is not valid as no status.
func DecodeStatus(value string) Status {
	var s Status
	if err := json.Unmarshal([]byte(value), &s); err != nil {
		return Status{}
	}
	return s
}
