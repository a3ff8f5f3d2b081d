package request

import (
	"archive/zip"
	"cmp"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/soletenant/soletenant/pkg/internal/plan"
)

type sheet struct {
	name string
	rows [][]any
}

// workbook builds an .xlsx file, and lets change have the last word.
func workbook(t *testing.T, change func(*excelize.File) error, sheets ...sheet) string {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	book := excelize.NewFile()
	check(book.SetSheetName("Sheet1", sheets[0].name))
	for _, s := range sheets {
		_, err := book.NewSheet(s.name)
		check(err)
		for i, row := range s.rows {
			check(book.SetSheetRow(s.name, fmt.Sprintf("A%d", i+1), &row))
		}
	}
	if change != nil {
		check(change(book))
	}
	content, err := book.WriteToBuffer()
	check(err)
	return content.String()
}

var (
	coverSheet = sheet{"Cover", [][]any{{"Change", "Owner"}, {"CHG-1", "ann"}}}
	fleetSheet = sheet{"Fleet", [][]any{
		{"Wave 3"}, {},
		{"Name", "Zone", "Node Group", "Min node CPUs"},
		{"app-1", "us-east1-b", "gold"},
		{"db-1", "us-east1-b", "gold", 4.0, "a remark\nof two lines"},
	}}
	oldSheet = sheet{"Old", [][]any{{"name"}, {"gone-1"}}}
)

func TestAWorkbooksFirstSheetWithANameColumnIsRead(t *testing.T) {
	content := workbook(t, func(book *excelize.File) error { return book.SetSheetVisible("Old", false) }, coverSheet, oldSheet, fleetSheet, sheet{"Later", oldSheet.rows})
	if got, err := parse(content); got != clean || err != nil {
		t.Errorf("got %s (%v)", got, err)
	}
	batch, _ := ReadBatch("-", strings.NewReader(content), plan.Want{})
	if !strings.Contains(fmt.Sprint(batch.Notes), `reading sheet "Fleet"`) || !strings.Contains(fmt.Sprint(batch.Notes), `are not read: "Later".`) || batch.Rows[1].Line != 5 {
		t.Errorf("got %q, and row %d", batch.Notes, batch.Rows[1].Line)
	}
}

func TestAMergedCellCountsForEachOfItsRows(t *testing.T) {
	content := workbook(t, func(book *excelize.File) error { return book.MergeCell("Fleet", "C4", "C5") }, fleetSheet)
	if got, err := parse(content); got != clean || err != nil {
		t.Errorf("got %s (%v)", got, err)
	}
}

func TestHiddenRowsAreReadWithANote(t *testing.T) {
	content := workbook(t, func(book *excelize.File) error { return book.SetRowVisible("Fleet", 4, false) }, fleetSheet)
	batch, err := ReadBatch("-", strings.NewReader(content), plan.Want{})
	if err != nil || len(batch.Rows) != 2 || !strings.Contains(fmt.Sprint(batch.Notes), "1 row that the sheet hides") {
		t.Errorf("got %d rows and %q (%v)", len(batch.Rows), batch.Notes, err)
	}
}

func withStyles(t *testing.T, styles string) string {
	var content strings.Builder
	archive := zip.NewWriter(&content)
	part, err := archive.Create("xl/styles.xml")
	if err == nil {
		_, err = io.WriteString(part, styles)
	}
	if err := cmp.Or(err, archive.Close()); err != nil {
		t.Fatal(err)
	}
	return content.String()
}

func TestWorkbookFaults(t *testing.T) {
	formula := func(book *excelize.File) error { return book.SetCellFormula("Fleet", "D4", "D5") }
	for content, want := range map[string]string{
		workbook(t, nil, coverSheet):                  `has no name column: sheet "Cover" has only "Change", "Owner"`,
		workbook(t, formula, fleetSheet):              `sheet "Fleet", line 4: min_node_cpus has a formula whose result was not saved`,
		withStyles(t, strings.Repeat("<xf/>", 4<<20)): `"xl/styles.xml" is past the limit`,
		workbook(t, nil, fleetSheet)[:500]:            "cannot be read as a workbook",
	} {
		if _, err := parse(content); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want only %q", err, want)
		}
	}
}
