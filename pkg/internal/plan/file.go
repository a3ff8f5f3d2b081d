package plan

import (
	"bytes"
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

	"github.com/soletenant/soletenant/pkg/internal/fleet"
)

const kind = "soletenant#plan"

// Seal completes the plan's header and sets its digest.
func (p *Plan) Seal() error {
	p.SchemaVersion, p.Kind = SchemaVersion, kind
	document, err := json.Marshal(p)
	if err != nil {
		return err
	}
	p.Digest, err = digest(document)
	return err
}

// digest hashes the document's values rather than its bytes or our structs, so
// that it survives reformatting, and fields that later builds add.
func digest(document []byte) (string, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(document, &fields); err != nil {
		return "", err
	}
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if name == "digest" {
			continue
		}
		// One element at a time keeps a plan of many VMs small in memory.
		elements := []json.RawMessage{fields[name]}
		if bytes.HasPrefix(fields[name], []byte("[")) {
			elements = nil
			if err := json.Unmarshal(fields[name], &elements); err != nil {
				return "", err
			}
		}
		_, _ = fmt.Fprintf(hash, "%q %d\n", name, len(elements))
		for _, element := range elements {
			var value any
			if err := json.Unmarshal(element, &value); err != nil {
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

// Parse reads a saved plan, and refuses one that is not whole and as written.
func Parse(name string, document []byte) (*Plan, error) {
	const again = "Make it again with `soletenant plan --out`."
	var header struct {
		SchemaVersion int
		Kind, Digest  string
	}
	err := json.NewDecoder(bytes.NewReader(document)).Decode(&header)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return nil, fleet.BadInput("%s is truncated: it ends before the plan does. %s", name, again)
	case err != nil:
		return nil, fleet.BadInput("%s is not a plan, or was edited: it is not a JSON object with a plan's header. %s", name, again)
	case header.SchemaVersion > SchemaVersion:
		return nil, fleet.BadInput("%s has format version %d, newer than this build's %d. Upgrade soletenant.", name, header.SchemaVersion, SchemaVersion)
	case header.Kind != kind:
		return nil, fleet.BadInput("%s is not a plan. Save one with `soletenant plan --out`.", name)
	}
	if actual, err := digest(document); err != nil || actual != header.Digest {
		return nil, fleet.BadInput("%s was edited: its content does not match its digest. %s", name, again)
	}
	var p Plan
	if err := json.Unmarshal(document, &p); err != nil {
		return nil, fleet.BadInput("%s is not a valid plan: %v. %s", name, err, again)
	}
	return &p, nil
}
