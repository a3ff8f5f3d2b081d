package request

import (
	"regexp"
	"strconv"
	"time"

	"github.com/xuri/excelize/v2"
)

// cellStyles says how a workbook shows its cells.
type cellStyles struct {
	book  *excelize.File
	known map[int]*excelize.Style
}

func stylesOf(book *excelize.File) cellStyles { return cellStyles{book, map[int]*excelize.Style{}} }

func (c cellStyles) of(id int) *excelize.Style {
	if c.known[id] == nil {
		var err error
		if c.known[id], err = c.book.GetStyle(id); err != nil {
			c.known[id] = &excelize.Style{}
		}
	}
	return c.known[id]
}

// textRun is a part of a cell's text that has a font of its own.
type textRun struct {
	Strike *struct {
		On *bool `xml:"val,attr"`
	} `xml:"rPr>strike"`
}

// strikesOut reports whether the cell's font does, or that of the first part of its text.
func (c cellStyles) strikesOut(cell storedCell) bool {
	if len(cell.Runs) > 0 && cell.Runs[0].Strike != nil {
		return isOn(cell.Runs[0].Strike.On)
	}
	// The shared texts have been read along with the headings.
	if shared := c.book.SharedStrings; cell.Type == "s" && cell.Value != nil && shared != nil {
		at, err := strconv.Atoi(*cell.Value)
		if err == nil && at >= 0 && at < len(shared.SI) && len(shared.SI[at].R) > 0 {
			if font := shared.SI[at].R[0].RPr; font != nil && font.Strike != nil {
				return isOn(font.Strike.Val)
			}
		}
	}
	font := c.of(cell.Style).Font
	return font != nil && font.Strike
}

// isOn takes a property that is given with no value for true.
func isOn(property *bool) bool { return property == nil || *property }

var fixedDecimals = regexp.MustCompile(`^[#,0]*0\.(0+)$`)

// decimals is how many a cell's format always shows.
func (c cellStyles) decimals(id int) int {
	switch style := c.of(id); {
	case style.CustomNumFmt != nil && fixedDecimals.MatchString(*style.CustomNumFmt):
		return len(fixedDecimals.FindStringSubmatch(*style.CustomNumFmt)[1])
	case style.NumFmt == 2 || style.NumFmt == 4:
		// These are the built-in formats 0.00 and #,##0.00.
		return 2
	}
	return 0
}

var (
	literalInFormat = regexp.MustCompile(`"[^"]*"|\\.|\[[^]]*\]|(?i)general`)
	dateInFormat    = regexp.MustCompile(`(?i)[ymdh]`)
)

func (c cellStyles) isDate(id int) bool {
	style := c.of(id)
	if style.CustomNumFmt != nil {
		return dateInFormat.MatchString(literalInFormat.ReplaceAllString(*style.CustomNumFmt, ""))
	}
	// These are the built-in formats of dates and times: the western ones, and then those of East Asia.
	format := style.NumFmt
	return format >= 14 && format <= 22 || format >= 27 && format <= 36 || format >= 50 && format <= 58
}

// show gives a number with the 15 digits that a spreadsheet shows. It gives a date with the year first, since the sheet
// leaves the order of day and month to the machine that opens it.
func (c cellStyles) show(stored string, id int) string {
	number, err := strconv.ParseFloat(stored, 64)
	if err != nil {
		return stored
	}
	if decimals := c.decimals(id); decimals > 0 {
		return strconv.FormatFloat(number, 'f', decimals, 64)
	}
	if !c.isDate(id) {
		return strconv.FormatFloat(number, 'g', 15, 64)
	}
	properties, _ := c.book.GetWorkbookProps()
	date, err := excelize.ExcelDateToTime(number, properties.Date1904 != nil && *properties.Date1904)
	switch date = date.Round(time.Minute); {
	case err != nil:
		return stored
	case number < 1:
		return date.Format("15:04")
	case date.Hour() == 0 && date.Minute() == 0:
		return date.Format(time.DateOnly)
	}
	return date.Format("2006-01-02 15:04")
}
