package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/soletenant/soletenant/pkg/internal/base/rawjson"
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

// verified returns a line's object without its checksum, if that is right.
func verified(line []byte) (object []byte, intact bool) {
	// Copying a journal between systems may have changed its line ends.
	if body, converted := bytes.CutSuffix(line, []byte("\r\n")); converted {
		line = append(body[:len(body):len(body)], '\n')
	}
	cut := len(line) - checksumLength
	if cut < 0 || string(line[cut:]) != fmt.Sprintf(checksumFormat, crc32.ChecksumIEEE(line[:cut])) {
		return nil, false
	}
	return append(line[:cut:cut], '}'), true
}

// replay reads a journal, and returns the length of its intact part. A torn last
// line is ignored: its call was never sent, or is settled by resume. With an
// error, the run is as far as it could be read.
func replay(where string, source io.Reader) (run *Run, length int64, err error) {
	run = &Run{}
	reader := bufio.NewReader(source)
	version := 0
	for number := 1; ; number++ {
		line, err := reader.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return run, 0, err
		}
		object, intact := verified(line)
		if _, after := reader.Peek(1); !intact && errors.Is(after, io.EOF) && number > 1 {
			return run, length, nil
		}
		if !intact {
			return run, 0, damaged(where, number)
		}
		var record Record
		lacking := rawjson.DecodeStrictly(object, &record)
		if record.SchemaVersion > Version {
			return run, 0, fmt.Errorf("%s has format version %d, newer than this build's %d. Upgrade soletenant", where, record.SchemaVersion, Version)
		}
		if lacking == nil {
			lacking = run.understand(record)
		}
		if lacking != nil {
			return run, 0, fmt.Errorf("line %d of %s has something that this build does not know: %w. Upgrade soletenant", number, where, lacking)
		}
		if record.Seq != number || !run.canFollow(record) {
			return run, 0, damaged(where, number)
		}
		if record.Kind == Opened || record.Kind == Invoked {
			version = record.SchemaVersion
		}
		if version < 3 {
			record = fromVersion2(record)
		}
		records := []Record{record}
		if version < 2 {
			records = run.fromVersion1(record)
		}
		for _, record := range records {
			run.apply(record)
		}
		length += int64(len(line))
	}
}

func damaged(where string, line int) error {
	return fmt.Errorf("the journal %s is damaged at line %d. Finish the run with `soletenant apply PLAN --recover`; "+
		"if you have no plan file, save the \"plan\" field of the journal's first line as one", where, line)
}
