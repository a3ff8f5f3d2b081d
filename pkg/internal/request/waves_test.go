package request

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestWavesThatAreDatesGoByTheCalendar(t *testing.T) {
	today := time.Date(2026, time.September, 20, 0, 0, 0, 0, time.UTC)
	for waves, refusal := range map[string]string{
		"9/30/2026|10/2/2026":                  "",
		"2/10/2026|30/10/2026|1/11/2026":       "",
		"30.9.2026|2.10.2026":                  "",
		"12/31/26|1/2/27":                      "",
		"30-sep|2-oct|4-jan":                   "",
		"sep-30|oct-2":                         "",
		"september 30, 2026|oct 2, 2026":       "",
		"september|october":                    "",
		"sat 9/26/2026|fri 10/2/2026":          "",
		"10/3/2026 11:00 am|10/3/2026 2:00 pm": "",
		"2026-9-30|2026-10-02":                 "",
		"1/2/2026|1/3/2026":                    "",
		"1/2/2026|2/1/2026":                    "depends on which number is the day",
		"9/30/2026|30/10/2026":                 "has the day first",
		"2026-02-30":                           "no such day",
		"1.1|1.10":                             "the same number",
		"1|5|1,5":                              "has a comma",
		"db|db, web":                           "has a comma",
	} {
		places := map[string]string{}
		for wave := range strings.SplitSeq(waves, "|") {
			places[wave] = "line 2: "
		}
		ranks, err := RankWaves(places, today)
		order := slices.SortedFunc(maps.Keys(ranks), func(a, b string) int { return cmp.Compare(ranks[a], ranks[b]) })
		switch {
		case refusal == "" && strings.Join(order, "|") != waves:
			t.Errorf("%s: got %q (%v)", waves, order, err)
		case refusal != "" && (err == nil || !strings.Contains(err.Error(), refusal) || !strings.HasPrefix(err.Error(), "line 2: ")):
			t.Errorf("%s: got %v", waves, err)
		}
	}
}

func TestNamesAreNotTakenForDates(t *testing.T) {
	places := map[string]string{"1": "", "1.5": "", "marketing-1": "", "decom 2": "", "1.2.10": "", "40/50": "", "db, web": ""}
	if ranks, err := RankWaves(places, time.Now()); len(ranks) > 0 || err != nil {
		t.Errorf("got %v (%v)", ranks, err)
	}
}
