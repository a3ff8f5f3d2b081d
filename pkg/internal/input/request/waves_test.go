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
		"oct 3|oct 10-11|oct 17: db|oct 24*":   "",
		"sep-30-web|oct-3-db":                  "",
		"wed (9/30)|fri (10/2)":                "",
		"oct 3 11am|oct 3 10pm":                "",
		"oct 3 am|oct 3 pm|oct 4 am|oct 10 am": "",
		"2026-10-03 pm|2026-10-10":             "",
		"wave 2 - web|wave 10 - db":            "",
		"wave 9 - nov 28|wave 10 - dec 5":      "",
		"24-25 oct|7-8 nov":                    "in another by their dates",
		"q4 oct 3|q4 nov 7":                    "",
		"24 oct|31 oct - 1 nov":                "",
		"30 sep 26|2 oct 26":                   "in another by their dates",
		"10.10.26|05.11.26":                    "in another by their dates",
		"30-sep-26|2-oct-26":                   "",
		"30.09.26|02.10.26":                    "in another by their dates",
		"wave 1 - oct 10|wave 2 - oct 3":       "in another by their dates",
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

func TestNumberedWavesKeepTheirOrderWhenTheirDatesAgree(t *testing.T) {
	today := time.Date(2026, time.September, 20, 0, 0, 0, 0, time.UTC)
	for _, waves := range []string{
		"wave 1 - oct 3|wave 2 - oct 10|wave 3 - oct 17", "wave 1 oct 24|wave 2 oct 31|wave 3 nov 14",
		"wave 1 - pilot|wave 2 - 10/3/2026|wave 3 - 10/17/2026", "1 (3 oct)|2 (10 oct)|3 (2 nov)", "26-09-21|26-10-22",
	} {
		places := map[string]string{}
		for wave := range strings.SplitSeq(waves, "|") {
			places[wave] = ""
		}
		if ranks, err := RankWaves(places, today); len(ranks) > 0 || err != nil {
			t.Errorf("%s: got %v (%v)", waves, ranks, err)
		}
	}
}

func TestNamesAreNotTakenForDates(t *testing.T) {
	places := map[string]string{"1": "", "1.5": "", "marketing-1": "", "decom 2": "", "1.2.10": "", "40/50": "", "db, web": ""}
	if ranks, err := RankWaves(places, time.Now()); len(ranks) > 0 || err != nil {
		t.Errorf("got %v (%v)", ranks, err)
	}
}
