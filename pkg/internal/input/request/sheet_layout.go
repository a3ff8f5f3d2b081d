package request

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// uncalculated stands in a cell whose formula has no saved result, as in a workbook that a program wrote.
const uncalculated = "#UNCALCULATED!"

// sheetLayout has what a sheet shows otherwise than its cells' values say. excelize tells of that once
// it has a whole sheet in memory, which can take many gigabytes, so it is streamed.
type sheetLayout struct {
	// merges are by their first row, and open has those that have begun, by column.
	merges map[int][]merge
	open   map[int]merge
	// shown has, by row, the cells whose formulas have no result, and the waves and HA groups that are stored as numbers.
	shown map[int][]shownCell
	// hidden has the rows that are hidden, or whose name is struck out.
	hidden map[int]bool

	styles  cellStyles
	columns []Column
}

type shownCell struct {
	column int
	text   string
}

// merge is a cell that spans rows. Columns count from 0, and rows from 1.
type merge struct {
	column, lastRow int
	value           string
}

// complete fills in a row's cells. It must be given the rows in order.
func (l sheetLayout) complete(row int, cells []string) []string {
	set := func(column int, value string) {
		cells = append(cells, make([]string, max(0, column+1-len(cells)))...)
		cells[column] = value
	}
	for _, cell := range l.shown[row] {
		set(cell.column, cell.text)
	}
	if slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }) {
		for column, m := range l.open {
			if row <= m.lastRow {
				set(column, m.value)
			}
		}
	}
	for _, m := range l.merges[row] {
		// A heading that is two rows high is not a VM's value.
		if m.column < len(cells) && columnOf(cells[m.column]) == "" {
			m.value = cells[m.column]
			l.open[m.column] = m
		}
	}
	return cells
}

// layoutOf also bounds each row, which excelize parses whole, into up to forty times its size.
func layoutOf(book *excelize.File, position int, headings []string, mostRows int) (sheetLayout, error) {
	l := sheetLayout{
		merges: map[int][]merge{}, open: map[int]merge{}, shown: map[int][]shownCell{}, hidden: map[int]bool{}, styles: stylesOf(book),
	}
	for _, heading := range headings {
		l.columns = append(l.columns, columnOf(heading))
	}
	source := &io.LimitedReader{R: bytes.NewReader(sheetPart(book, position)), N: maxSheetRowBytes}
	decoder := xml.NewDecoder(source)
	// A row or a cell need not say where it is.
	row, column, isInRow := 0, 0, false
	for rows := 0; rows <= mostRows+1; {
		token, err := decoder.Token()
		start, _ := token.(xml.StartElement)
		if end, _ := token.(xml.EndElement); end.Name.Local == "row" {
			isInRow = false
		}
		var element sheetElement
		switch start.Name.Local {
		case "row":
			given, _ := strconv.Atoi(attribute(start, "r"))
			row, column, rows, isInRow = cmp.Or(given, row+1), 0, rows+1, true
			if isHidden, _ := strconv.ParseBool(attribute(start, "hidden")); isHidden || attribute(start, "ht") == "0" {
				l.hidden[row] = true
			}
		case "c":
			err = decoder.DecodeElement(&element, &start)
			given, _, _ := excelize.CellNameToCoordinates(element.Cell)
			column = max(given, column+1)
			l.addCell(row, column-1, element)
		case "mergeCell":
			l.addMerge(attribute(start, "ref"))
		}
		switch {
		case source.N <= 0:
			return l, fmt.Errorf("row %d is past the limit of %d MiB", row, maxSheetRowBytes>>20)
		case errors.Is(err, io.EOF):
			return l, nil
		case err != nil:
			return l, err
		case !isInRow:
			source.N = maxSheetRowBytes
		}
	}
	return l, nil
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// sheetElement is a cell.
type sheetElement struct {
	Cell    string    `xml:"r,attr"`
	Type    string    `xml:"t,attr"`
	Style   int       `xml:"s,attr"`
	Formula *string   `xml:"f"`
	Value   *string   `xml:"v"`
	Runs    []textRun `xml:"is>r"`
}

func (l sheetLayout) addMerge(cells string) {
	first, last, _ := strings.Cut(cells, ":")
	column, firstRow, err := excelize.CellNameToCoordinates(first)
	if _, lastRow, _ := excelize.CellNameToCoordinates(last); err == nil && lastRow > firstRow {
		l.merges[firstRow] = append(l.merges[firstRow], merge{column: column - 1, lastRow: lastRow})
	}
}

func (l sheetLayout) addCell(row, column int, cell sheetElement) {
	var heading Column
	if column < len(l.columns) {
		heading = l.columns[column]
	}
	// A formula's result may be the empty text.
	hasResult := cell.Type == "inlineStr" || cell.Value != nil && (*cell.Value != "" || cell.Type == "str")
	isNumber := hasResult && (cell.Type == "" || cell.Type == "n")
	switch {
	case cell.Formula != nil && !hasResult && column < excelize.MaxColumns:
		l.shown[row] = append(l.shown[row], shownCell{column, uncalculated})
	case isNumber && (heading == Wave || heading == HAGroup):
		l.shown[row] = append(l.shown[row], shownCell{column, l.styles.show(*cell.Value, cell.Style)})
	case heading.names() && l.styles.strikesOut(cell):
		l.hidden[row] = true
	}
}

// sheetPart gives the XML of the sheet at a position in the workbook.
func sheetPart(book *excelize.File, position int) []byte {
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
	for _, related := range index.Relationship {
		if related.ID == book.WorkBook.Sheets.Sheet[position].ID {
			return part(path.Join("xl", strings.TrimPrefix(related.Target, "/xl")))
		}
	}
	return nil
}
