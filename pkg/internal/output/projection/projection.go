// Package projection owns gcloud's way of choosing and ordering fields, as in
// --format 'value(name,zone)' and --sort-by. It works on our JSON, and prints nothing.
package projection

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Style is the word before the parenthesis.
type Style string

// The styles. gcloud's "get" is read as Value.
const (
	Value Style = "value"
	CSV   Style = "csv"
	Table Style = "table"
	JSON  Style = "json"
	YAML  Style = "yaml"
)

// Projection is a parsed value of --format.
type Projection struct {
	Style   Style
	Columns []Column
	// Separator goes between cells, Delimiter between a list's values, and Terminator after each row.
	Separator, Delimiter, Terminator string
	NoHeading, Box                   bool
	Title                            string
}

// Column is a field, and how to show it.
type Column struct {
	Field
	Heading string
	// sortRank is the column's place among those that order the rows, or 0.
	sortRank          int
	reverse, labelled bool
}

// Parse reads a projection such as csv[no-heading](name,zone.basename()).
func Parse(expression string) (*Projection, error) {
	s := &scanner{rest: expression}
	p := &Projection{Style: Style(s.word()), Separator: ",", Delimiter: ";", Terminator: "\n"}
	switch p.Style {
	case Value, "get":
		p.Style, p.Separator, p.NoHeading = Value, "\t", true
	case CSV, Table, JSON, YAML:
	default:
		return nil, fmt.Errorf("there is no projection %q. Use value(...), csv(...), table(...), json(...) or yaml(...)", p.Style)
	}
	if s.skip("[") {
		s.list("]", func() { s.fail(p.set(s.setting(",]"))) })
	}
	if s.skip("(") {
		s.list(")", func() { p.Columns = append(p.Columns, s.column()) })
	}
	if err := s.finish(); err != nil {
		return nil, err
	}
	if len(p.Columns) == 0 && p.Style != JSON && p.Style != YAML {
		return nil, fmt.Errorf("name the fields to print, as in '%s(name,zone)'", strings.TrimSuffix(expression, "()"))
	}
	p.nameColumns()
	return p, nil
}

var escapes = strings.NewReplacer(`\n`, "\n", `\t`, "\t")

func (p *Projection) set(attribute, value string) error {
	switch attribute {
	case "no-heading":
		p.NoHeading = true
	case "box":
		p.Box = true
	case "title":
		p.Title = value
	case "separator":
		p.Separator = escapes.Replace(value)
	case "delimiter":
		p.Delimiter = escapes.Replace(value)
	case "terminator":
		p.Terminator = escapes.Replace(value)
	case "no-transforms":
		// It turns off gcloud's default transforms, and we have none.
	default:
		return fmt.Errorf("there is no attribute %q. Use no-heading, separator, delimiter, terminator, box or title", attribute)
	}
	return nil
}

func (s *scanner) column() Column {
	column := Column{Field: s.field()}
	for s.skip(":") {
		switch attribute, value := s.setting(":,)"); attribute {
		case "label":
			column.Heading, column.labelled = value, true
		case "reverse":
			column.reverse = true
		case "sort":
			column.sortRank, _ = strconv.Atoi(value)
			if column.sortRank < 1 {
				s.fail(fmt.Errorf("sort=%s needs a number, as in name:sort=1", value))
			}
		default:
			s.fail(fmt.Errorf("a field has no attribute %q. Use label, sort or reverse", attribute))
		}
	}
	return column
}

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

// nameColumns gives gcloud's headings: a field's last name, with those before it if that is taken.
func (p *Projection) nameColumns() {
	headings, taken := map[string]string{}, map[string]bool{}
	for i := range p.Columns {
		column := &p.Columns[i]
		key := fmt.Sprint(column.path)
		if !column.labelled && headings[key] == "" {
			headings[key] = freeHeading(column.path, taken)
			taken[headings[key]] = true
		}
		if !column.labelled {
			column.Heading = headings[key]
		}
		if p.Style == CSV {
			column.Heading = strings.ToLower(column.Heading)
		}
	}
}

func freeHeading(path []step, taken map[string]bool) (heading string) {
	for _, step := range slices.Backward(path) {
		if step.name == "" {
			continue
		}
		heading = strings.TrimSuffix(strings.ToUpper(wordStart.ReplaceAllString(step.name, "${1}_$2"))+"_"+heading, "_")
		if !taken[heading] {
			break
		}
	}
	return heading
}

// Order is how the columns' sort and reverse attributes order the rows.
func (p *Projection) Order() (order Order) {
	columns := slices.DeleteFunc(slices.Clone(p.Columns), func(c Column) bool { return c.sortRank == 0 && !c.reverse })
	// As in gcloud, a column that is only reversed comes after those with a rank.
	rank := func(c Column) int { return cmp.Or(c.sortRank, math.MaxInt) }
	slices.SortStableFunc(columns, func(a, b Column) int { return cmp.Compare(rank(a), rank(b)) })
	for _, column := range columns {
		order = append(order, SortKey{column.Field, column.reverse})
	}
	return order
}
