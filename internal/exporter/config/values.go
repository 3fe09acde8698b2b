package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/choice"
)

// value reads and writes the field of a Config that one setting belongs to.
type value struct {
	// kind names the type in the help.
	kind kind
	get  func() string
	set  func(string) error
}

type kind string

const (
	kindBool     kind = "bool"
	kindInt      kind = "int"
	kindString   kind = "string"
	kindDuration kind = "duration"
	// kindList is separated by commas. In a file it may also be a list.
	kindList kind = "list"
)

func textValue(target *string) value {
	return checkedText(target, func(string) error { return nil })
}

func checkedText(target *string, check func(string) error) value {
	return value{kindString, func() string { return *target }, func(text string) error {
		*target = text
		return unlessEmpty(check)(text)
	}}
}

// enumValue ignores an empty text, which is what an unset variable in a manifest expands to.
func enumValue[T ~string](target *T, set func(string) error) value {
	return value{kindString, func() string { return string(*target) }, unlessEmpty(set)}
}

func unlessEmpty(do func(string) error) func(string) error {
	return func(text string) error {
		if text == "" {
			return nil
		}
		return do(text)
	}
}

func boolValue(target *bool) value {
	return value{kindBool, func() string { return strconv.FormatBool(*target) }, func(text string) error {
		switch strings.ToLower(text) {
		case "true", "t", "1", "yes", "y", "on":
			*target = true
		case "false", "f", "0", "no", "n", "off":
			*target = false
		default:
			return fmt.Errorf("%.80q is not one of true, false", text)
		}
		return nil
	}}
}

func intValue(target *int, lowest, highest int) value {
	return value{kindInt, func() string { return strconv.Itoa(*target) }, func(text string) error {
		n, err := strconv.Atoi(text)
		if err != nil || n < lowest || n > highest {
			return fmt.Errorf("%.80q is not a whole number from %d to %d", text, lowest, highest)
		}
		*target = n
		return nil
	}}
}

func durationValue(target *time.Duration) value {
	return value{kindDuration, func() string { return target.String() }, func(text string) error {
		duration, err := time.ParseDuration(strings.ToLower(text))
		// Dumps hold nanoseconds, which a pass through JSON tools may spell as 1e+10.
		if nanoseconds, notNumber := strconv.ParseFloat(text, 64); notNumber == nil {
			duration, err = time.ParseDuration(strconv.FormatFloat(nanoseconds, 'f', -1, 64) + "ns")
		}
		// A bare 10 would be 10 ns, where its author surely meant seconds, so anything below 1 ms is refused.
		if err != nil || duration < 0 || duration > 0 && duration < time.Millisecond {
			return fmt.Errorf("%.80q is not 0 or a duration of at least 1ms, such as 10s (a bare number is nanoseconds)", text)
		}
		*target = duration
		return nil
	}}
}

var tlsVersions = map[string]uint16{
	"VersionTLS10": tls.VersionTLS10, "VersionTLS11": tls.VersionTLS11, "VersionTLS12": tls.VersionTLS12, "VersionTLS13": tls.VersionTLS13,
}

func tlsVersionValue(target *uint16) value {
	get := func() string {
		return "Version" + strings.NewReplacer(" ", "", ".", "").Replace(tls.VersionName(*target))
	}
	return value{kindString, get, unlessEmpty(func(text string) (err error) {
		*target, err = lookUp(text, tlsVersions)
		return err
	})}
}

func cipherSuitesValue(target *[]uint16) value {
	get := func() string {
		var names []string
		for _, id := range *target {
			names = append(names, tls.CipherSuiteName(id))
		}
		return strings.Join(names, ",")
	}
	return value{kindList, get, func(text string) error {
		suites := map[string]uint16{}
		for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
			suites[suite.Name] = suite.ID
		}
		*target = nil
		for name := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
			id, err := lookUp(name, suites)
			if err != nil {
				return err
			}
			*target = append(*target, id)
		}
		return nil
	}}
}

func lookUp(text string, ids map[string]uint16) (uint16, error) {
	var name string
	err := choice.Set(&name, text, slices.Sorted(maps.Keys(ids))...)
	return ids[name], err
}

func referenceValue(c *Config) value {
	get := func() string {
		if c.OwnPod.Name == "" {
			return ""
		}
		return c.OwnPod.String() + "/" + c.ownContainer
	}
	return value{kindString, get, unlessEmpty(func(text string) error {
		parts := strings.Split(text, "/")
		if len(parts) != 3 {
			return fmt.Errorf("%.80q is not namespace/pod/container", text)
		}
		c.OwnPod = node.PodName{Namespace: parts[0], Name: parts[1]}
		c.ownContainer = parts[2]
		return nil
	})}
}

func checkNodeName(name string) error {
	if len(validation.IsDNS1123Subdomain(strings.ToLower(strings.TrimSpace(name)))) > 0 {
		return fmt.Errorf("%.80q is not a node's name, which has only letters, digits, '-' and '.'", name)
	}
	return nil
}

func checkSocket(socket string) error {
	if scheme, _, hasScheme := strings.Cut(socket, "://"); hasScheme && scheme != "unix" {
		return fmt.Errorf("%.80q is neither a path nor unix://path", socket)
	}
	return nil
}

func checkConfigz(text string) error {
	if parsed, err := url.Parse(text); text != source.ConfigzOfNode && (err != nil || parsed.Scheme != "https" || parsed.Host == "") {
		return errors.New("neither " + source.ConfigzOfNode + " nor a URL such as https://host:10250/configz")
	}
	return nil
}

func checkAddress(address string) error {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return fmt.Errorf("%.80q is not host:port or :port", address)
	}
	return nil
}

// unlessSet is for an environment variable that gives one part of another setting, unless that setting has given it.
func unlessSet(target *string) value {
	return value{kindString, func() string { return *target }, func(text string) error {
		*target = cmp.Or(*target, text)
		return nil
	}}
}
