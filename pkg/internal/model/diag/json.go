package diag

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/rawjson"
)

// findingJSON is a finding as plans, journals and reports have it.
type findingJSON struct {
	Code       Code      `json:"code"`
	Severity   Severity  `json:"severity"`
	Message    string    `json:"message"`
	Remedy     string    `json:"remedy,omitempty"`
	AcceptedBy string    `json:"acceptedBy,omitempty"`
	Commands   []Command `json:"commands,omitempty"`
}

// MarshalJSON gives the remedy in full, as a person reads it.
func (f Finding) MarshalJSON() ([]byte, error) {
	return json.Marshal(findingJSON{f.Code, f.Severity, f.Message, f.FullRemedy(), f.AcceptedBy, f.Commands})
}

// acceptanceInWords is all that formats 1 and 2 have of AcceptedBy.
var acceptanceInWords = regexp.MustCompile(`^Accepted with (--[a-z-]+(?:[ =][A-Za-z-]+)?)\.`)

// UnmarshalJSON reads a finding of any format.
func (f *Finding) UnmarshalJSON(document []byte) error {
	var stored findingJSON
	if err := rawjson.DecodeStrictly(document, &stored); err != nil {
		return err
	}
	if stored.AcceptedBy == "" && stored.Severity == Warning {
		if match := acceptanceInWords.FindStringSubmatch(stored.Remedy); match != nil {
			stored.AcceptedBy = match[1]
		}
	}
	if stored.AcceptedBy != "" {
		stored.Remedy = strings.TrimSpace(strings.TrimPrefix(stored.Remedy, acceptance(stored.AcceptedBy)))
	}
	*f = New(stored.Code, stored.Severity, stored.Message, stored.Remedy)
	f.AcceptedBy, f.Commands = stored.AcceptedBy, stored.Commands
	return nil
}
