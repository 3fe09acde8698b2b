package node

import (
	"cmp"
	"strconv"
)

// RequireAlignmentAnnotation, if true, lets a pod fit only where the kubelet would align it, as under the restricted
// policy. The gate, fit and why honour it. The kubelet knows nothing of it.
const RequireAlignmentAnnotation = "resource-topology-exporter/require-alignment"

// readRequiredAlignment returns the annotation's value as a boolean, or as invalid if it is none.
func readRequiredAlignment(annotations map[string]string) (isRequired bool, invalid string) {
	value, isSet := annotations[RequireAlignmentAnnotation]
	if !isSet {
		return false, ""
	}
	isRequired, err := strconv.ParseBool(value)
	if err != nil {
		return false, cmp.Or(value, "(empty)")
	}
	return isRequired, ""
}
