package filter

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/text"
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

func compile(op operator, operand string) (*regexp.Regexp, error) {
	before, after, starred := strings.Cut(operand, "*")
	switch {
	case op == matches || op == mismatches:
		// These mean one thing to Go and another to gcloud's Python.
		if strings.Contains(operand, "[:") || strings.Contains(operand, "{,") {
			return nil, fmt.Errorf("pattern %q is not supported: spell out its class or bound", operand)
		}
		return regexp.Compile(operand)
	case op != has:
		return regexp.Compile("(?i)^" + regexp.QuoteMeta(operand) + "$")
	case operand == "*":
		return regexp.Compile(".")
	case strings.Contains(after, "*"):
		return nil, fmt.Errorf("%q has more than one *: use ~ and a pattern", operand)
	case starred:
		return regexp.Compile("(?i)^" + regexp.QuoteMeta(before) + ".*" + regexp.QuoteMeta(after) + "$")
	}
	return regexp.Compile("(?i)" + regexp.QuoteMeta(operand))
}

func (t *term) holds(vm *fleet.VM) bool { return slices.ContainsFunc(t.read(vm), t.holdsFor) }

func (t *term) holdsFor(v value) bool {
	switch t.op {
	case equals, has:
		return t.matchesWord(v)
	case differs:
		return !t.matchesWord(v)
	case matches, mismatches:
		return !v.collection && t.patterns[0].MatchString(v.texts[0]) == (t.op == matches)
	}
	if v.collection {
		return false
	}
	order := strings.Compare(v.texts[0], t.operands[0])
	if a, isNumber := number(v.texts[0], v.boolean); isNumber {
		if b, isNumber := number(t.operands[0], true); isNumber {
			order = cmp.Compare(a, b)
		}
	}
	return order < 0 && t.op[0] == '<' || order > 0 && t.op[0] == '>' || order == 0 && len(t.op) == 2
}

// number reads a number; gcloud takes true and false for 1 and 0.
func number(s string, orBoolean bool) (float64, bool) {
	if i := slices.Index([]string{"false", "true"}, strings.ToLower(s)); i >= 0 && orBoolean {
		return float64(i), true
	}
	n, err := strconv.ParseFloat(s, 64)
	return n, err == nil
}

func (t *term) matchesWord(v value) bool {
	for i, operand := range t.operands {
		for _, subject := range v.texts {
			a, subjectIsNumber := number(subject, v.boolean)
			b, operandIsNumber := number(operand, true)
			switch {
			case v.missing:
				// gcloud compares a missing value as the word null.
				if operand == "" || operand != "*" && t.patterns[i].MatchString("null") {
					return true
				}
			case !v.collection && subjectIsNumber && operandIsNumber && a == b,
				t.patterns[i].MatchString(subject),
				t.key == "zone" && t.patterns[i].MatchString(fleet.Link(subject).Name()):
				return true
			}
		}
	}
	return false
}

// Surprises describes where a ":" term matched part of a longer value, or a
// missing one, which few people intend.
func (f *Filter) Surprises(vms []*fleet.VM) (notes []string) {
	for _, t := range f.terms {
		if t.op != has || strings.Contains(strings.Join(t.operands, ""), "*") {
			continue
		}
		var partial []string
		for _, vm := range vms {
			for _, v := range t.read(vm) {
				if !v.collection && t.matchesWord(v) && !t.matchesWhole(v.texts[0]) {
					partial = append(partial, cmp.Or(fleet.Link(v.texts[0]).Name(), "(not set)"))
				}
			}
		}
		if slices.Sort(partial); len(partial) > 0 {
			exact := t.key
			if exact == "machineType" {
				exact += ".basename()"
			}
			notes = append(notes, fmt.Sprintf("as in gcloud, %s:%s also matches %s. Write %s= for an exact match.",
				t.key, strings.Join(t.operands, ","), text.List(slices.Compact(partial), 5), exact))
		}
	}
	return notes
}

// matchesWhole accepts a leading part of a name, zone or type, such as web for
// web-1: that is what ":" is used for there.
func (t *term) matchesWhole(subject string) bool {
	subject = strings.ToLower(fleet.Link(subject).Name())
	return slices.ContainsFunc(t.operands, func(operand string) bool {
		operand = strings.ToLower(operand)
		prefixIsMeant := t.key == "name" || strings.HasPrefix(t.key, "zone") || strings.HasPrefix(t.key, "machineType")
		return subject == operand || prefixIsMeant && strings.HasPrefix(subject, strings.TrimSuffix(operand, "-")+"-")
	})
}
