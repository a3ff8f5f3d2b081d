package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// Each line is a JSON object whose last field is a checksum of what precedes it.
const (
	checksumFormat = `,"crc":"%08x"}` + "\n"
	checksumLength = len(`,"crc":"00000000"}` + "\n")
)

func encode(record Record) ([]byte, error) {
	line, err := json.Marshal(record)
	if err != nil {
		return nil, err
	}
	line = line[:len(line)-1]
	return fmt.Appendf(line, checksumFormat, crc32.ChecksumIEEE(line)), nil
}

func decode(line []byte) (record Record, intact bool) {
	// Copying a journal between systems may have changed its line ends.
	if body, converted := bytes.CutSuffix(line, []byte("\r\n")); converted {
		line = append(body[:len(body):len(body)], '\n')
	}
	cut := len(line) - checksumLength
	if cut < 0 || string(line[cut:]) != fmt.Sprintf(checksumFormat, crc32.ChecksumIEEE(line[:cut])) {
		return record, false
	}
	// A newer format may not fit our fields; its version is still read, and refused.
	err := json.Unmarshal(line, &record)
	return record, err == nil || record.SchemaVersion > plan.SchemaVersion
}

// replay reads a journal, and returns the length of its intact part. A torn last
// line is ignored: its call was never sent, or is settled by resume.
func replay(path string, source io.Reader) (run *Run, length int64, err error) {
	run = &Run{}
	reader := bufio.NewReader(source)
	for number := 1; ; number++ {
		line, err := reader.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, 0, err
		}
		record, intact := decode(line)
		_, after := reader.Peek(1)
		switch {
		case record.SchemaVersion > plan.SchemaVersion:
			return nil, 0, fmt.Errorf("%s has format version %d, newer than this build's %d. Upgrade soletenant", path, record.SchemaVersion, plan.SchemaVersion)
		case !intact && after != nil && number > 1:
			return run, length, nil
		case !intact || record.Seq != number || !wellFormed(record):
			return nil, 0, fmt.Errorf("the journal %s is damaged at line %d. Restore it from a copy, or finish the run with `soletenant apply PLAN --recover`; its first line holds every VM's original settings", path, number)
		}
		run.apply(record)
		length += int64(len(line))
	}
}

func wellFormed(record Record) bool {
	switch record.Kind {
	case Opened:
		return record.Seq == 1 && record.Plan != nil
	case Invoked:
		return record.Seq > 1 && record.Session != nil
	case Concluded:
		return record.Seq > 1 && record.Result != nil
	}
	return record.Seq > 1
}
