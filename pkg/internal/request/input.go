// Package request reads what the user asked for: VM references, option values,
// and affinity, batch and Terraform state files as people save them.
package request

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	utf16 "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
)

// The limits on input files. docs/batch-files.md states them.
const (
	MaxFileBytes     = 512 << 20
	maxYAMLBytes     = 64 << 20
	MaxAffinityBytes = 1 << 20
	maxRows          = 1_000_000
	maxNesting       = 64
	maxYAMLNodes     = 20_000_000
)

// File is an input file's name, for messages, and its text.
type File struct {
	Name string
	Text string
}

// Read loads a file, or for "-" standard input, as UTF-8 with LF line ends.
func Read(path string, stdin io.Reader, limit int64) (File, error) {
	name, source := "standard input", stdin
	tooLarge := func() error {
		return fleet.BadInput("%s is larger than the limit of %d MiB. Split it.", name, limit>>20)
	}
	unreadable := func(err error) error {
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		return fleet.BadInput("cannot read %s: %v. Check the path.", name, err)
	}
	if path != "-" {
		name = path
		file, err := os.Open(path)
		if err != nil {
			return File{}, unreadable(err)
		}
		defer func() { _ = file.Close() }()
		if info, err := file.Stat(); err == nil && info.Size() > limit {
			return File{}, tooLarge()
		}
		source = file
	}
	content, err := io.ReadAll(io.LimitReader(source, limit+1))
	if err != nil {
		return File{}, unreadable(err)
	}
	if int64(len(content)) > limit {
		return File{}, tooLarge()
	}
	return decode(name, content)
}

func decode(name string, content []byte) (File, error) {
	if bytes.HasPrefix(content, []byte("PK\x03\x04")) || bytes.HasPrefix(content, []byte("\xd0\xcf\x11\xe0")) {
		return File{}, fleet.BadInput("%s is a workbook or an archive, not text. Save the sheet as CSV.", name)
	}
	if source := encodingOf(content); source != nil {
		var err error
		if content, err = source.NewDecoder().Bytes(content); err != nil {
			return File{}, fleet.BadInput("%s is not text: %v. Save it as UTF-8.", name, err)
		}
	}
	if bytes.IndexByte(content, 0) >= 0 {
		return File{}, fleet.BadInput("%s is not text. Save it as UTF-8.", name)
	}
	// Joined files have a byte order mark in the middle too.
	text := strings.ReplaceAll(string(content), "\uFEFF", "")
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\r\n", "\n"), "\r\n", "\n")
	return File{Name: name, Text: strings.TrimSuffix(strings.ReplaceAll(text, "\r", "\n"), "\x1a")}, nil
}

func encodingOf(content []byte) encoding.Encoding {
	starts := func(mark string) bool { return bytes.HasPrefix(content, []byte(mark)) }
	switch {
	case starts("\xff\xfe\x00\x00"), starts("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case starts("\xff\xfe"), starts("\xfe\xff"), len(content) > 1 && content[0] != 0 && content[1] == 0:
		return utf16.UTF16(utf16.LittleEndian, utf16.UseBOM)
	case len(content) > 1 && content[0] == 0 && content[1] != 0:
		return utf16.UTF16(utf16.BigEndian, utf16.UseBOM)
	case !utf8.Valid(content):
		return charmap.Windows1252
	}
	return nil
}

// trim removes the spaces that can be seen and those that cannot.
func trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

// squash makes "Node Group", "node_group" and "nodeGroup" the same.
func squash(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, s)
}

// quote shows a user's value in a message, cut to a readable length.
func quote(value string) string {
	const longest = 80
	if len(value) > longest {
		value = value[:longest] + "..."
	}
	return fmt.Sprintf("%q", value)
}

// faults gathers everything that is wrong with a file, to report it all at once.
type faults struct {
	file  string
	lines []string
	more  int
}

func (f *faults) add(line int, format string, args ...any) {
	const mostShown = 100
	if len(f.lines) == mostShown {
		f.more++
		return
	}
	f.lines = append(f.lines, fmt.Sprintf("%s, line %d: %s", f.file, line, fmt.Sprintf(format, args...)))
}

func (f *faults) err() error {
	if len(f.lines) == 0 {
		return nil
	}
	message := strings.Join(f.lines, "\n")
	if f.more > 0 {
		message += fmt.Sprintf("\n%s has %d more faults.", f.file, f.more)
	}
	return &fleet.InputError{Message: message}
}
