package report

import (
	"strconv"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
)

type table struct {
	Columns []column
	Rows    [][]cell
	// OfVMs tables can be long, so on a terminal each row stays on one line.
	OfVMs bool
	// placements has one for each row of such a table.
	placements []placement
	// OfChanges tables say what happens to things other than VMs, so Markdown is as slow to cut them as the list of VMs.
	OfChanges bool
}

type column struct {
	Name string
	// Spare columns give way when a terminal is narrow.
	Spare bool
	// Toned columns are coloured by their first word.
	Toned bool
	// IsReadDown columns, such as bars and counts, stay even if every row is the same.
	IsReadDown bool
}

// cell is what a table shows, and for an amount the number by which it is sorted.
type cell struct {
	Text     string
	value    float64
	isAmount bool
}

func (t *table) add(cells ...cell) { t.Rows = append(t.Rows, cells) }

func textCell[Text ~string](s Text) cell { return cell{Text: string(s)} }

func textCells(texts ...string) []cell {
	cells := make([]cell, len(texts))
	for i, s := range texts {
		cells[i] = textCell(s)
	}
	return cells
}

func amountCell[Number int | float64](shown string, value Number) cell {
	return cell{Text: shown, value: float64(value), isAmount: true}
}

func numberCell(n int) cell { return amountCell(strconv.Itoa(n), n) }

// numberCellIfKnown is empty where 0 stands for not known.
func numberCellIfKnown(n int) cell {
	if n == 0 {
		return cell{}
	}
	return numberCell(n)
}

func percentCell(n int) cell { return amountCell(strconv.Itoa(n)+"%", n) }

func durationCell(seconds float64) cell { return amountCell(text.Seconds(seconds), seconds) }

func estimateCell(seconds float64) cell { return amountCell("~"+text.Seconds(seconds), seconds) }

func (t table) columnNames() (names []string) {
	for _, c := range t.Columns {
		names = append(names, c.Name)
	}
	return names
}

// texts gives the rows as they are shown.
func (t table) texts() [][]string {
	rows := make([][]string, len(t.Rows))
	for r, row := range t.Rows {
		rows[r] = make([]string, len(row))
		for c := range row {
			rows[r][c] = row[c].Text
		}
	}
	return rows
}
