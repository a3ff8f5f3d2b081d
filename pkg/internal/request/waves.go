package request

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
)

// This file orders waves that are named after dates, and refuses names whose order could be read in two ways.

const monthName = `(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|` +
	`nov(?:ember)?|dec(?:ember)?)`

const dayOfMonth = `(?P<day>\d\d?)(?:st|nd|rd|th)?`

// dateForms are tried in turn on a wave in lower case, without its time of day. Where first and second are given, either may be the month.
var dateForms = []*regexp.Regexp{
	regexp.MustCompile(`\b(?P<year>20\d\d)[-/._](?P<month>\d\d?)[-/._](?P<day>\d\d?)(?:\D|$)`),
	regexp.MustCompile(`\b(?P<first>\d\d?)[-/._](?P<second>\d\d?)[-/._](?P<year>20\d\d)\b`),
	regexp.MustCompile(`\b(?P<first>\d\d?)/(?P<second>\d\d?)(?:/(?P<year>\d\d))?\b`),
	shortDate,
	regexp.MustCompile(`\b` + dayOfMonth + `[-/. ]?` + monthName + `[-/., ]+(?P<year>20\d\d)\b`),
	regexp.MustCompile(`\b` + dayOfMonth + `[-/.]` + monthName + `[-/.](?P<year>\d\d)\b`),
	regexp.MustCompile(`\b` + monthName + `[-/. ]*` + dayOfMonth + `(?:[-/., ]+(?P<year>20\d\d))?(?:[^\da-z]|$)`),
	regexp.MustCompile(`\b` + dayOfMonth + `[-/. ]?` + monthName + `(?:[^\da-z]|$)`),
	regexp.MustCompile(`\b` + monthName + `(?:[-/., ]*(?P<year>20\d\d))?(?:[ ,]|$)`),
}

// shortDate may as well begin with its year, or be a number in an outline.
var shortDate = regexp.MustCompile(`\b(?P<first>\d\d?)[-._](?P<second>\d\d?)[-._](?P<year>[23]\d)\b`)

var timeOfDay = regexp.MustCompile(`(\d\d?)(?::(\d\d)(?::\d\d)? ?([ap]m)?| ?([ap]m)\b)`)

// dateIn finds the form of a wave's date, and gives the text that has it. The form is nil if there is no date.
func dateIn(wave string) (form *regexp.Regexp, text string) {
	text = timeOfDay.ReplaceAllString(wave, "")
	if at := slices.IndexFunc(dateForms, func(form *regexp.Regexp) bool { return form.MatchString(text) }); at >= 0 {
		return dateForms[at], text
	}
	return nil, ""
}

// isNumbered reports whether a wave with a date could as well be meant to run in the order of its numbers, as "wave 2 - oct 10" is.
func isNumbered(wave string) bool {
	form, text := dateIn(wave)
	return form == shortDate || form != nil && strings.ContainsAny(text[:form.FindStringIndex(text)[0]], "0123456789")
}

// dateOf reads a wave in one of the two ways. isDate is set if it has the form of one, and date is zero if there is no such day.
func dateOf(wave string, dayFirst bool, today time.Time) (date time.Time, isDate bool) {
	form, text := dateIn(wave)
	if form == nil {
		return date, false
	}
	parts, numbers := form.FindStringSubmatch(text), map[string]int{}
	for i, group := range form.SubexpNames() {
		if numbers[group], _ = strconv.Atoi(parts[i]); group == "name" {
			named, _ := time.Parse("Jan", parts[i][:3])
			numbers["month"] = int(named.Month())
		}
	}
	month, day := numbers["first"], numbers["second"]
	if dayFirst {
		month, day = day, month
	}
	month, day = cmp.Or(month, numbers["month"]), cmp.Or(day, numbers["day"], 1)
	year := 2000 + numbers["year"]%100
	if numbers["year"] == 0 {
		year = likelyYear(month, today)
	}
	if date = time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC); int(date.Month()) != month || date.Day() != day {
		// With no year, a fraction need not be a date at all.
		return time.Time{}, numbers["year"] > 0
	}
	return date.Add(sinceMidnight(wave)), true
}

// likelyYear takes a month for one of the last three, or else for one to come.
func likelyYear(month int, today time.Time) int {
	earliest := today.AddDate(0, -3, 1-today.Day())
	if month < int(earliest.Month()) {
		return earliest.Year() + 1
	}
	return earliest.Year()
}

func sinceMidnight(wave string) time.Duration {
	parts := timeOfDay.FindStringSubmatch(wave)
	if parts == nil {
		return 0
	}
	hours, _ := strconv.Atoi(parts[1])
	minutes, _ := strconv.Atoi(parts[2])
	if half := parts[3] + parts[4]; half != "" {
		hours = hours%12 + map[string]int{"pm": 12}[half]
	}
	return time.Duration(hours)*time.Hour + time.Duration(minutes)*time.Minute
}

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

// RankWaves numbers the waves that are dates, from 1. It takes each wave with the start of a message about where it is given.
func RankWaves(places map[string]string, today time.Time) (map[string]int, error) {
	const writeInFull = "Write the dates as 2026-10-02."
	waves := slices.SortedFunc(maps.Keys(places), fleet.CompareNames)
	if err := cmp.Or(checkCommas(waves, places), checkNumbersDiffer(waves, places)); err != nil {
		return nil, err
	}
	order, notMonthFirst := calendarOrder(waves, false, today)
	dayFirst, notDayFirst := calendarOrder(waves, true, today)
	switch {
	case notMonthFirst != "" && notDayFirst == notMonthFirst:
		return nil, fleet.BadInput("%swave %s looks like a date, but there is no such day. %s", places[notDayFirst], quote(notDayFirst), writeInFull)
	case notMonthFirst != "" && notDayFirst != "":
		return nil, fleet.BadInput("%swave %s has the day first, and wave %s the month. %s",
			places[notMonthFirst], quote(notMonthFirst), quote(notDayFirst), writeInFull)
	case notMonthFirst != "":
		order = dayFirst
	}
	if slices.ContainsFunc(order, isNumbered) {
		isInOrder := func(order []string) bool { return len(order) > 0 && slices.IsSortedFunc(order, fleet.CompareNames) }
		if isInOrder(order) || isInOrder(dayFirst) {
			return nil, nil
		}
		return nil, fleet.BadInput("%swaves such as %s come in one order by their numbers, and in another by their dates. "+
			"Name them by number alone, or by dates such as 2026-10-02.", places[order[0]], quote(order[0]))
	}
	ranks := map[string]int{}
	for i, wave := range order {
		if notDayFirst == "" && dayFirst[i] != wave {
			return nil, fleet.BadInput("%swhether wave %s or wave %s comes first depends on which number is the day. %s",
				places[wave], quote(wave), quote(dayFirst[i]), writeInFull)
		}
		ranks[wave] = i + 1
	}
	return ranks, nil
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
			return fleet.BadInput("%swaves %s and %s are the same number. Use whole numbers, or as many decimals in each.",
				places[wave], quote(other), quote(wave))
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
			return fleet.BadInput("%swave %s has a comma, so --wave could take it for several waves. Rename it.", places[wave], quote(wave))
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
