package plan

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/soletenant/soletenant/pkg/internal/base/rawjson"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
)

const documentKind = "soletenant#plan"

// A plan that we saved reaches the limit on a file's size before any of these. They bound the memory that another file can take.
const (
	mostVMs     = 1_000_000
	mostObjects = 10_000_000
	mostValues  = 25_000_000
)

func tooMuch(document []byte) bool {
	if bytes.Count(document, []byte("{")) > mostObjects || bytes.Count(document, []byte(",")) > mostValues {
		return true
	}
	return gjson.GetBytes(document, "instances.#").Int() > mostVMs
}

// Seal completes the plan's header and sets its digest.
func (p *Plan) Seal() error {
	p.SchemaVersion, p.Kind = Version, documentKind
	// The entries are encoded one at a time, which keeps a plan of many VMs small in memory.
	rest := *p
	rest.Instances = p.Instances[:0]
	document, err := json.Marshal(&rest)
	if err != nil {
		return err
	}
	p.Digest, err = digest(document, p.Instances)
	return err
}

// digest hashes the document's values rather than its bytes or our structs, so that it survives
// reformatting, and fields that later builds add. omitted are the instances, if the document leaves them out.
func digest(document []byte, omitted []Entry) (string, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(document, &fields); err != nil {
		return "", err
	}
	delete(fields, "digest")
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		elements := []json.RawMessage{fields[name]}
		if bytes.HasPrefix(fields[name], []byte("[")) {
			elements = nil
			if err := json.Unmarshal(fields[name], &elements); err != nil {
				return "", err
			}
		}
		count, elementAt := len(elements), func(i int) ([]byte, error) { return elements[i], nil }
		if name == "instances" && len(omitted) > 0 {
			count, elementAt = len(omitted), func(i int) ([]byte, error) { return json.Marshal(&omitted[i]) }
		}
		_, _ = fmt.Fprintf(hash, "%q %d\n", name, count)
		for i := range count {
			element, err := elementAt(i)
			var value any
			if err := cmp.Or(err, json.Unmarshal(element, &value)); err != nil {
				return "", err
			}
			if err := json.NewEncoder(hash).Encode(value); err != nil {
				return "", err
			}
		}
	}
	return "sha256:" + hex.EncodeToString(hash.Sum(nil)), nil
}

// Save writes the plan whole or not at all, readable only by the user.
func (p *Plan) Save(path string) error {
	document, err := json.MarshalIndent(p, "", "  ")
	if err != nil {
		return err
	}
	document = append(document, '\n')
	// Renaming over a device, a pipe or a link would replace it.
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, document, 0o600)
	}
	temporary, err := os.CreateTemp(filepath.Dir(path), ".plan-*")
	if err != nil {
		return err
	}
	_, err = temporary.Write(document)
	if err = errors.Join(err, temporary.Sync(), temporary.Close()); err == nil {
		err = os.Rename(temporary.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temporary.Name())
	}
	return err
}

// Parse reads a saved plan, and refuses one that is not whole and as written, or
// that needs something which this build lacks.
func Parse(name string, document []byte) (*Plan, error) {
	const again = "Make it again with `soletenant plan --out`."
	if tooMuch(document) {
		return nil, diag.BadInput("%s is past the limit of %d VMs, or of %d values. Make a plan for each part of the fleet.", name, mostVMs, mostValues)
	}
	var header struct {
		SchemaVersion int
		Kind, Digest  string
	}
	err := json.NewDecoder(bytes.NewReader(document)).Decode(&header)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return nil, diag.BadInput("%s is truncated: it ends before the plan does. %s", name, again)
	case err != nil:
		return nil, diag.BadInput("%s is not a plan, or was edited: it is not a JSON object with a plan's header. %s", name, again)
	case header.SchemaVersion > Version:
		return nil, diag.BadInput("%s has format version %d, newer than this build's %d. Upgrade soletenant.", name, header.SchemaVersion, Version)
	case header.Kind != documentKind:
		return nil, diag.BadInput("%s is not a plan. Save one with `soletenant plan --out`.", name)
	}
	if key, repeated := rawjson.RepeatedKey(gjson.ParseBytes(document)); repeated {
		return nil, diag.BadInput("%s was edited: it has the key %q twice in one object. %s", name, key, again)
	}
	var p Plan
	lacking := rawjson.DecodeStrictly(document, &p)
	if lacking == nil {
		lacking = p.Complete()
	}

	if actual, err := digest(document, nil); err != nil || actual != header.Digest {
		return nil, diag.BadInput("%s was edited: its content does not match its digest. %s", name, again)
	}
	if lacking != nil {
		return nil, diag.BadInput("%s has something that this build cannot carry out: %v. Upgrade soletenant, or make the plan again.", name, lacking)
	}
	return &p, nil
}
