package node

import "encoding/json"

// KubeletConfig is the kubelet's configuration as it is written. Policy has the part that the exporter publishes, and
// forgives mistakes such as a value's letter case. This keeps them, because the kubelet would not start with them.
type KubeletConfig struct {
	// Main is the file of the kubelet's --config, or nil if there is none.
	Main *ConfigFile `json:"main,omitempty"`
	// DropInDir is the kubelet's --config-dir. DropIns are its files, in the order in which the kubelet applies them.
	DropInDir string       `json:"dropInDir,omitempty"`
	DropIns   []ConfigFile `json:"dropIns,omitempty"`
	// Flags has the kubelet's flags, under the keys of the configuration that they override.
	Flags map[string]json.RawMessage `json:"flags,omitempty"`
	// KnowsFlags is false if the kubelet may have other flags than these.
	KnowsFlags bool `json:"knowsFlags,omitempty"`
	// IsConfigz tells that Main is the running kubelet's reply to /configz, and so shows no edit to its files.
	IsConfigz bool `json:"isConfigz,omitempty"`
	// Unread says why the exporter could not read some file that the kubelet reads. It is empty if it read them all.
	Unread string `json:"unread,omitempty"`
}

// ConfigFile is one file of the kubelet's configuration.
type ConfigFile struct {
	Path string `json:"path"`
	// Content is a JSON object. Only the keys that preflight judges have their values. The others have digests, which
	// show a change and keep credentials out of a snapshot.
	Content json.RawMessage `json:"content,omitempty"`
	// Problem says why the kubelet cannot load the file. It is empty if it can.
	Problem string `json:"problem,omitempty"`
}

// ConfigEdit tells that the kubelet's files were written after it started, so it may run with another configuration.
type ConfigEdit struct {
	// Before is the configuration that it started with. It is nil if neither the relay nor this process saw that.
	Before *KubeletConfig `json:"before,omitempty"`
	// PolicyIsUnconfirmed tells that Reading.Policy comes from the edited files too, for want of an earlier record.
	PolicyIsUnconfirmed bool `json:"policyIsUnconfirmed,omitempty"`
}
