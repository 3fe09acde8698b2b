package manifest

import (
	"bytes"
	"encoding/json"
	"strings"
)

// fields is a mapping. Its keys may be in any letter case.
type fields map[string]json.RawMessage

// fieldsOf returns nil for a value that is no mapping.
func fieldsOf(value json.RawMessage) (f fields) {
	_ = json.Unmarshal(value, &f)
	return f
}

// itemsOf returns nil for a value that is no list.
func itemsOf(value json.RawMessage) (items []json.RawMessage) {
	_ = json.Unmarshal(value, &items)
	return items
}

func (f fields) get(key string) json.RawMessage {
	for name, value := range f {
		if strings.EqualFold(name, key) {
			return value
		}
	}
	return nil
}

// text returns a string or a number, and "" for anything else.
func (f fields) text(key string) string { return textOf(f.get(key)) }

func textOf(value json.RawMessage) string {
	if isNested(value) || string(value) == "null" {
		return ""
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// texts returns a mapping of labels or annotations.
func (f fields) texts() map[string]string {
	texts := make(map[string]string, len(f))
	for key, value := range f {
		texts[key] = textOf(value)
	}
	return texts
}

func isNested(value json.RawMessage) bool {
	return bytes.HasPrefix(value, []byte("{")) || bytes.HasPrefix(value, []byte("["))
}

// only returns some keys of a mapping.
func (f fields) only(keys ...string) fields {
	kept := fields{}
	for _, key := range keys {
		if value := f.get(key); value != nil {
			kept[key] = value
		}
	}
	return kept
}
