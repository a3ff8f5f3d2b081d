package filter

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

type operator string

const (
	equals     operator = "="
	differs    operator = "!="
	has        operator = ":"
	matches    operator = "~"
	mismatches operator = "!~"
	less       operator = "<"
	atMost     operator = "<="
	greater    operator = ">"
	atLeast    operator = ">="
)

// term is one comparison. It holds if it does for any of the key's values.
type term struct {
	key      string
	read     getter
	op       operator
	operands []string
	patterns []*regexp.Regexp
	// negated is set under an odd number of NOTs.
	negated bool
}

func newTerm(typed string, op operator, operands []string) (*term, error) {
	if !slices.Contains([]operator{equals, differs, has, matches, mismatches, less, atMost, greater, atLeast}, op) {
		return nil, fmt.Errorf("%s is not an operator: use =, !=, :, ~, !~, <, <=, > or >=", op)
	}
	key, read, err := lookUp(typed)
	if err != nil {
		return nil, err
	}
	if key == affinitiesKey && (op != has || !slices.Equal(operands, []string{"*"})) {
		return nil, fmt.Errorf("compare %[1]s.key, .operator or .values, or write %[1]s:* for any affinity", key)
	}
	t := &term{key: key, read: read, op: op, operands: operands}
	for _, operand := range operands {
		pattern, err := compile(op, operand)
		if err != nil {
			return nil, err
		}
		t.patterns = append(t.patterns, pattern)
	}
	return t, nil
}

// notPython finds what means one thing to Go, and another or nothing to gcloud's Python.
var notPython = regexp.MustCompile(`\[:|\{,|\\[pPQz]|\\x\{|\(\?<|\(\?[a-z]*[U-][a-zU-]*\)|.\(\?[a-z]+\)`)

func compile(op operator, operand string) (*regexp.Regexp, error) {
	if op == matches || op == mismatches {
		if found := notPython.FindString(operand); found != "" {
			return nil, fmt.Errorf("pattern %q is not supported, because gcloud reads %s differently", operand, found)
		}
		return regexp.Compile(operand)
	}
	operand = fold(operand)
	before, after, starred := strings.Cut(operand, "*")
	switch {
	case op != has:
		return regexp.Compile("^" + regexp.QuoteMeta(operand) + "$")
	case operand == "*":
		return regexp.Compile(".")
	case strings.Contains(after, "*"):
		return nil, errors.New("a value may have only one *: use ~ and a pattern")
	case starred:
		return regexp.Compile("^" + regexp.QuoteMeta(before) + ".*" + regexp.QuoteMeta(after) + "$")
	}
	return regexp.Compile(regexp.QuoteMeta(operand))
}

// fold drops case and accents, which =, != and : ignore.
func fold(s string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && norm.NFKD.PropertiesString(string(r)).CCC() != 0 {
			return -1
		}
		return r
	}, norm.NFKD.String(strings.ToLower(s)))
}

func (t *term) holds(vm *fleet.VM) bool { return slices.ContainsFunc(t.read(vm), t.holdsFor) }

// holdsFor compares as numbers where both sides read as such. Only the operands
// true and false, which are 1 and 0, then get a second try as text.
func (t *term) holdsFor(v value) bool {
	if t.op == matches || t.op == mismatches {
		return !v.collection && t.patterns[0].MatchString(v.texts[0]) == (t.op == matches)
	}
	subject, subjectIsNumber := v.number()
	return slices.ContainsFunc(t.operands, func(operand string) bool {
		if n, isNumber := operandNumber(operand); isNumber && subjectIsNumber {
			if holds := t.holdsForNumber(subject, n); holds || !isTruthValue(operand) {
				return holds
			}
		}
		return t.holdsForText(v, operand)
	})
}

func (t *term) orders() bool { return t.op[0] == '<' || t.op[0] == '>' }

func (t *term) accepts(order int) bool {
	return order < 0 && t.op[0] == '<' || order > 0 && t.op[0] == '>' || order == 0 && len(t.op) == 2
}

func (t *term) holdsForNumber(subject, operand number) bool {
	if t.orders() {
		order, ordered := subject.compare(operand)
		return ordered && t.accepts(order)
	}
	return t.matchesNumber(subject) != (t.op == differs)
}

func (t *term) holdsForText(v value, operand string) bool {
	if t.orders() {
		return !v.collection && t.accepts(strings.Compare(v.texts[0], operand))
	}
	return t.matchesWord(v) != (t.op == differs)
}

func (t *term) matchesNumber(subject number) bool {
	for i, operand := range t.operands {
		if n, isNumber := operandNumber(operand); isNumber && subject.equals(n) || t.patterns[i].MatchString(subject.text) {
			return true
		}
	}
	return false
}

func (t *term) matchesWord(v value) bool {
	if v.boolean {
		subject, _ := v.number()
		return t.matchesNumber(subject)
	}
	for i, operand := range t.operands {
		for _, subject := range v.texts {
			switch {
			case v.missing:
				// gcloud compares a missing value as the word null.
				if operand == "" || operand != "*" && t.patterns[i].MatchString("null") {
					return true
				}
			case subject == operand,
				t.patterns[i].MatchString(fold(subject)),
				t.key == "zone" && t.patterns[i].MatchString(fleet.Link(subject).Name()):
				return true
			}
		}
	}
	return false
}
