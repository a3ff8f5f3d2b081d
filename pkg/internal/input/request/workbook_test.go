package request

import (
	"archive/zip"
	"cmp"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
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
	batch, _ := ReadBatch(piped(content), plan.Want{})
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

func TestARowThatIsNotShownIsLeftOut(t *testing.T) {
	rows := sheet{"Fleet", [][]any{{"name", "ha_group"}, {"a", "db"}, {"b", "db"}, {"c"}, {"not a name"}}}
	for name, leaveOut := range map[string]func(book *excelize.File, row int) error{
		"hidden":       func(book *excelize.File, row int) error { return book.SetRowVisible("Fleet", row, false) },
		"of no height": func(book *excelize.File, row int) error { return book.SetRowHeight("Fleet", row, 0) },
		"struck out as text": func(book *excelize.File, row int) error {
			cell := fmt.Sprint("A", row)
			name, err := book.GetCellValue("Fleet", cell)
			return cmp.Or(err, book.SetCellRichText("Fleet", cell, []excelize.RichTextRun{{Text: name, Font: &excelize.Font{Strike: true}}}))
		},
		"struck out": func(book *excelize.File, row int) error {
			style, err := book.NewStyle(&excelize.Style{Font: &excelize.Font{Strike: true}})
			return cmp.Or(err, book.SetRowStyle("Fleet", row, row, style))
		},
	} {
		content := workbook(t, func(book *excelize.File) error {
			return cmp.Or(leaveOut(book, 3), leaveOut(book, 4), leaveOut(book, 5))
		}, rows)
		batch, err := ReadBatch(piped(content), plan.Want{})
		// The row with a group stays, as a partner.
		isRight := err == nil && len(batch.Rows) == 2 && !batch.Rows[0].Hidden && batch.Rows[1].Hidden
		if !isRight || !strings.Contains(fmt.Sprint(batch.Notes), "3 rows hidden or struck out, left out: line 3 (b), 4 (c), 5") {
			t.Errorf("%s: got %+v and %q (%v)", name, batch.Rows, batch.Notes, err)
		}
	}
}

func TestAWaveIsWhatTheSheetShows(t *testing.T) {
	for _, c := range []struct {
		stored string
		style  excelize.Style
		want   string
	}{
		{"1.1000000000000001", excelize.Style{}, "1.1"},
		{"1.1", excelize.Style{NumFmt: 2}, "1.10"},
		{"46300", excelize.Style{NumFmt: 14}, "2026-10-05"},
		{"46300.916666666664", excelize.Style{CustomNumFmt: new("d-mmm h:mm")}, "2026-10-05 22:00"},
		{"2", excelize.Style{CustomNumFmt: new(`"Day "0`)}, "2"},
	} {
		content := workbook(t, func(book *excelize.File) error {
			style, err := book.NewStyle(&c.style)
			return cmp.Or(err, book.SetCellDefault("Fleet", "B2", c.stored), book.SetCellStyle("Fleet", "B2", "B2", style))
		}, sheet{"Fleet", [][]any{{"name", "wave"}, {"a"}}})
		if batch, err := ReadBatch(piped(content), plan.Want{}); err != nil || batch.Rows[0].Wave != c.want {
			t.Errorf("%s gave %+v (%v), want %s", c.stored, batch.Rows, err, c.want)
		}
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

// withRows gives a workbook whose sheet has a header, and then rows as they are stored.
func withRows(t *testing.T, rows, after string) string {
	t.Helper()
	const start = `<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>`
	const header = `<row><c t="str"><v>name</v></c><c t="str"><v>node_group</v></c></row>`
	return workbook(t, func(book *excelize.File) error {
		book.Sheet.Delete("xl/worksheets/sheet1.xml")
		book.Pkg.Store("xl/worksheets/sheet1.xml", []byte(start+header+rows+"</sheetData>"+after+"</worksheet>"))
		return nil
	}, sheet{name: "Fleet"})
}

func TestAFormulaMayComeToNothing(t *testing.T) {
	content := withRows(t, `<row><c t="str"><v>app-1</v></c><c t="str"><f>IF(1,"","gold")</f><v></v></c><c><f>1+1</f></c></row>`, "")
	if got, err := parse(content); got != "//app-1 flag" || err != nil {
		t.Errorf("got %s (%v)", got, err)
	}
}

func TestASheetThatWouldFillTheMemoryIsRefused(t *testing.T) {
	content := withRows(t, `<row><c t="inlineStr"><is>`+strings.Repeat("<r/>", maxSheetElements)+"</is></c></row>", "")
	if _, err := parse(content); err == nil || !strings.Contains(err.Error(), "limit of 5000000 rows, cells and values") {
		t.Errorf("got %v", err)
	}
}

func TestAFormulaWithNoResultIsRefusedHoweverItIsStored(t *testing.T) {
	for _, cell := range []string{
		`<c><f>C2</f><v></v></c>`, `<c t="str"><f>C2</f></c>`, "<c t=\"str\">\n<f>C2</f>\n</c>", `<c t="str"><f t="shared" si="0"/></c>`,
	} {
		_, err := parse(withRows(t, `<row><c t="str"><v>app-1</v></c>`+cell+"</row>", ""))
		if err == nil || !strings.Contains(err.Error(), "node_group has a formula whose result was not saved") {
			t.Errorf("%s gave %v", cell, err)
		}
	}
}

func TestACellWhoseFormatWasClearedIsNotStruckOutWithItsRow(t *testing.T) {
	content := workbook(t, func(book *excelize.File) error {
		style, err := book.NewStyle(&excelize.Style{Font: &excelize.Font{Strike: true}})
		return cmp.Or(err, book.SetRowStyle("Fleet", 4, 4, style), book.SetCellStyle("Fleet", "A4", "A4", 0))
	}, fleetSheet)
	if got, err := parse(content); got != clean || err != nil {
		t.Errorf("got %s (%v)", got, err)
	}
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
