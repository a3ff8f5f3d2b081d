package request

import (
	"bytes"
	"slices"

	"github.com/xuri/excelize/v2"
)

// This file gives a sheet's rows as a person sees them.

// uncalculated stands in a cell whose formula has no saved result, as in a workbook that a program wrote.
const uncalculated = "#UNCALCULATED!"

// sheetView completes the rows of one sheet, which it must be given in order.
type sheetView struct {
	book    *excelize.File
	name    string
	columns []Column
	styles  cellStyles
	// lacksResults is set if some formula of the workbook was saved with no result at all.
	lacksResults bool
	// hasFlatRows is set if some row of the workbook has a height of 0. It saves asking for each row's, which is slow.
	hasFlatRows bool
	// merges are by their first row, and open has those that have begun, by column.
	merges map[int][]merge
	open   map[int]merge
	// hidden has the rows that are hidden, or whose name is struck out.
	hidden map[int]bool
}

// merge is a cell that spans rows. Columns count from 0, and rows from 1.
type merge struct {
	column, lastRow int
	value           string
}

func newSheetView(book *excelize.File, name string, headings []string) (*sheetView, error) {
	v := &sheetView{book: book, name: name, styles: stylesOf(book), merges: map[int][]merge{}, open: map[int]merge{}, hidden: map[int]bool{}}
	for _, heading := range headings {
		v.columns = append(v.columns, columnOf(heading))
	}
	for _, part := range partsOf(book) {
		v.lacksResults = v.lacksResults || bytes.Contains(part, []byte("</f></c>"))
		v.hasFlatRows = v.hasFlatRows || bytes.Contains(part, []byte(` ht="0"`))
	}
	const withoutValues = true
	merged, err := book.GetMergeCells(name, withoutValues)
	for _, cells := range merged {
		column, firstRow, err := excelize.CellNameToCoordinates(cells.GetStartAxis())
		if _, lastRow, _ := excelize.CellNameToCoordinates(cells.GetEndAxis()); err == nil && lastRow > firstRow {
			v.merges[firstRow] = append(v.merges[firstRow], merge{column: column - 1, lastRow: lastRow})
		}
	}
	return v, err
}

// complete changes a row's stored values into those that it shows.
func (v *sheetView) complete(row int, cells []string) []string {
	for column := range min(len(cells), len(v.columns)) {
		cells[column] = v.shown(row, column, cells[column])
	}
	isFilled := slices.ContainsFunc(cells, func(cell string) bool { return cell != "" })
	for column, m := range v.open {
		if isFilled && row <= m.lastRow {
			cells = append(cells, make([]string, max(0, column+1-len(cells)))...)
			cells[column] = m.value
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

func (v *sheetView) shown(row, column int, stored string) string {
	heading := v.columns[column]
	if heading == "" {
		return stored
	}
	cell, _ := excelize.CoordinatesToCellName(column+1, row)
	switch {
	case stored == "" && v.isUncalculated(cell):
		return uncalculated
	case stored != "" && (heading == Wave || heading == HAGroup) && v.isNumber(cell):
		style, _ := v.book.GetCellStyle(v.name, cell)
		return v.styles.show(stored, style)
	case stored != "" && heading.names() && v.isStruckOut(cell):
		v.hidden[row] = true
	}
	return stored
}

// isUncalculated is for an empty cell. A formula's saved result may be the empty text, which excelize does not tell from none.
func (v *sheetView) isUncalculated(cell string) bool {
	if formula, _ := v.book.GetCellFormula(v.name, cell); formula == "" {
		return false
	}
	// The later parts of a merged cell are empty, but have the formula and the result of the first.
	result, _ := v.book.GetCellValue(v.name, cell)
	kind, _ := v.book.GetCellType(v.name, cell)
	return result == "" && (kind != excelize.CellTypeFormula || v.lacksResults)
}

func (v *sheetView) hasNoHeight(row int) bool {
	if !v.hasFlatRows {
		return false
	}
	height, err := v.book.GetRowHeight(v.name, row)
	return err == nil && height == 0
}

func (v *sheetView) isNumber(cell string) bool {
	kind, _ := v.book.GetCellType(v.name, cell)
	return kind == excelize.CellTypeUnset || kind == excelize.CellTypeNumber
}

// isStruckOut goes by the first part of the cell's text if that has a font of its own, and else by the cell's.
func (v *sheetView) isStruckOut(cell string) bool {
	if runs, _ := v.book.GetCellRichText(v.name, cell); len(runs) > 0 && runs[0].Font != nil {
		return runs[0].Font.Strike
	}
	style, _ := v.book.GetCellStyle(v.name, cell)
	font := v.styles.of(style).Font
	return font != nil && font.Strike
}
