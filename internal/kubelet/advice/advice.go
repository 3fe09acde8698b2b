// Package advice works out what would make a rejected pod fit, and what a node wastes. It is pure.
//
// It has none of the kubelet's rules. It proposes other requests, or the end of some pods, and asks the package admission
// whether the kubelet would then admit the pod. Start with Shrink and MakeRoom. LargestPod, FindStranded and Spreads
// describe a node for the metrics and for inspect.
package advice
