package simkubelet

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Device is one device of a plugin. It has no topology if Zones is empty.
type Device struct {
	ID        string
	Zones     []int
	Unhealthy bool
}

// Devices returns healthy devices, as many in each zone.
func (m Machine) Devices(perZone int) []Device {
	var devices []Device
	for _, zone := range m {
		for i := range perZone {
			devices = append(devices, Device{ID: fmt.Sprintf("0000:%02x:%02x.%d", zone.ID, i/8, i%8), Zones: []int{zone.ID}})
		}
	}
	return devices
}

// RegisterPlugin adds a device plugin, or gives its new list of devices, and writes the checkpoint.
func (k *Kubelet) RegisterPlugin(resource corev1.ResourceName, devices []Device) error {
	k.change(func() { k.plugins[resource] = slices.Clone(devices) })
	return k.writeState(deviceState)
}

// KillPlugin makes a plugin's devices unhealthy. No file changes, and pods keep what they hold.
func (k *Kubelet) KillPlugin(resource corev1.ResourceName) {
	k.change(func() {
		for i := range k.plugins[resource] {
			k.plugins[resource][i].Unhealthy = true
		}
	})
}
