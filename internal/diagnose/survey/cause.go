package survey

// Cause is what decides the pod's fate on a node.
type Cause string

// The causes.
const (
	Fits         Cause = "fits"
	NotAligned   Cause = "notAligned"
	Uncertain    Cause = "uncertain"
	NoZone       Cause = "noZoneHasRoom"
	NoWholeCores Cause = "noWholeCores"
	NodeFull     Cause = "nodeIsFull"
	DeadPlugin   Cause = "deadDevicePlugin"
	Mismatch     Cause = "fingerprintDiffers"
	Stale        Cause = "objectIsStale"
	NoObject     Cause = "objectIsMissing"
	RuledOut     Cause = "ruledOut"
)

var causeOrder = []Cause{Fits, NotAligned, Uncertain, NoZone, NoWholeCores, NodeFull, DeadPlugin, Mismatch, Stale, NoObject, RuledOut}

var summaries = map[Cause]string{
	Fits:         "the kubelet would admit it",
	NotAligned:   "the pod is not Guaranteed, so nothing is aligned",
	Uncertain:    "it may or may not fit",
	NoZone:       "no zone has room",
	NoWholeCores: "it cannot get whole cores",
	NodeFull:     "the node as a whole has no room",
	DeadPlugin:   "a device plugin that it needs is dead",
	Mismatch:     "the fingerprint does not match, so the scheduler keeps its own, lower numbers",
	Stale:        "the object is stale, so its numbers are not used",
	NoObject:     "the object is missing; is the exporter running?",
	RuledOut:     "the pod may not go there",
}

// Summary says the cause in words that hold for any node.
func (c Cause) Summary() string { return summaries[c] }
