package rawjson

import (
	"bytes"
	"encoding/json"
)

// DecodeStrictly is json.Unmarshal that refuses a field for which the value has no place.
func DecodeStrictly(document []byte, value any) error {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.DisallowUnknownFields()
	return decoder.Decode(value)
}

// RepeatedKey finds a key that some object of the document has twice. Readers
// disagree about such a document: a map keeps the last value, and a struct merges both.
func RepeatedKey(document []byte) (key string, found bool) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	var readValue func() (ok bool)
	readValue = func() bool {
		token, err := decoder.Token()
		if token != json.Delim('{') && token != json.Delim('[') {
			return err == nil
		}
		keys := map[json.Token]bool{}
		for decoder.More() {
			if token == json.Delim('{') {
				name, err := decoder.Token()
				if err != nil {
					return false
				}
				if keys[name] {
					key, found = name.(string)
					return false
				}
				keys[name] = true
			}
			if !readValue() {
				return false
			}
		}
		_, err = decoder.Token()
		return err == nil
	}
	readValue()
	return key, found
}
