package request

import (
	"archive/zip"
	"bytes"
	"encoding/csv"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

const saveAgain = "Save it as .xlsx with no password, or the sheet as CSV."

// readWorkbook reads the first visible sheet that has a name column.
func readWorkbook(name, content string, flags plan.Want) (Batch, error) {
	unreadable := func(err error) (Batch, error) {
		return Batch{}, diag.BadInput("%s cannot be read as a workbook: %v. %s", name, err, saveAgain)
	}
	if err := checkParts(content); err != nil {
		return unreadable(err)
	}
	// With both limits alike, nothing is unpacked to a temporary file.
	options := excelize.Options{UnzipSizeLimit: maxWorkbookBytes, UnzipXMLSizeLimit: maxWorkbookBytes}
	book, err := excelize.OpenReader(strings.NewReader(content), options)
	if err != nil {
		return unreadable(err)
	}
	defer func() { _ = book.Close() }()
	if err := checkElements(book); err != nil {
		return unreadable(err)
	}
	var others []string
	for position, sheet := range book.GetSheetList() {
		if visible, _ := book.GetSheetVisible(sheet); !visible {
			others = append(others, fmt.Sprintf("sheet %s is hidden", text.Quote(sheet)))
			continue
		}
		top, err := sheetAsCSV(book, sheet, nil, headerSearchLines)
		if err != nil {
			return unreadable(err)
		}
		table, found := top.header()
		if !found {
			others = append(others, fmt.Sprintf("sheet %s has %s", text.Quote(sheet), top.describe()))
			continue
		}
		headings, _, _ := strings.Cut(table.text, "\n")
		whole, err := sheetAsCSV(book, sheet, splitLine(headings, ','), excelize.TotalRows)
		if err != nil {
			return unreadable(err)
		}
		return whole.read(name, sheet, laterSheetsOfVMs(book, position), flags)
	}
	if len(others) == 0 {
		return Batch{}, diag.BadInput("%s is an archive, but not an .xlsx workbook. %s", name, saveAgain)
	}
	return Batch{}, diag.BadInput("%s has no name column: %s. Head the column of VMs with `name`.", name, strings.Join(others[:min(len(others), 10)], "; "))
}

// checkParts bounds the parts that excelize parses whole, each of which takes up to forty times its size.
func checkParts(content string) error {
	archive, err := zip.NewReader(strings.NewReader(content), int64(len(content)))
	if err != nil {
		return err
	}
	for _, part := range archive.File {
		name, limit := strings.ToLower(path.Base(part.Name)), uint64(maxWorkbookPartBytes)
		if name == "sharedstrings.xml" {
			limit = maxSharedTextBytes
		} else if !slices.Contains(partsParsedWhole, name) {
			continue
		}
		if part.UncompressedSize64 > limit {
			return fmt.Errorf("its part %s is past the limit of %d MiB", text.Quote(part.Name), limit>>20)
		}
	}
	return nil
}

// checkElements comes before a sheet is parsed, since even an empty element takes memory.
func checkElements(book *excelize.File) error {
	for name, stored := range book.Pkg.Range {
		part, _ := stored.([]byte)
		if bytes.Count(part, []byte("<"))-bytes.Count(part, []byte("</")) > maxSheetElements {
			return fmt.Errorf("its part %s is past the limit of %d rows, cells and values", text.Quote(fmt.Sprint(name)), maxSheetElements)
		}
	}
	return nil
}

var partsParsedWhole = []string{"styles.xml", "theme1.xml", "calcchain.xml", "workbook.xml", "workbook.xml.rels", ".rels", "[content_types].xml"}

// laterSheetsOfVMs names the visible sheets after a position that have a name column too.
func laterSheetsOfVMs(book *excelize.File, position int) (names []string) {
	for _, sheet := range book.GetSheetList()[position+1:] {
		top, _ := sheetAsCSV(book, sheet, nil, headerSearchLines)
		visible, _ := book.GetSheetVisible(sheet)
		if _, found := top.header(); found && visible {
			names = append(names, sheet)
		}
	}
	return names
}

// sheetText is a sheet as CSV, with a line for each row, so that messages give the rows' numbers.
type sheetText struct {
	csv    string
	hidden map[int]bool
}

// sheetAsCSV gives the cells as they are stored or, once it is told the headings, as they show.
func sheetAsCSV(book *excelize.File, sheet string, headings []string, mostRows int) (sheetText, error) {
	rows, err := book.Rows(sheet)
	if err != nil {
		return sheetText{}, err
	}
	defer func() { _ = rows.Close() }()
	var view sheetView
	if headings != nil {
		if view, err = viewOf(book, sheet, headings); err != nil {
			return sheetText{}, fmt.Errorf("sheet %s: %w", text.Quote(sheet), err)
		}
	}
	var out strings.Builder
	writer := csv.NewWriter(&out)
	for number := 1; number <= mostRows && rows.Next(); number++ {
		cells, err := rows.Columns(excelize.Options{RawCellValue: true})
		if err != nil {
			return sheetText{}, err
		}
		cells = view.complete(number, cells)
		for i, cell := range cells {
			cells[i] = strings.Join(strings.Fields(cell[:min(len(cell), maxCellBytes+1)]), " ")
		}
		_ = writer.Write(cells)
		if out.Len() > maxWorkbookBytes {
			return sheetText{}, fmt.Errorf("sheet %s has more text than the limit of %d MiB", text.Quote(sheet), maxWorkbookBytes>>20)
		}
	}
	writer.Flush()
	return sheetText{out.String(), view.hidden}, rows.Error()
}

// header finds the first row that has a name column.
func (s sheetText) header() (layout, bool) {
	offset, number := 0, 0
	for line := range strings.Lines(s.csv) {
		number++
		cells := splitLine(line, ',')
		if isHeader(cells) && slices.ContainsFunc(cells, func(cell string) bool { return columnOf(cell).names() }) {
			return layout{text: s.csv[offset:], firstLine: number, above: s.csv[:offset], separator: ','}, true
		}
		offset += len(line)
	}
	return layout{}, false
}

// describe gives the columns, taking the first of the widest rows for their headings.
func (s sheetText) describe() string {
	var widest []string
	for line := range strings.Lines(s.csv) {
		if cells := filledCells(line, ','); len(cells) > len(widest) {
			widest = cells
		}
	}
	if len(widest) == 0 {
		return "no rows"
	}
	return "only " + quoteAll(widest)
}

func (s sheetText) read(file, sheet string, unread []string, flags plan.Want) (Batch, error) {
	r := newBatchReader(fmt.Sprintf("%s, sheet %s", file, text.Quote(sheet)), flags)
	r.note("reading sheet %s of %s, the first that has a name column.", text.Quote(sheet), file)
	r.hidden = s.hidden
	table, _ := s.header()
	// A row may reach past the last heading, with a remark that belongs to no column.
	table.ragged = true
	r.readTable(table)
	batch, err := r.result()
	if len(unread) == 0 {
		return batch, err
	}
	others := fmt.Sprintf("these sheets have a name column too, and are not read: %s. To read one, move it to the front.", quoteAll(unread))
	if err != nil {
		return batch, diag.BadInput("%v\n%s: %s", err, file, others)
	}
	batch.Notes = append(batch.Notes, others)
	return batch, nil
}
