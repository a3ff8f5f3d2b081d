package rawjson

import (
	"bytes"
	"encoding/json"

	"github.com/tidwall/gjson"
)

// DecodeStrictly is json.Unmarshal that refuses a field for which the value has no place.
func DecodeStrictly(document []byte, value any) error {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.DisallowUnknownFields()
	return decoder.Decode(value)
}

// RepeatedKey finds a key that some object of a valid document has twice. Readers
// disagree about such a document: a map keeps the last value, and a struct merges both.
func RepeatedKey(document gjson.Result) (key string, found bool) {
	isObject, seen := document.IsObject(), map[string]bool{}
	for name, value := range document.ForEach {
		if isObject && seen[name.Str] {
			return name.Str, true
		}
		seen[name.Str] = true
		if value.Type == gjson.JSON && !found {
			key, found = RepeatedKey(value)
		}
	}
	return key, found
}
