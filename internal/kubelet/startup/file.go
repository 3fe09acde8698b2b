package startup

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

const (
	apiVersion = "kubelet.config.k8s.io/v1beta1"
	kind       = "KubeletConfiguration"
	// maxDepth is well above the nesting of any key of the kubelet's. It bounds the work that a file can cause.
	maxDepth = 6
)

// object is a JSON object whose values have not been decoded.
type object map[string]json.RawMessage

// ParseMain reads the file of the kubelet's --config as the kubelet does.
func ParseMain(path string, content []byte) node.ConfigFile {
	keys, err := parse(content)
	return configFile(path, keys, err)
}

// ParseDropIn reads a file of the kubelet's --config-dir as the kubelet does.
func ParseDropIn(path string, content []byte) node.ConfigFile {
	keys, err := parse(content)
	if err == nil {
		// In the main file, the kubelet only warns of a key that stands twice. In a drop-in that is an error.
		_, err = yaml.YAMLToJSONStrict(content)
	}
	return configFile(path, keys, err)
}

// ParseConfigz reads a running kubelet's reply to /configz.
func ParseConfigz(url string, reply []byte) node.ConfigFile {
	var wrapper struct{ KubeletConfig object }
	err := json.Unmarshal(reply, &wrapper)
	return configFile(url, wrapper.KubeletConfig, err)
}

func parse(content []byte) (object, error) {
	// Like the kubelet, this reads only the first of several YAML documents.
	document, err := utilyaml.ToJSON(content)
	if err != nil {
		return nil, err
	}
	var keys object
	err = json.Unmarshal(document, &keys)
	if _, isNoObject := errors.AsType[*json.UnmarshalTypeError](err); isNoObject {
		return nil, errors.New("it does not consist of keys and values")
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("it begins like JSON, and is not valid as such: %w", err)
	case len(keys) == 0:
		return nil, errors.New("it is empty, or its first YAML document is, and the kubelet reads no other")
	case keys.text("kind") != kind:
		return keys, fmt.Errorf("its first document needs kind: %s, and has %.80q", kind, keys.text("kind"))
	case keys.text("apiVersion") != apiVersion:
		return keys, fmt.Errorf("it needs apiVersion: %s, and has %.80q", apiVersion, keys.text("apiVersion"))
	}
	return keys, nil
}

// text returns the string under a key, or "" if there is none.
func (o object) text(key string) (text string) {
	_ = json.Unmarshal(o[key], &text)
	return text
}

func configFile(path string, keys object, err error) node.ConfigFile {
	file := node.ConfigFile{Path: path}
	if err != nil {
		file.Problem = fmt.Sprintf("%.300s", strings.Join(strings.Fields(err.Error()), " "))
	}
	kept := object{}
	for key, value := range keys {
		switch {
		case key == "kind" || key == "apiVersion":
		case isReadable(key):
			kept[key] = value
		default:
			kept[key] = digested(value, maxDepth)
		}
	}
	file.Content = encode(kept)
	return file
}

// isReadable tells whether some check needs the value of a key.
func isReadable(key string) bool {
	_, isField := new(Config).fields()[key]
	_, isRoutine := routineKeys[key]
	return isField || isRoutine
}

const digestPrefix = "sha256:"

// digested replaces each value with a digest. Objects and nulls stay, so that drop-ins still merge as they would.
func digested(value json.RawMessage, depth int) json.RawMessage {
	var keys object
	if depth == 0 || json.Unmarshal(value, &keys) != nil {
		sum := sha256.Sum256(encode(value))
		return encode(fmt.Sprintf("%s%x", digestPrefix, sum[:6]))
	}
	for key, inner := range keys {
		keys[key] = digested(inner, depth-1)
	}
	return encode(keys)
}

// encode is for values that always have a JSON form.
func encode[T any](value T) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}

// withDropIn returns drop-ins with one more, at the place that its name gives it. It replaces a file of the same path.
func withDropIn(dropIns []node.ConfigFile, added node.ConfigFile) []node.ConfigFile {
	dropIns = slices.DeleteFunc(slices.Clone(dropIns), func(file node.ConfigFile) bool { return file.Path == added.Path })
	// The kubelet walks the directory, so it orders paths by their elements and not as strings.
	place := slices.IndexFunc(dropIns, func(file node.ConfigFile) bool {
		return slices.Compare(strings.Split(file.Path, "/"), strings.Split(added.Path, "/")) > 0
	})
	if place < 0 {
		return append(dropIns, added)
	}
	return slices.Insert(dropIns, place, added)
}
