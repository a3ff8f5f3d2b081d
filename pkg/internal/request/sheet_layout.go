package request

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
)

// uncalculated stands in a cell whose formula has no saved result, as in a workbook that a program wrote.
const uncalculated = "#UNCALCULATED!"

// sheetLayout has the cells that only seem empty. excelize tells of them once
// it has a whole sheet in memory, which can take many gigabytes, so they are streamed.
type sheetLayout struct {
	// merges are by their first row, and open has those that have begun, by column.
	merges map[int][]merge
	open   map[int]merge
	// formulas has, by row, the columns whose formulas have no result.
	formulas map[int][]int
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
	for _, column := range l.formulas[row] {
		set(column, uncalculated)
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

func layoutOf(book *excelize.File, position int) (sheetLayout, error) {
	l := sheetLayout{merges: map[int][]merge{}, open: map[int]merge{}, formulas: map[int][]int{}}
	decoder := xml.NewDecoder(bytes.NewReader(sheetPart(book, position)))
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return l, nil
		}
		if start, is := token.(xml.StartElement); is && (start.Name.Local == "c" || start.Name.Local == "mergeCell") {
			var element sheetElement
			err = decoder.DecodeElement(&element, &start)
			l.add(element)
		}
		if err != nil {
			return l, err
		}
	}
}

// sheetElement is a cell, or a range of merged cells.
type sheetElement struct {
	Range   string  `xml:"ref,attr"`
	Cell    string  `xml:"r,attr"`
	Type    string  `xml:"t,attr"`
	Formula *string `xml:"f"`
	Value   *string `xml:"v"`
}

func (l sheetLayout) add(element sheetElement) {
	if first, last, isRange := strings.Cut(element.Range, ":"); isRange {
		column, firstRow, err := excelize.CellNameToCoordinates(first)
		if _, lastRow, _ := excelize.CellNameToCoordinates(last); err == nil && lastRow > firstRow {
			l.merges[firstRow] = append(l.merges[firstRow], merge{column: column - 1, lastRow: lastRow})
		}
	}
	// A formula's result may be the empty text.
	hasResult := element.Type == "inlineStr" || element.Value != nil && (*element.Value != "" || element.Type == "str")
	if element.Formula != nil && !hasResult {
		if column, row, err := excelize.CellNameToCoordinates(element.Cell); err == nil {
			l.formulas[row] = append(l.formulas[row], column-1)
		}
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
