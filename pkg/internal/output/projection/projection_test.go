package projection

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/base/rawjson"
)

const sample = `{"name": "web-1", "machineType": "zones/z/machineTypes/n2", "canMove": false, "cpus": 10, "tags": ["a", "b"],
	"before": {"min": 2, "policy": "MIGRATE"}, "findings": [{"code": "x", "name": "one"}, {"code": "y"}]}`

func decoded(t *testing.T, document string) any {
	t.Helper()
	var row map[string]any
	row, err := rawjson.Parse([]byte(document))
	if err != nil {
		t.Fatal(err)
	}
	return row
}

func parsed(t *testing.T, expression string) *Projection {
	t.Helper()
	p, err := Parse(expression)
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	return p
}

func TestCells(t *testing.T) {
	for expression, want := range map[string]string{
		"value(name, canMove,cpus,nope)":                              "web-1|False|10|",
		"value(NAME,machine_type.basename().upper())":                 "web-1|N2",
		"get(tags,before)":                                            "a;b|min=2;policy=MIGRATE",
		"csv[delimiter=' '](tags)":                                    "a b",
		"table(tags,before)":                                          "['a', 'b']|{'min': 2, 'policy': 'MIGRATE'}",
		"value(findings[].code,findings.code,findings[-1].code)":      "x;y|x;y|y",
		"value(tags[2],tags[0].x,before[policy])":                     "||MIGRATE",
		`value(tags.list(),tags.join("+"),tags.list(separator=","))`:  "a,b|a+b|a,b",
		"value(tags.len(),canMove.yesno(),cpus.yesno(yes=Y, no='N'))": "2|No|Y",
	} {
		p := parsed(t, expression)
		var cells []string
		for _, column := range p.Columns {
			cells = append(cells, p.Cell(column.Of(decoded(t, sample))))
		}
		if got := strings.Join(cells, "|"); got != want {
			t.Errorf("%s: got %q, want %q", expression, got, want)
		}
	}
}

func TestHeadings(t *testing.T) {
	for expression, want := range map[string]string{
		"table(name,machineType,findings[0].name,name.len(),cpus:label='How many')": "[NAME MACHINE_TYPE FINDINGS_NAME NAME How many]",
		"csv(before.minNodeCpus,zone:label=Where)":                                  "[min_node_cpus where]",
	} {
		var headings []string
		for _, column := range parsed(t, expression).Columns {
			headings = append(headings, column.Heading)
		}
		if got := fmt.Sprint(headings); got != want {
			t.Errorf("%s: got %s, want %s", expression, got, want)
		}
	}
}

func TestPickKeepsFieldsInTheirPlaces(t *testing.T) {
	p := parsed(t, "json(before.min,findings[].code,findings[0].name,machineType.basename(),tags[1],nope)")
	const want = `{"before":{"min":2},"findings":[{"code":"x","name":"one"},{"code":"y"}],"machineType":"n2","tags":[null,"b"]}`
	if got, _ := json.Marshal(p.Pick(decoded(t, sample))); string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestOrders(t *testing.T) {
	rows := []any{decoded(t, `{"n": 10, "z": "b"}`), decoded(t, `{"n": 9, "z": "b"}`), decoded(t, `{"z": "a"}`)}
	for expression, want := range map[string]string{"n": "[2 1 0]", "~n": "[0 1 2]", "~z": "[0 1 2]", "~z, n": "[1 0 2]"} {
		order, err := ParseOrder(expression)
		if got := fmt.Sprint(order.Positions(rows)); got != want || err != nil {
			t.Errorf("%s: got %s (%v), want %s", expression, got, err, want)
		}
	}
	if got := fmt.Sprint(parsed(t, "table(n:sort=2,z:sort=1:reverse)").Order().Positions(rows)); got != "[1 0 2]" {
		t.Errorf("by columns: got %s", got)
	}
}

var faulty = map[string]string{
	"value":                 "name the fields",
	"csv[no-heading]":       "'csv[no-heading](name,zone)'",
	"value(name":            "is missing at the end",
	"value(name zone)":      `is missing before "zone)"`,
	"value(name,)":          "a field's name is missing",
	"value(name))":          "left over",
	"value(basename())":     "a field's name is missing",
	"value(name.date())":    "no transform date()",
	"value(name:wrap)":      "Use label",
	"table(name:sort=x)":    "needs a number",
	"csv[noheading](name)":  "Use no-heading",
	"table[title='x](name)": "closing quote",
	"flattened(name)":       "Use value(...)",
}

func TestFaults(t *testing.T) {
	for expression, want := range faulty {
		if _, err := Parse(expression); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", expression, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for expression := range faulty {
		f.Add(expression)
	}
	f.Add("json(findings[0].code.len(),tags[]:sort=1)")
	f.Fuzz(func(t *testing.T, expression string) {
		if p, err := Parse(expression); err == nil {
			row := decoded(t, sample)
			if _, err := json.Marshal(p.Pick(row)); err != nil {
				t.Error(err)
			}
			for _, column := range p.Columns {
				if p.Cell(column.Of(row)); column.Top() == "" {
					t.Error("a column has no field")
				}
			}
		}
	})
}
