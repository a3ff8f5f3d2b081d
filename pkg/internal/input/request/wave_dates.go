package request

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// This file reads the date in a wave's name.

const monthName = `(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|` +
	`nov(?:ember)?|dec(?:ember)?)`

const dayOfMonth = `(?P<day>\d\d?)(?:st|nd|rd|th)?`

// dateForms are tried in turn on a wave in lower case, without its time of day. Where first and second are given, either may be the month.
var dateForms = []*regexp.Regexp{
	regexp.MustCompile(`\b(?P<year>20\d\d)[-/._](?P<month>\d\d?)[-/._](?P<day>\d\d?)(?:\D|$)`),
	regexp.MustCompile(`\b(?P<first>\d\d?)[-/._](?P<second>\d\d?)[-/._](?P<year>20\d\d)\b`),
	regexp.MustCompile(`\b(?P<first>\d\d?)/(?P<second>\d\d?)(?:/(?P<year>\d\d))?\b`),
	shortDate,
	spacedShortDate,
	regexp.MustCompile(`\b` + dayOfMonth + `[-/. ]?` + monthName + `[-/., ]+(?P<year>20\d\d)\b`),
	regexp.MustCompile(`\b` + dayOfMonth + `[-/.]` + monthName + `[-/.](?P<year>\d\d)\b`),
	regexp.MustCompile(`\b` + monthName + `(?:[-/. ]|\. )?` + dayOfMonth + `(?:[-/., ]+(?P<year>20\d\d))?(?:[^\da-z]|$)`),
	regexp.MustCompile(`\b` + dayOfMonth + `[-/. ]?` + monthName + `(?:[^\da-z]|$)`),
	regexp.MustCompile(`\b` + monthName + `(?:[-/., ]*(?P<year>20\d\d))?(?:[ ,]|$)`),
}

// A date with a short year may as well begin with its year, or with the wave's number.
var (
	shortDate       = regexp.MustCompile(`\b(?P<first>\d\d?)[-._](?P<second>\d\d?)[-._](?P<year>[23]\d)\b`)
	spacedShortDate = regexp.MustCompile(`^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?` + dayOfMonth + ` ` + monthName + ` (?P<year>[23]\d)\b`)
)

var (
	clockTime = regexp.MustCompile(`(\d\d?):(\d\d)(?::\d\d)? ?([ap]m)?`)
	wholeHour = regexp.MustCompile(`(\d\d?)() ?([ap]m)\b`)
)

// dateIn finds the form of a wave's date, and gives the text that has it. The form is nil if there is no date.
func dateIn(wave string) (form *regexp.Regexp, text string) {
	text = clockTime.ReplaceAllString(wave, "")
	if at := slices.IndexFunc(dateForms, func(form *regexp.Regexp) bool { return form.MatchString(text) }); at >= 0 {
		return dateForms[at], text
	}
	return nil, ""
}

func hasShortYear(wave string) bool {
	form, _ := dateIn(wave)
	return form == shortDate || form == spacedShortDate
}

// isNumbered reports whether a wave has a number of its own before its date, as "wave 2 - oct 10" has.
func isNumbered(wave string, waves []string) bool {
	form, text := dateIn(wave)
	lead := text[:form.FindStringIndex(text)[0]]
	beginsOtherwise := func(other string) bool { return other != "" && !strings.HasPrefix(other, lead) }
	return strings.ContainsAny(lead, "0123456789") && slices.ContainsFunc(waves, beginsOtherwise)
}

// dateOf reads a wave in one of the two ways. isDate is set if it has the form of one, and date is zero if there is no such day.
func dateOf(wave string, dayFirst bool, today time.Time) (date time.Time, isDate bool) {
	form, text := dateIn(wave)
	if form == nil {
		return date, false
	}
	parts, numbers := form.FindStringSubmatch(text), map[string]int{}
	for i, group := range form.SubexpNames() {
		numbers[group], _ = strconv.Atoi(parts[i])
		if group == "name" {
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
	date = time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if int(date.Month()) != month || date.Day() != day {
		// With no year, a fraction need not be a date at all.
		return time.Time{}, numbers["year"] > 0
	}
	timeOfDay := clockTime.FindStringSubmatch(wave)
	if timeOfDay == nil {
		timeOfDay = wholeHour.FindStringSubmatch(form.ReplaceAllString(text, " "))
	}
	return date.Add(sinceMidnight(timeOfDay)), true
}

// likelyYear takes a month for one of the last three, or else for one to come.
func likelyYear(month int, today time.Time) int {
	earliest := today.AddDate(0, -3, 1-today.Day())
	if month < int(earliest.Month()) {
		return earliest.Year() + 1
	}
	return earliest.Year()
}

// sinceMidnight takes a match of clockTime or wholeHour.
func sinceMidnight(parts []string) time.Duration {
	if parts == nil {
		return 0
	}
	hours, _ := strconv.Atoi(parts[1])
	minutes, _ := strconv.Atoi(parts[2])
	if half := parts[3]; half != "" {
		hours = hours%12 + map[string]int{"pm": 12}[half]
	}
	return time.Duration(hours)*time.Hour + time.Duration(minutes)*time.Minute
}
