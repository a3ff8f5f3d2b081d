package request

import (
	"cmp"
	"encoding/xml"
	"path"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
)

// This file gives a sheet's rows as a person sees them.

// uncalculated stands in a cell whose formula has no saved result, as in a workbook that a program wrote.
const uncalculated = "#UNCALCULATED!"

// storedSheet has what excelize's own calls blur. They take a formula with no result for one whose
// result is the empty text, and give a cell that has no style that of its row or column.
type storedSheet struct {
	Rows []struct {
		Number int          `xml:"r,attr"`
		Hidden bool         `xml:"hidden,attr"`
		Height string       `xml:"ht,attr"`
		Cells  []storedCell `xml:"c"`
	} `xml:"sheetData>row"`
	Merges []struct {
		Cells string `xml:"ref,attr"`
	} `xml:"mergeCells>mergeCell"`
}

type storedCell struct {
	Name    string    `xml:"r,attr"`
	Type    string    `xml:"t,attr"`
	Style   int       `xml:"s,attr"`
	Formula *string   `xml:"f"`
	Value   *string   `xml:"v"`
	Runs    []textRun `xml:"is>r"`
}

// sheetView has what a sheet shows otherwise than its cells' values say. Columns count from 0, and rows from 1.
type sheetView struct {
	columns []Column
	styles  cellStyles
	// merges are by their first row, and open has those that have begun, by column.
	merges map[int][]merge
	open   map[int]merge
	// shown has, by row, the cells whose formulas have no result, and the waves and HA groups that are stored as numbers.
	shown map[int][]shownCell
	// hidden has the rows that are hidden, or whose name is struck out.
	hidden map[int]bool
}

type shownCell struct {
	column int
	text   string
}

// merge is a cell that spans rows.
type merge struct {
	column, lastRow int
	value           string
}

func viewOf(book *excelize.File, sheet string, headings []string) (sheetView, error) {
	var stored storedSheet
	if err := xml.Unmarshal(sheetPart(book, sheet), &stored); err != nil {
		return sheetView{}, err
	}
	v := sheetView{styles: stylesOf(book), merges: map[int][]merge{}, open: map[int]merge{}, shown: map[int][]shownCell{}, hidden: map[int]bool{}}
	for _, heading := range headings {
		v.columns = append(v.columns, columnOf(heading))
	}
	for _, merged := range stored.Merges {
		v.addMerge(merged.Cells)
	}
	// A row or a cell need not say where it is.
	number := 0
	for _, row := range stored.Rows {
		number = cmp.Or(row.Number, number+1)
		if row.Hidden || row.Height == "0" {
			v.hidden[number] = true
		}
		column := 0
		for _, cell := range row.Cells {
			given, _, _ := excelize.CellNameToCoordinates(cell.Name)
			column = max(given, column+1)
			v.addCell(number, column-1, cell)
		}
	}
	return v, nil
}

func (v sheetView) addMerge(cells string) {
	first, last, _ := strings.Cut(cells, ":")
	column, firstRow, err := excelize.CellNameToCoordinates(first)
	_, lastRow, _ := excelize.CellNameToCoordinates(last)
	if err == nil && lastRow > firstRow {
		v.merges[firstRow] = append(v.merges[firstRow], merge{column: column - 1, lastRow: lastRow})
	}
}

func (v sheetView) addCell(row, column int, cell storedCell) {
	if column >= len(v.columns) {
		return
	}
	heading := v.columns[column]
	// A formula's result may be the empty text.
	hasResult := cell.Type == "inlineStr" || cell.Value != nil && (*cell.Value != "" || cell.Type == "str")
	isNumber := hasResult && (cell.Type == "" || cell.Type == "n")
	switch {
	case cell.Formula != nil && !hasResult:
		v.shown[row] = append(v.shown[row], shownCell{column, uncalculated})
	case isNumber && (heading == Wave || heading == HAGroup):
		v.shown[row] = append(v.shown[row], shownCell{column, v.styles.show(*cell.Value, cell.Style)})
	case heading.names() && v.styles.strikesOut(cell):
		v.hidden[row] = true
	}
}

// complete changes a row's stored values into those that it shows. It must be given the rows in order.
func (v sheetView) complete(row int, cells []string) []string {
	set := func(column int, value string) {
		cells = append(cells, make([]string, max(0, column+1-len(cells)))...)
		cells[column] = value
	}
	for _, cell := range v.shown[row] {
		set(cell.column, cell.text)
	}
	isFilled := slices.ContainsFunc(cells, func(cell string) bool { return cell != "" })
	for column, m := range v.open {
		if isFilled && row <= m.lastRow {
			set(column, m.value)
		}
	}
	for _, m := range v.merges[row] {
		// A heading that is two rows high is not a VM's value.
		if m.column < len(cells) && columnOf(cells[m.column]) == "" {
			m.value = cells[m.column]
			v.open[m.column] = m
		}
	}
	return cells
}

// sheetPart gives the XML of a sheet.
func sheetPart(book *excelize.File, sheet string) []byte {
	part := func(name string) []byte {
		stored, _ := book.Pkg.Load(name)
		content, _ := stored.([]byte)
		return content
	}
	var index struct {
		Relationship []struct {
			ID     string `xml:"Id,attr"`
			Target string `xml:",attr"`
		}
	}
	_ = xml.Unmarshal(part("xl/_rels/workbook.xml.rels"), &index)
	id := book.WorkBook.Sheets.Sheet[slices.Index(book.GetSheetList(), sheet)].ID
	for _, related := range index.Relationship {
		if related.ID == id {
			return part(path.Join("xl", strings.TrimPrefix(related.Target, "/xl")))
		}
	}
	return nil
}
