package ledger

import "github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"

// phase is how far the ledger has followed a pod that may hold something. The architecture page has the same table.
type phase int

const (
	// replacing is like bound, but List may still show an earlier pod of the same name. List has no UIDs to tell them
	// apart.
	replacing phase = iota
	// bound awaits its admission.
	bound
	// neverListed has started, and List has never shown it.
	neverListed
	// unrecorded is admitted, and the state files may lack what its init containers hold, or have lost all of it.
	unrecorded
	// admitted is charged for all that it holds.
	admitted
	// lost was admitted, and List no longer shows its holdings.
	lost
)

// evidence is what one reading says of a pod.
type evidence struct {
	// hasList tells that the kubelet was asked. The next three fields count only if it was.
	hasList bool
	// isListed tells that List has the pod's name, and listsHoldings that it shows something under that name.
	isListed, listsHoldings bool
	// isIdentified tells that the state files have those holdings under the pod's UID.
	isIdentified bool
	// managersAreStarting tells that List may show pods without their holdings.
	managersAreStarting bool
	// listMayBeShort tells that List may also leave pods out, as it does just after a restart.
	listMayBeShort bool

	// hasStarted tells that the Pod's status shows the end of its admission.
	hasStarted bool
	// filesShowAll tells that the state files show all that the kubelet usually pins for such a pod.
	// bothShowAll tells that they and List together do.
	filesShowAll, bothShowAll bool
	// filesMayLackInit tells that its init containers may hold more than the state files have shown.
	filesMayLackInit bool
	// awaitsReadmission tells that a new kubelet has lost the pod's entries, and has yet to allocate to it again.
	awaitsReadmission bool
	// heldBefore tells that it was known to hold something which List shows.
	heldBefore bool
}

// next returns the phase after one reading. Every transition is here.
func (p phase) next(e evidence) phase {
	if p == replacing && e.hasList && (e.isIdentified || !e.listsHoldings && !e.listMayBeShort) {
		p = bound
	}
	if !p.isPastAdmission() {
		// The kubelet sets the start time after the admission. So a List made after that shows all that the pod got, and
		// there is no need to predict what the kubelet pins.
		isListAfterStart := e.hasList && e.hasStarted
		switch {
		case isListAfterStart && !e.isListed:
			return neverListed
		case isListAfterStart && !e.managersAreStarting:
		case p == bound && e.bothShowAll:
		case p == replacing && e.filesShowAll:
		default:
			return p
		}
	}
	switch {
	case e.filesMayLackInit, e.awaitsReadmission:
		return unrecorded
	case p.isPastAdmission() && e.hasList && e.heldBefore && !e.listsHoldings:
		return lost
	case p == lost && !e.hasList:
		return lost
	}
	return admitted
}

func (p phase) isPastAdmission() bool { return p >= unrecorded }

// isFullyCharged tells that the pod holds no more than it is charged for, so that the fingerprint may match.
func (p phase) isFullyCharged() bool { return p >= admitted }

func (p phase) doubt() node.Doubt {
	return [...]node.Doubt{
		replacing:   node.AwaitsAdmission,
		bound:       node.AwaitsAdmission,
		neverListed: node.NeverListed,
		unrecorded:  node.NotInStateFiles,
		admitted:    node.NoDoubt,
		lost:        node.Lost,
	}[p]
}
