// Package recording keeps what the real node did in a file, for `make test` to replay.
package recording

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"os"
)

// Save writes cases as compressed JSON.
func Save[Case any](path string, cases []Case) error {
	var content bytes.Buffer
	packer := gzip.NewWriter(&content)
	if err := errors.Join(json.NewEncoder(packer).Encode(cases), packer.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o644)
}

// Load reads what Save wrote.
func Load[Case any](path string) (cases []Case, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	err = json.NewDecoder(unpacker).Decode(&cases)
	return cases, err
}
