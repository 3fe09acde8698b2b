// Package testfiles gives tests their files.
package testfiles

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Tree maps paths to contents.
type Tree map[string]string

// Write puts the tree in a new directory, and returns that.
func (tree Tree) Write(t testing.TB) string {
	t.Helper()
	root := t.TempDir()
	for name, content := range tree {
		path := filepath.Join(root, name)
		Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		Must(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return root
}

// Corpus returns a folder of other people's files, which are not part of the project. Without them it skips the test.
func Corpus(t testing.TB, folder string) string {
	t.Helper()
	root := os.Getenv("RTE_CORPUS")
	if root == "" {
		t.Skip("RTE_CORPUS names no corpus directory")
	}
	return filepath.Join(root, folder)
}

// ReadJSON decodes a file.
func ReadJSON[T any](t testing.TB, path string) (value T) {
	t.Helper()
	content, err := os.ReadFile(path)
	Must(t, err)
	Must(t, json.Unmarshal(content, &value))
	return value
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Refused fails the test unless there is an error that mentions every one of the words.
func Refused(t testing.TB, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error %q lacks %q", err, word)
		}
	}
}
