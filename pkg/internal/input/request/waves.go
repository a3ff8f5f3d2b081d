package request

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file orders waves by their dates and numbers, and refuses names whose order could be read in two ways.

// calendarOrder sorts those of the waves that are dates. It stops at one that cannot be read in this way, and names it.
func calendarOrder(waves []string, dayFirst bool, today time.Time) (order []string, impossible string) {
	dates := map[string]time.Time{}
	for _, wave := range waves {
		date, isDate := dateOf(wave, dayFirst, today)
		_, isDateOtherwise := dateOf(wave, !dayFirst, today)
		switch {
		case !isDate && !isDateOtherwise:
		case date.IsZero():
			return nil, wave
		default:
			order, dates[wave] = append(order, wave), date
		}
	}
	slices.SortStableFunc(order, func(a, b string) int { return dates[a].Compare(dates[b]) })
	return order, ""
}

// RankWaves numbers, from 1, the waves whose order their spelling does not give. It takes each wave with the start of a
// message about where it is given.
func RankWaves(places map[string]string, today time.Time) (map[string]int, error) {
	waves := slices.SortedFunc(maps.Keys(places), compareByNumbers)
	if err := cmp.Or(checkCommas(waves, places), checkNumbersDiffer(waves, places)); err != nil {
		return nil, err
	}
	order, err := datesInOrder(waves, places, today)
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(waves, func(wave string) bool {
		_, notANumber := strconv.ParseFloat(wave, 64)
		return wave == "" || notANumber == nil || slices.Contains(order, wave)
	})
	if !slices.IsSortedFunc(names, fleet.CompareNames) {
		order = append(order, names...)
	}
	ranks := map[string]int{}
	for i, wave := range order {
		ranks[wave] = i + 1
	}
	return ranks, nil
}

var digits = regexp.MustCompile(`\d+`)

// compareByNumbers puts "wave 2 - web" before "wave 10 - db".
func compareByNumbers(a, b string) int {
	padded := func(name string) string {
		return digits.ReplaceAllStringFunc(name, func(number string) string { return fmt.Sprintf("%020s", number) })
	}
	return cmp.Or(cmp.Compare(padded(a), padded(b)), cmp.Compare(a, b))
}

// datesInOrder lists the waves that go by the calendar.
func datesInOrder(waves []string, places map[string]string, today time.Time) ([]string, error) {
	const writeInFull = "Write the dates as 2026-10-02."
	order, notMonthFirst := calendarOrder(waves, false, today)
	dayFirst, notDayFirst := calendarOrder(waves, true, today)
	switch {
	case notMonthFirst != "" && notDayFirst == notMonthFirst:
		return nil, diag.BadInput("%swave %s looks like a date, but there is no such day. %s", places[notDayFirst], text.Quote(notDayFirst), writeInFull)
	case notMonthFirst != "" && notDayFirst != "":
		return nil, diag.BadInput("%swave %s has the day first, and wave %s the month. %s",
			places[notMonthFirst], text.Quote(notMonthFirst), text.Quote(notDayFirst), writeInFull)
	case notMonthFirst != "":
		order = dayFirst
	}
	areNumbered := slices.ContainsFunc(order, func(wave string) bool { return isNumbered(wave, waves) })
	if areNumbered || slices.ContainsFunc(order, hasShortYear) {
		// The waves' own numbers tell which reading of the dates is meant. Without any, each reading has to agree.
		isInOrder := func(order []string) bool { return slices.IsSortedFunc(order, compareByNumbers) }
		if isInOrder(order) && (areNumbered || isInOrder(dayFirst)) || areNumbered && notDayFirst == "" && isInOrder(dayFirst) {
			return nil, nil
		}
		return nil, diag.BadInput("%swaves such as %s come in one order by their numbers, and in another by their dates. "+
			"Name them by number alone, or by dates such as 2026-10-02.", places[order[0]], text.Quote(order[0]))
	}
	for i, wave := range order {
		if notDayFirst == "" && dayFirst[i] != wave {
			return nil, diag.BadInput("%swhether wave %s or wave %s comes first depends on which number is the day. %s",
				places[wave], text.Quote(wave), text.Quote(dayFirst[i]), writeInFull)
		}
	}
	return order, nil
}

// checkNumbersDiffer refuses 1.1 beside 1.10, which are one number, and in an outline nine steps apart.
func checkNumbersDiffer(waves []string, places map[string]string) error {
	spellings := map[float64]string{}
	for _, wave := range waves {
		number, err := strconv.ParseFloat(wave, 64)
		if err != nil {
			continue
		}
		if other, isTaken := spellings[number]; isTaken {
			return diag.BadInput("%swaves %s and %s are the same number. Use whole numbers, or as many decimals in each.",
				places[wave], text.Quote(other), text.Quote(wave))
		}
		spellings[number] = wave
	}
	return nil
}

var decimalComma = regexp.MustCompile(`^\d+,\d+$`)

// checkCommas refuses a name that --wave could not give, since it would take it for several.
func checkCommas(waves []string, places map[string]string) error {
	for _, wave := range waves {
		parts := WaveParts(wave)
		if decimalComma.MatchString(wave) || len(parts) > 1 && (slices.Contains(parts, "") || slices.Contains(waves, parts[0])) {
			return diag.BadInput("%swave %s has a comma, so --wave could take it for several waves. Rename it.", places[wave], text.Quote(wave))
		}
	}
	return nil
}

// WaveParts is what --wave makes of a name.
func WaveParts(wave string) (parts []string) {
	for part := range strings.SplitSeq(wave, ",") {
		parts = append(parts, NormalLabel(part))
	}
	return parts
}
