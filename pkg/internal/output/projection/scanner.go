package projection

import (
	"fmt"
	"strings"
	"unicode"
)

// scanner reads an expression from the left. After its first fault it reads nothing more.
type scanner struct {
	rest string
	err  error
}

func (s *scanner) fail(err error) {
	if s.err == nil && err != nil {
		s.err, s.rest = err, ""
	}
}

func (s *scanner) expected(what string) {
	s.rest = strings.TrimSpace(s.rest)
	if s.rest == "" {
		s.fail(fmt.Errorf("%s is missing at the end", what))
	}
	s.fail(fmt.Errorf("%s is missing before %q", what, s.rest))
}

func (s *scanner) finish() error {
	if rest := strings.TrimSpace(s.rest); rest != "" {
		s.fail(fmt.Errorf("%q is left over at the end. Check the brackets and commas", rest))
	}
	return s.err
}

// skip passes over a mark, if it comes next.
func (s *scanner) skip(mark string) (found bool) {
	s.rest, found = strings.CutPrefix(strings.TrimSpace(s.rest), mark)
	return found
}

// list reads items with commas between them, and the closing bracket.
func (s *scanner) list(closing string, readItem func()) {
	for first := true; s.err == nil && !s.skip(closing); first = false {
		if !first && !s.skip(",") {
			s.expected(fmt.Sprintf("a comma or %q", closing))
		}
		readItem()
	}
}

func (s *scanner) word() (word string) {
	s.rest = strings.TrimSpace(s.rest)
	after := strings.TrimLeftFunc(s.rest, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '-' })
	word, s.rest = s.rest[:len(s.rest)-len(after)], after
	return word
}

// text reads what is in quotes, or else up to one of the marks.
func (s *scanner) text(marks string) (text string) {
	for _, quote := range []string{`"`, `'`} {
		if s.skip(quote) {
			text, rest, closed := strings.Cut(s.rest, quote)
			s.rest = rest
			if !closed {
				s.expected("a closing quote")
			}
			return text
		}
	}
	end := strings.IndexAny(s.rest, marks)
	if end < 0 {
		end = len(s.rest)
	}
	text, s.rest = s.rest[:end], s.rest[end:]
	return strings.TrimSpace(text)
}

// setting reads NAME or NAME=VALUE.
func (s *scanner) setting(marks string) (name, value string) {
	name = s.text(marks + "=")
	if s.skip("=") {
		value = s.text(marks)
	}
	return name, value
}
