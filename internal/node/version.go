package node

import (
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/util/version"
)

// KubeletVersion is the minor number of a Kubernetes release, such as 34. It is 0 where that is not known.
type KubeletVersion int

// ParseKubeletVersion reads a version such as v1.34.3-eks-113cf36, or 1.34. It returns 0 for anything else.
func ParseKubeletVersion(text string) KubeletVersion {
	parsed, err := version.ParseGeneric(text)
	if err != nil || parsed.Major() != 1 {
		return 0
	}
	return KubeletVersion(parsed.Minor())
}

// String returns "" for a version that is not known.
func (v KubeletVersion) String() string {
	if v <= 0 {
		return ""
	}
	return "1." + strconv.Itoa(int(v))
}

// MarshalText writes the version as 1.34 and not as 34.
func (v KubeletVersion) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText refuses text that is not a version. Otherwise a typing error would silently change which rules apply.
func (v *KubeletVersion) UnmarshalText(text []byte) error {
	*v = ParseKubeletVersion(string(text))
	if *v == 0 && len(text) > 0 {
		return fmt.Errorf("%.40q is not a kubelet version such as 1.34", text)
	}
	return nil
}
