package nrt

import (
	"encoding/binary"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// podKey is a short hash of a pod's UID, or of its name if the exporter has no Pod object for it. On a node with sixty
// pods, the chance that a new pod has the key of one of them is four in a million.
type podKey struct {
	hash    [3]byte
	isOfUID bool
}

func keyOf(text string, isOfUID bool) podKey {
	return podKey{[3]byte(binary.LittleEndian.AppendUint64(nil, xxhash.Sum64String(text))), isOfUID}
}

// keysOf returns the keys under which an object can list a pod.
func keysOf(pod *node.Pod) [2]podKey {
	return [2]podKey{keyOf(string(pod.UID), true), keyOf(pod.Name.String(), false)}
}

// holder is a pod that the object lists as holding resources.
type holder struct {
	key podKey
	// isAccounted tells that the pod's admission is over, and that the numbers have all that it got.
	isAccounted bool
}

func holderOf(report *node.Report, pod node.ReportedPod) holder {
	isAccounted := pod.Doubt == node.NoDoubt || pod.Doubt == node.Lost
	if pod.Object != nil {
		return holder{keyOf(string(pod.Object.UID), true), isAccounted}
	}
	// If the exporter reads Pod objects and has none for this name, the pod has been deleted. Its entry must not make a
	// new pod of the same name look accounted for.
	return holder{keyOf(pod.Name.String(), false), isAccounted && !report.Reading.HasPodObjects}
}

// packHolders lists the pods that hold something, and the admitted pods that were expected to but got nothing.
//
// Most pods on a node are alike. So what they have in common, their shape, is written once. It is followed by what is
// each pod's own: its key, where its CPUs start, and the sizes of its memory blocks.
func packHolders(p *packer, report *node.Report) {
	byShape := map[string][]string{}
	var shape, own packer
	for _, pod := range report.Pods {
		h := holderOf(report, pod)
		mayBeExpected := pod.Object != nil && h.isAccounted && pod.Object.MayHold()
		if len(pod.Holdings) == 0 && (!mayBeExpected || !report.Inventory.PinsAnything(pod.Object)) {
			continue
		}
		shape = shape[:0]
		own = append(own[:0], h.key.hash[:]...)
		shape.flag(h.key.isOfUID)
		shape.flag(h.isAccounted)
		packShare(&shape, &own, report.Share(pod))
		byShape[string(shape)] = append(byShape[string(shape)], string(own))
	}
	put(p, len(byShape))
	for _, shape := range slices.Sorted(maps.Keys(byShape)) {
		p.text(shape)
		put(p, len(byShape[shape]))
		slices.Sort(byShape[shape])
		*p = append(*p, strings.Join(byShape[shape], "")...)
	}
}

func unpackHolders(u *unpacker, inventory *node.Inventory) (holders []holder) {
	for range u.count() {
		shared := u.text()
		for range u.count() {
			shape := &unpacker{rest: shared, workLeft: u.workLeft}
			var h holder
			copy(h.key.hash[:], u.bytes(len(h.key.hash)))
			h.key.isOfUID = shape.flag()
			h.isAccounted = shape.flag()
			share := unpackShare(shape, u, inventory)
			if u.isDamaged() {
				return nil
			}
			holders = append(holders, h)
			inventory.AssignedPods = append(inventory.AssignedPods, node.AssignedPod{Share: share})
		}
	}
	return holders
}

// A size is written in the largest of bytes, Ki, Mi and Gi that it is a whole number of.
const (
	bitsPerUnit = 10
	largestUnit = 3
)

func packShare(shape, own *packer, share node.Share) {
	packRuns(shape, own, share.CPUs)
	put(shape, len(share.Memory))
	for _, block := range share.Memory {
		unit := min(bits.TrailingZeros64(uint64(block.Bytes))/bitsPerUnit, largestUnit)
		put(shape, block.Kind)
		put(shape, block.Zones)
		put(shape, unit)
		put(own, block.Bytes>>(unit*bitsPerUnit))
	}
	put(shape, len(share.Devices))
	for _, devices := range share.Devices {
		put(shape, devices.Kind)
		put(shape, devices.Held, devices.Taken)
	}
}

func unpackShare(shape, own *unpacker, inventory *node.Inventory) node.Share {
	share := node.Share{CPUs: unpackRuns(shape, own, len(inventory.CPUs))}
	for range shape.count() {
		block := node.MemoryShare{Kind: shape.index(len(inventory.Memory)), Zones: unpackZones(shape, inventory)}
		shift := shape.atMost(largestUnit) * bitsPerUnit
		block.Bytes = own.atMost(node.MaxAmount>>shift) << shift
		share.Memory = append(share.Memory, block)
	}
	for range shape.count() {
		devices := node.DeviceShare{Kind: shape.index(len(inventory.Devices)), Held: shape.atMost(node.MaxAmount)}
		devices.Taken = shape.atMost(devices.Held)
		share.Devices = append(share.Devices, devices)
	}
	return share
}
