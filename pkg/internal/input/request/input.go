// Package request reads what the user asked for: VM references, option values,
// and affinity, batch and Terraform state files as people save them.
package request

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
)

// The limits on input files. docs/input-files.md states them.
const (
	MaxFileBytes     = 512 << 20
	MaxAffinityBytes = 1 << 20
	maxWorkbookBytes = 64 << 20
	maxRows          = 250_000
	maxRowBytes      = 1 << 20
	maxCellBytes     = 4096
	maxColumns       = 20_000
	maxNesting       = 64

	maxSharedTextBytes   = 32 << 20
	maxWorkbookPartBytes = 16 << 20
	maxSheetElements     = 5_000_000

	maxYAMLBytes      = 64 << 20
	maxYAMLMarks      = 2_000_000
	maxAliasedValues  = 5_000_000
	maxAffinityValues = 20_000
)

// File is an input file's name, for messages, and its text.
type File struct {
	Name string
	Text string
}

// Text gives the file as UTF-8 with LF line ends.
func (in Input) Text() (File, error) { return decode(in.name, in.content, in.limit) }

// Input is a file's bytes, which may be read any number of times although they came through a pipe.
type Input struct {
	name, content string
	limit         int64
}

func tooLarge(name string, limit int64) error {
	return diag.BadInput("%s is larger than the limit of %d MiB. Split it.", name, limit>>20)
}

// Load reads a file, or for "-" standard input.
func Load(path string, stdin io.Reader, limit int64) (in Input, err error) {
	name, content, source, size := "standard input", "", stdin, int64(0)
	unreadable := func(err error) error {
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		return diag.BadInput("cannot read %s: %v. Check the path.", name, err)
	}
	if path != "-" {
		name = path
		file, err := os.Open(path)
		if err != nil {
			return in, unreadable(err)
		}
		defer func() { _ = file.Close() }()
		if info, err := file.Stat(); err == nil {
			size = info.Size()
		}
		source = file
	}
	if size <= limit {
		if content, err = readUpTo(source, size, limit); err != nil {
			return in, unreadable(err)
		}
	}
	if max(size, int64(len(content))) > limit {
		return in, tooLarge(name, limit)
	}
	return Input{name: name, content: content, limit: limit}, nil
}

// readUpTo reads one byte past the limit at most. With the right size expected, it makes no second copy.
func readUpTo(source io.Reader, expected, limit int64) (string, error) {
	var content strings.Builder
	content.Grow(int(expected))
	_, err := io.Copy(&content, io.LimitReader(source, limit+1))
	return content.String(), err
}

// How a zip archive begins, such as an .xlsx workbook, and how an old or encrypted workbook does.
const (
	archiveStart  = "PK\x03\x04"
	compoundStart = "\xd0\xcf\x11\xe0"
)

// Joined files have a byte order mark in the middle too.
var plainLines = strings.NewReplacer("\uFEFF", "", "\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

func decode(name, content string, limit int64) (File, error) {
	if strings.HasPrefix(content, archiveStart) || strings.HasPrefix(content, compoundStart) {
		return File{}, diag.BadInput("%s is a workbook or an archive, not text. Check the path.", name)
	}
	// Bytes that are not UTF-8, as in a Windows code page, become U+FFFD. That matters only in a cell that is used.
	decoder := utf.BOMOverride(utf.UTF8.NewDecoder())
	content, err := readUpTo(transform.NewReader(strings.NewReader(content), decoder), int64(len(content)), limit)
	switch {
	case err != nil || strings.Contains(content, "\x00"):
		return File{}, diag.BadInput("%s is not text, or is UTF-32 or unmarked UTF-16. %s.", name, saveAsUTF8)
	case int64(len(content)) > limit:
		return File{}, tooLarge(name, limit)
	case strings.Contains(content, "\r") || strings.Contains(content, "\uFEFF"):
		var plain strings.Builder
		plain.Grow(len(content))
		_, _ = plainLines.WriteString(&plain, content)
		content = plain.String()
	}
	return File{Name: name, Text: strings.TrimSuffix(content, "\x1a")}, nil
}

const saveAsUTF8 = `Save the file as UTF-8, which Excel calls "CSV UTF-8"`

// checkIsText refuses a value that had bytes of another encoding.
func checkIsText[Name ~string](name Name, value string) error {
	if strings.ContainsRune(value, utf8.RuneError) {
		return fmt.Errorf("%s is %s, which has a character that is not UTF-8. %s", name, text.Quote(value), saveAsUTF8)
	}
	return nil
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

func quoteAll(values []string) string {
	const mostShown = 30
	var quoted []string
	for _, value := range values {
		if text.Trim(value) != "" {
			quoted = append(quoted, text.Quote(text.Trim(value)))
		}
	}
	return text.List(quoted, mostShown)
}

// faults gathers everything that is wrong with a file, to report it all at once.
type faults struct {
	file  string
	lines []string
	more  int
}

// hopeless reports whether there are so many faults that reading on would help nobody.
func (f *faults) hopeless() bool { return f.more > maxRows }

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
	return diag.BadInput("%s", message)
}
