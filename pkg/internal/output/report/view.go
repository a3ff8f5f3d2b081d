package report

import (
	"encoding/json"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/output/projection"
)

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
			if objects[i], err = projection.Decode(data); err != nil {
				return nil, err
			}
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
