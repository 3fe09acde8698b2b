package main

import (
	"io"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for args, want := range map[string]string{
		"--extender-address 127.0.0.1:8888":                                  "",
		"--extender-address=[::1]:8888":                                      "",
		"--webhook-address=:8443 --tls-cert-file=a --tls-private-key-file=b": "",
		"":                                    "or both",
		"--extender-address=:8888":            "loopback",
		"--extender-address=192.0.2.1:8888":   "loopback",
		"--webhook-address=:8443":             "needs --tls-cert-file",
		"--extender-address=localhost:1 more": "not a flag",
		"--extender-address=localhost:1 --patience=0s": "above zero",
	} {
		_, err := parse(strings.Fields(args), io.Discard)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", args, err, want)
		}
	}
}
