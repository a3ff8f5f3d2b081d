package journal

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/rawjson"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Summary ends each command's records. From it alone, other commands can tell that they need not read the run.
type Summary struct {
	Digest string `json:"digest"`
	// Done is set if neither resume nor rollback has anything to finish, and no wave is deferred.
	Done bool `json:"done,omitempty"`
	// HadWork is set if the plan changes anything. Earlier releases did not say.
	HadWork bool `json:"hadWork,omitempty"`
	// Deferred says whether any wave is yet to be applied. It is nil where an earlier release did not say.
	Deferred *bool `json:"deferred,omitempty"`
	// Resources is set if the plan has a template, a managed group or a pool.
	Resources bool `json:"resources,omitempty"`
	// Pins is set if a VM was to be given a pin, or to have one removed.
	Pins bool `json:"pins,omitempty"`
	// LeftOut is set if a VM that the run stopped has not passed its checks since.
	LeftOut bool `json:"leftOut,omitempty"`
	// Touched has a checksum of each subject that the run has worked on, unless there are too Many for one short line.
	Touched []byte `json:"touched,omitempty"`
	Many    bool   `json:"many,omitempty"`
}

const (
	fingerprintLength = 4
	mostFingerprints  = 1000
)

func fingerprint(subject string) uint32 { return crc32.ChecksumIEEE([]byte(subject)) }

func (r *Run) summary() *Summary {
	summary := &Summary{
		Digest: r.Plan.Digest, HadWork: r.hadWork(), Deferred: new(len(r.DeferredWaves()) > 0),
		Resources: len(r.Plan.Resources()) > 0,
		Done:      !r.hasWorkLeft(true) && !r.AwaitsRollback() && len(r.DeferredWaves()) == 0,
	}
	var fingerprints []uint32
	for subject, track := range r.tracks {
		summary.Pins = summary.Pins || track.eviction != nil && track.eviction.Pin != nil
		summary.LeftOut = summary.LeftOut || track.IsOut()
		if track.Phase != Waiting || track.Covered {
			fingerprints = append(fingerprints, fingerprint(subject))
		}
	}
	summary.Many = len(fingerprints) > mostFingerprints
	if summary.Many {
		return summary
	}
	slices.Sort(fingerprints)
	for _, value := range fingerprints {
		summary.Touched = binary.BigEndian.AppendUint32(summary.Touched, value)
	}
	return summary
}

func (r *Run) hadWork() bool {
	return slices.ContainsFunc(r.Plan.Items(), func(item plan.Item) bool { return item.Action.Moves() || item.Adopted })
}

func (s *Summary) mayHaveDeferredWaves() bool { return !s.Done && (s.Deferred == nil || *s.Deferred) }

// mayHaveTouched is false only if the run has worked on none of the subjects that have these fingerprints.
func (s *Summary) mayHaveTouched(fingerprints map[uint32]bool) bool {
	for value := range slices.Chunk(s.Touched, fingerprintLength) {
		if len(value) < fingerprintLength || fingerprints[binary.BigEndian.Uint32(value)] {
			return true
		}
	}
	return s.Many
}

// end gives the record with which the run's last command ended, unless that is still going or was cut short.
// Version 1 wrote no summary there.
func (h Head) end() (record Record, ended bool) {
	object, intact := verified(h.LastLine)
	if h.Held || !intact || rawjson.DecodeStrictly(object, &record) != nil || record.Kind != Ended {
		return Record{}, false
	}
	return record, true
}
