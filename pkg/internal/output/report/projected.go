package report

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/rawjson"
	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/output/projection"
)

// This file applies gcloud's projections, --sort-by and --limit to a document.

// rowSource says where a document's JSON has its rows.
type rowSource struct {
	// lists are keys of the document. Their elements, one list after the other, are the rows.
	lists []string
	// fields are those that a row can have, whether or not any has them now.
	fields []string
	// wholeFields are those of the document that it may lack.
	wholeFields []string
}

// itemLists are those of plans and runs.
var itemLists = []string{"instances", "instanceTemplates", "instanceGroups", "nodePools"}

func fieldsOf[Row any]() (names []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Row]()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
		}
	}
	return names
}

func noSuchField(field projection.Field, known []string) string {
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	return fmt.Sprintf("there is no field %q.%s", field.Top(), cmp.Or(text.Suggest(field.Top(), known), " The fields are "+strings.Join(known, ", ")+"."))
}

// Project writes the fields that a projection asks for. A field that the document
// does not know is empty, as in gcloud, and is told of in the notes.
func (d *Document) Project(destination io.Writer, p *projection.Projection) (notes []string, err error) {
	data, err := d.json()
	if err != nil {
		return nil, err
	}
	whole, err := rawjson.Parse(data)
	if err != nil {
		return nil, err
	}
	// A field of the whole, such as a run's id, can be asked for beside those of its rows.
	wholeFields := slices.AppendSeq(slices.Clone(d.rows.wholeFields), maps.Keys(whole))
	wholeFields = slices.DeleteFunc(wholeFields, func(name string) bool { return slices.Contains(d.rows.fields, name) })
	var shared []string
	ofRows := len(p.Columns) == 0
	for _, column := range p.Columns {
		if at := slices.IndexFunc(wholeFields, func(name string) bool { return column.In([]string{name}) }); at >= 0 {
			shared = append(shared, wholeFields[at])
			continue
		}
		ofRows = true
		if !column.In(d.rows.fields) {
			notes = append(notes, noSuchField(column.Field, slices.Concat(d.rows.fields, wholeFields)))
		}
	}
	rows := []any{map[string]any(whole)}
	if ofRows {
		rows = d.rows.of(whole, shared)
	}
	w := bufio.NewWriter(destination)
	return slices.Compact(slices.Sorted(slices.Values(notes))), cmp.Or(writeProjected(w, p, reordered(rows, p.Order().Positions(rows)), ofRows), w.Flush())
}

func (s rowSource) of(whole map[string]any, shared []string) []any {
	rows := []any{}
	for _, key := range s.lists {
		list, _ := whole[key].([]any)
		for _, element := range list {
			object, _ := element.(map[string]any)
			row := maps.Clone(object)
			for _, name := range shared {
				row[name] = whole[name]
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func writeProjected(w *bufio.Writer, p *projection.Projection, rows []any, isList bool) error {
	if p.Style == projection.JSON || p.Style == projection.YAML {
		return writePicked(w, p, rows, isList)
	}
	if len(rows) == 0 {
		return nil
	}
	// The values are made safe first, since a delimiter that the user chose may be a line end.
	for r, row := range rows {
		rows[r] = projection.MapText(row, text.Line)
	}
	records := make([][]string, 1+len(rows))
	for _, column := range p.Columns {
		records[0] = append(records[0], text.Line(column.Heading))
		for r, row := range rows {
			records[1+r] = append(records[1+r], p.Cell(column.Of(row)))
		}
	}
	if p.Style == projection.Table {
		return writeProjectedTable(w, p, records)
	}
	if p.NoHeading {
		records = records[1:]
	}
	for _, record := range records {
		for i, cell := range record {
			if p.Style == projection.CSV {
				record[i] = quotedIfNeeded(notAFormula(cell), p.Separator)
			}
		}
		_, _ = w.WriteString(strings.Join(record, p.Separator) + p.Terminator)
	}
	return nil
}

// quotedIfNeeded is here because encoding/csv takes only one character for a separator, and no terminator.
func quotedIfNeeded(cell, separator string) string {
	if strings.ContainsAny(cell, "\"\n") || separator != "" && strings.Contains(cell, separator) || cell != strings.TrimSpace(cell) {
		return `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
	}
	return cell
}

func writeProjectedTable(w *bufio.Writer, p *projection.Projection, records [][]string) error {
	header := records[0]
	if p.NoHeading {
		header = nil
	}
	if p.Title != "" {
		_, _ = w.WriteString(text.Line(p.Title) + "\n")
	}
	lines, err := align(header, records[1:], p.Box)
	_, _ = w.WriteString(strings.Join(lines, "\n") + "\n")
	return err
}

func writePicked(w *bufio.Writer, p *projection.Projection, rows []any, isList bool) error {
	for i, row := range rows {
		rows[i] = p.Pick(row)
	}
	documents := rows
	if p.Style == projection.JSON && isList {
		documents = []any{rows}
	}
	for _, document := range documents {
		data, err := json.Marshal(document)
		if err != nil {
			return err
		}
		write := writeJSON
		if p.Style == projection.YAML {
			write = writeYAML
			_, _ = w.WriteString("---\n")
		}
		if err := write(w, escapeControls(data)); err != nil {
			return err
		}
	}
	return nil
}

// View is which rows of a listing are shown, and in what order. The zero value shows all as they are.
type View struct {
	SortBy projection.Order
	Limit  int
}

// arranged sorts rows by their JSON fields, and then applies the limit.
func arranged[Row any](rows []Row, view View) ([]Row, error) {
	for _, key := range view.SortBy {
		if fields := fieldsOf[Row](); !key.In(fields) {
			return nil, diag.BadInput("--sort-by: %s", noSuchField(key.Field, fields))
		}
	}
	if len(view.SortBy) > 0 {
		objects := make([]any, len(rows))
		for i, row := range rows {
			data, err := json.Marshal(row)
			if err != nil {
				return nil, err
			}
			object, err := rawjson.Parse(data)
			if err != nil {
				return nil, err
			}
			objects[i] = map[string]any(object)
		}
		rows = reordered(rows, view.SortBy.Positions(objects))
	}
	if view.Limit > 0 {
		rows = rows[:min(len(rows), view.Limit)]
	}
	return rows, nil
}

func reordered[Row any](rows []Row, positions []int) []Row {
	sorted := make([]Row, len(rows))
	for i, position := range positions {
		sorted[i] = rows[position]
	}
	return sorted
}
