package nrt

import "encoding/binary"

// maxWork bounds how many numbers and CPUs one object may decode to, so that a damaged one cannot use up memory. The
// largest real nodes need a tenth of it.
const maxWork = 1 << 19

// packer writes the numbers of the inventory attribute, each as a varint.
type packer []byte

func put[T ~int | ~int32 | ~int64 | ~uint64](p *packer, numbers ...T) {
	for _, number := range numbers {
		*p = binary.AppendUvarint(*p, uint64(number))
	}
}

func (p *packer) flag(isSet bool) {
	if isSet {
		put(p, 1)
	} else {
		put(p, 0)
	}
}

func (p *packer) text(text string) {
	put(p, len(text))
	*p = append(*p, text...)
}

// unpacker reads what packer wrote. Once a value is out of range it returns only zeros, so its caller need check
// isDamaged only at the end.
type unpacker struct {
	rest []byte
	// workLeft is shared by all unpackers of one object. It is negative once the object has turned out damaged.
	workLeft *int
}

func (u *unpacker) isDamaged() bool { return *u.workLeft < 0 }

func (u *unpacker) require(holds bool) {
	if !holds {
		*u.workLeft = -1
	}
}

func (u *unpacker) number() uint64 {
	number, size := binary.Uvarint(u.rest)
	*u.workLeft--
	u.require(size > 0)
	if u.isDamaged() {
		return 0
	}
	u.rest = u.rest[size:]
	return number
}

func (u *unpacker) atMost(limit int64) int64 {
	number := u.number()
	u.require(limit >= 0 && number <= uint64(limit))
	if u.isDamaged() {
		return 0
	}
	return int64(number)
}

// index reads a position in a list.
func (u *unpacker) index(length int) int { return int(u.atMost(int64(length) - 1)) }

// count reads the number of items that follow.
func (u *unpacker) count() int {
	count := int(u.atMost(int64(*u.workLeft)))
	*u.workLeft -= count
	return count
}

func (u *unpacker) flag() bool { return u.atMost(1) == 1 }

func (u *unpacker) bytes(length int) []byte {
	u.require(length <= len(u.rest))
	if u.isDamaged() {
		return nil
	}
	taken := u.rest[:length]
	u.rest = u.rest[length:]
	return taken
}

func (u *unpacker) text() []byte { return u.bytes(u.count()) }
