// Package query owns what the simulated Monitoring and Logging share in reading
// a request: the syntax of filters, page tokens, and the form of a refusal.
package query

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// Clause is one comparison of a filter. It has several values if they were joined by OR.
type Clause struct {
	Field, Operator string
	Values          []string
}

const quoted = `"(?:[^"\\]|\\.)*"`

var (
	quotedPattern = regexp.MustCompile(quoted)
	clausePattern = regexp.MustCompile(`^([\w.]+)\s*(>=|<=|=|>|<)\s*(` + quoted + `|\(\s*` + quoted + `(?:\s+OR\s+` + quoted + `)*\s*\))`)
	andPattern    = regexp.MustCompile(`^\s+AND\s+`)
)

// ParseFilter reads clauses such as a="x" and b=("x" OR "y"), joined by AND. It refuses the rest of Google's syntax.
func ParseFilter(filter string) ([]Clause, error) {
	var clauses []Clause
	for rest := strings.TrimSpace(filter); rest != ""; {
		if len(clauses) > 0 {
			and := andPattern.FindString(rest)
			if and == "" {
				return nil, Invalid("Unparseable filter: expected AND at %q.", rest)
			}
			rest = rest[len(and):]
		}
		match := clausePattern.FindStringSubmatch(rest)
		if match == nil {
			return nil, Invalid("Unparseable filter: expected a comparison at %q.", rest)
		}
		clause := Clause{Field: match[1], Operator: match[2]}
		for _, literal := range quotedPattern.FindAllString(match[3], -1) {
			value, err := strconv.Unquote(literal)
			if err != nil {
				return nil, Invalid("Unparseable filter: %s is not a valid string.", literal)
			}
			clause.Values = append(clause.Values, value)
		}
		clauses = append(clauses, clause)
		rest = rest[len(match[0]):]
	}
	return clauses, nil
}

// Unsupported refuses a clause that is well formed.
func (c Clause) Unsupported() error {
	return Invalid("The filter cannot have the comparison %s %s %q.", c.Field, c.Operator, c.Values)
}

// Invalid is a 400 with the status INVALID_ARGUMENT.
func Invalid(format string, args ...any) error {
	refusal := core.Refuse(http.StatusBadRequest, "badRequest", "", fmt.Sprintf(format, args...))
	refusal.Canonical = "INVALID_ARGUMENT"
	return refusal
}
