// Package filter evaluates gcloud's --filter language on VMs, quirks included,
// so that a filter selects here what `gcloud compute instances list` shows.
// Whatever it could not evaluate exactly as gcloud does is refused.
package filter

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// predicate is told which of its terms hold.
type predicate func(holds func(*term) bool) bool

// Filter is a parsed expression.
type Filter struct {
	matches predicate
	terms   []*term
}

// Matches reports whether the filter selects the VM.
func (f *Filter) Matches(vm *fleet.VM) bool {
	return f.matches(func(t *term) bool { return t.holds(vm) })
}

// MayHaveMatched reports whether the filter may have selected the VM before a move began to change it.
func (f *Filter) MayHaveMatched(vm *fleet.VM) bool {
	return f.matches(func(t *term) bool {
		if t.key == "status" || strings.HasPrefix(t.key, "machineType") || strings.HasPrefix(t.key, "scheduling.") {
			return !t.negated
		}
		return t.holds(vm)
	})
}

// Parse compiles an expression.
func Parse(expression string) (*Filter, error) {
	p := &parser{rest: expression}
	matches, err := p.sequence(0)
	if err == nil && p.rest != "" {
		err = errors.New("there is a ) with no (")
	}
	if err != nil {
		return nil, diag.BadInput("--filter: %v, at character %d. See `gcloud topic filters`.", err, len(expression)-len(p.rest)+1)
	}
	return &Filter{matches: matches, terms: p.terms}, nil
}

type parser struct {
	rest  string
	terms []*term
}

var (
	logicalWord  = regexp.MustCompile(`^(AND|OR|NOT)(\s|\(|$)`)
	keyPattern   = regexp.MustCompile(`^(?:[\pL\pN_.\-]|"[^"]*"|'[^']*'|\[\])+(?:\(\))?`)
	operatorSign = regexp.MustCompile(`^[:=!<>~]{1,2}`)
)

func (p *parser) skipSpace() { p.rest = strings.TrimLeft(p.rest, " \t\n\r") }

func (p *parser) eat(prefix string) bool {
	rest, found := strings.CutPrefix(p.rest, prefix)
	p.rest = rest
	return found
}

func (p *parser) eatWord(word string) bool {
	p.skipSpace()
	return logicalWord.MatchString(p.rest) && p.eat(word)
}

// sequence reads terms up to a closing parenthesis. Terms side by side must all
// hold, and bind less tightly than OR; AND and OR may not share a level.
func (p *parser) sequence(depth int) (predicate, error) {
	const deepest = 64
	if depth > deepest {
		return nil, errors.New("the parentheses are nested too deeply")
	}
	var clauses [][]predicate
	usedAnd, usedOr := false, false
	for alternative := false; ; {
		next, err := p.negatable(depth)
		if err != nil {
			return nil, err
		}
		if !alternative {
			clauses = append(clauses, nil)
		}
		clauses[len(clauses)-1] = append(clauses[len(clauses)-1], next)
		alternative = p.eatWord("OR")
		joined := alternative || p.eatWord("AND")
		usedOr, usedAnd = usedOr || alternative, usedAnd || joined && !alternative
		if usedOr && usedAnd {
			return nil, errors.New("AND and OR together need parentheses")
		}
		if !joined && (p.rest == "" || p.rest[0] == ')') {
			break
		}
	}
	return func(holds func(*term) bool) bool {
		return !slices.ContainsFunc(clauses, func(alternatives []predicate) bool {
			return !slices.ContainsFunc(alternatives, func(alternative predicate) bool { return alternative(holds) })
		})
	}, nil
}

func not(inner predicate) predicate {
	return func(holds func(*term) bool) bool { return !inner(holds) }
}

func (p *parser) negatable(depth int) (predicate, error) {
	negated := p.eatWord("NOT")
	p.skipSpace()
	var holds predicate
	var err error
	earlier := len(p.terms)
	switch {
	case p.eat("("):
		if holds, err = p.sequence(depth + 1); err == nil && !p.eat(")") {
			err = errors.New("a ( is not closed")
		}
	case p.eat("-"):
		holds, err = p.comparison()
		negated = !negated
	default:
		holds, err = p.comparison()
	}
	if negated {
		holds = not(holds)
		for _, t := range p.terms[earlier:] {
			t.negated = !t.negated
		}
	}
	return holds, err
}

func (p *parser) comparison() (predicate, error) {
	name := keyPattern.FindString(p.rest)
	if name == "" || logicalWord.MatchString(p.rest) {
		return nil, errors.New("a term such as labels.env=prod is expected")
	}
	p.eat(name)
	p.skipSpace()
	sign := operatorSign.FindString(p.rest)
	if sign == "" {
		return nil, fmt.Errorf("%s needs an operator and a value, as in name:web; bare words and functions other than basename() are not supported", name)
	}
	p.eat(sign)
	p.skipSpace()
	operands, err := p.operands(operator(sign))
	if err != nil {
		return nil, err
	}
	t, err := newTerm(name, operator(sign), operands)
	if err != nil {
		return nil, err
	}
	p.terms = append(p.terms, t)
	return func(holds func(*term) bool) bool { return holds(t) }, nil
}

func (p *parser) operands(op operator) ([]string, error) {
	if !p.eat("(") {
		if logicalWord.MatchString(p.rest) {
			return nil, errors.New("a value is expected")
		}
		operand, err := p.word("() \t\n\r")
		return []string{operand}, err
	}
	if op != equals && op != has {
		return nil, fmt.Errorf("a list of values goes with = or :, not %s; use NOT key=(a b), or put a pattern in quotes", op)
	}
	var operands []string
	for {
		p.rest = strings.TrimLeft(p.rest, ", \t\n\r")
		if len(operands) > 0 && p.eat(")") {
			return operands, nil
		}
		if p.eatWord("OR") {
			continue
		}
		if logicalWord.MatchString(p.rest) {
			return nil, errors.New("a list matches any of its values, so AND and NOT cannot be used in it")
		}
		operand, err := p.word("(), \t\n\r")
		if err != nil {
			return nil, err
		}
		if operand == "" {
			return nil, errors.New(`gcloud ignores an empty value in a list; write OR key="" instead`)
		}
		operands = append(operands, operand)
	}
}

// word reads a value. A backslash escapes only a backslash or a quote, so that
// patterns need no doubling.
func (p *parser) word(terminators string) (string, error) {
	var word strings.Builder
	var quote byte
	i := 0
	for ; i < len(p.rest) && (quote != 0 || !strings.Contains(terminators, p.rest[i:i+1])); i++ {
		switch c := p.rest[i]; {
		case c == '\\' && i+1 < len(p.rest):
			i++
			if next := p.rest[i]; next != '\\' && next != quote && (quote != 0 || next != '"' && next != '\'') {
				word.WriteByte(c)
			}
			word.WriteByte(p.rest[i])
		case c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		default:
			word.WriteByte(c)
		}
	}
	p.rest = p.rest[i:]
	switch {
	case quote != 0:
		return "", errors.New("a quote is not closed")
	case i == 0:
		return "", errors.New("a value is expected")
	}
	return word.String(), nil
}
