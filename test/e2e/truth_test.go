//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/cpuset"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/devices"
)

// This file works out the true numbers from the kubelet's own state files, with none of the exporter's code.

type (
	slot    struct{ Zone, Resource string }
	amount  struct{ Allocatable, Available int64 }
	amounts map[slot]amount
)

func in(zone int64, resource string) slot { return slot{fmt.Sprint("node-", zone), resource} }

func (a amounts) add(s slot, allocatable, available int64) {
	a[s] = amount{a[s].Allocatable + allocatable, a[s].Available + available}
}

// publishedAmounts leaves out what has nothing allocatable, as the state files do.
func publishedAmounts(object *topology) amounts {
	published := amounts{}
	for _, zone := range object.Zones {
		for _, r := range zone.Resources {
			if !r.Allocatable.IsZero() || !r.Available.IsZero() {
				published[slot{zone.Name, r.Name}] = amount{r.Allocatable.Value(), r.Available.Value()}
			}
		}
	}
	return published
}

// kubeletState is the content of the three state files.
type kubeletState struct {
	cpu struct {
		Entries map[types.UID]map[string]string
	}
	memory struct {
		MachineState map[int64]struct {
			MemoryMap map[string]struct{ Allocatable int64 }
		}
		Entries map[types.UID]map[string][]struct {
			NUMAAffinity []int64
			Type         string
			Size         int64
		}
	}
	devices struct {
		Data struct {
			PodDeviceEntries []struct {
				PodUID        types.UID
				ContainerName string
				ResourceName  corev1.ResourceName
				DeviceIDs     map[int64][]string
			}
		}
	}
	// hasPlugin is needed since the checkpoint outlasts the plugin.
	hasPlugin bool
}

func readKubeletState(t *testing.T) (state kubeletState) {
	t.Helper()
	// One command, since each costs the emulated node a process.
	files := json.NewDecoder(strings.NewReader(guest(t, `cd /var/lib/kubelet
		[ -e /run/device-plugin.pid ] && checkpoint=device-plugins/kubelet_internal_checkpoint
		cat cpu_manager_state memory_manager_state $checkpoint`)))
	must(t, errors.Join(files.Decode(&state.cpu), files.Decode(&state.memory)))
	if state.hasPlugin = files.More(); state.hasPlugin {
		must(t, files.Decode(&state.devices))
	}
	return state
}

func isLive(pod *corev1.Pod) bool {
	return pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

func kubeletAmounts(t *testing.T) amounts {
	t.Helper()
	pods, err := node.Pods("").List(deadline(t), metav1.ListOptions{})
	must(t, err)
	return readKubeletState(t).amounts(t, pods.Items)
}

func (s kubeletState) amounts(t *testing.T, pods []corev1.Pod) amounts {
	// The files keep entries of pods that have ended.
	live := map[types.UID]bool{}
	for _, pod := range pods {
		live[pod.UID] = isLive(&pod)
	}
	truth := amounts{}
	truth.addCPUs(t, s, live)
	truth.addMemory(s, live)
	if s.hasPlugin {
		truth.addDevices(s, live)
	}
	return truth
}

func (a amounts) addCPUs(t *testing.T, state kubeletState, live map[types.UID]bool) {
	held := cpuset.New()
	for uid, containers := range state.cpu.Entries {
		for _, list := range containers {
			cpus, err := cpuset.Parse(list)
			must(t, err)
			if live[uid] {
				held = held.Union(cpus)
			}
		}
	}
	// CPU 0 is reserved.
	for zone, cpus := range map[int64]cpuset.CPUSet{0: cpuset.New(1, 2, 3), 1: cpuset.New(4, 5, 6, 7)} {
		a.add(in(zone, "cpu"), int64(cpus.Size()), int64(cpus.Difference(held).Size()))
	}
}

func (a amounts) addMemory(state kubeletState, live map[types.UID]bool) {
	for zone, machine := range state.memory.MachineState {
		for resource, memory := range machine.MemoryMap {
			if memory.Allocatable > 0 {
				a.add(in(zone, resource), memory.Allocatable, memory.Allocatable)
			}
		}
	}
	for uid, containers := range state.memory.Entries {
		for _, blocks := range containers {
			for _, block := range blocks {
				if live[uid] {
					// The policy is single-numa-node, so a block has one zone.
					a.add(in(block.NUMAAffinity[0], block.Type), 0, -block.Size)
				}
			}
		}
	}
}

func (a amounts) addDevices(state kubeletState, live map[types.UID]bool) {
	var held []string
	for _, entry := range state.devices.Data.PodDeviceEntries {
		for _, ids := range entry.DeviceIDs {
			if live[entry.PodUID] {
				held = append(held, ids...)
			}
		}
	}
	for resource, zonesByID := range devices.Zones {
		for id, zones := range zonesByID {
			for _, zone := range zones {
				a.add(in(zone, resource), 1, 1)
				if slices.Contains(held, id) {
					a.add(in(zone, resource), 0, -1)
				}
			}
		}
	}
}
