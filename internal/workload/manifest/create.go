package manifest

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// placeholder stands for what a controller fills in and the API server requires. It has no bearing on resources.
const placeholder = "placeholder"

// PodToCreate returns the pod as its controller would send it to the API server.
//
// It leaves out the names of objects that the same file would create, since the API server refuses a pod that names one
// which is not there yet. UseCreatedPod puts them back.
func (t *Template) PodToCreate() *corev1.Pod {
	pod := t.Pod.DeepCopy()
	// A pod of the workload's own name may exist already.
	pod.ObjectMeta = metav1.ObjectMeta{Namespace: t.Namespace, GenerateName: "dry-run-", Labels: pod.Labels, Annotations: pod.Annotations}
	pod.Status = corev1.PodStatus{}
	spec := &pod.Spec
	if t.bringsServiceAccount {
		spec.ServiceAccountName = ""
		spec.DeprecatedServiceAccount = ""
	}
	if t.bringsPriorityClass {
		spec.PriorityClassName = ""
	}
	if t.runtimeClass != nil {
		spec.RuntimeClassName = nil
		spec.Overhead = nil
	}
	for _, c := range containersOf(spec) {
		c.Image = cmp.Or(c.Image, placeholder)
		for _, mount := range c.VolumeMounts {
			addClaim(spec, mount.Name)
		}
		for _, device := range c.VolumeDevices {
			addClaim(spec, device.Name)
		}
	}
	return pod
}

// addClaim adds a volume that the template lacks, as a StatefulSet does for each of its volumeClaimTemplates.
func addClaim(spec *corev1.PodSpec, name string) {
	if !slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == name }) {
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: placeholder}
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}})
	}
}

// UseCreatedPod replaces the template's pod by what the API server made of PodToCreate.
func (t *Template) UseCreatedPod(created *corev1.Pod) {
	given := t.Pod
	created.ObjectMeta = metav1.ObjectMeta{
		Namespace: given.Namespace, Name: given.Name, Labels: created.Labels, Annotations: created.Annotations,
	}
	created.Status = corev1.PodStatus{
		QOSClass: created.Status.QOSClass, ExtendedResourceClaimStatus: given.Status.ExtendedResourceClaimStatus,
	}
	if t.bringsPriorityClass {
		created.Spec.PriorityClassName = given.Spec.PriorityClassName
	}
	if t.runtimeClass != nil {
		created.Spec.RuntimeClassName = given.Spec.RuntimeClassName
		created.Spec.Overhead = given.Spec.Overhead
	}
	t.Pod = created
	t.IsFromServer = true
}
