package filter

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// number is a text as Python reads it: 007 is 7, and whole numbers are exact
// however long.
type number struct {
	// value is nil for nan.
	value *big.Float
	// text is how Python prints the number, which is what patterns then meet.
	text string
}

const digits = `\d+(?:_\d+)*`

var (
	wholeNumber = regexp.MustCompile(`^[+-]?` + digits + `$`)
	realNumber  = regexp.MustCompile(`^(?i)(?:[+-]?(?:(?:` + digits + `\.?(?:` + digits + `)?|\.` + digits + `)(?:e[+-]?` + digits + `)?|inf|infinity)|nan)$`)
)

func parseNumber(s string) (number, bool) {
	s = strings.TrimSpace(s)
	if !realNumber.MatchString(s) {
		return number{}, false
	}
	plain := strings.ReplaceAll(s, "_", "")
	if wholeNumber.MatchString(s) {
		whole, _ := new(big.Int).SetString(plain, 10)
		return number{new(big.Float).SetInt(whole), whole.String()}, true
	}
	// Out of range is infinite, in both languages.
	fraction, _ := strconv.ParseFloat(plain, 64)
	switch size := math.Abs(fraction); {
	case math.IsNaN(fraction):
		return number{text: "nan"}, true
	case math.IsInf(fraction, 0):
		return number{big.NewFloat(fraction), strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(fraction, 'f', -1, 64), "+"))}, true
	case size >= 1e16 || size > 0 && size < 1e-4:
		return number{big.NewFloat(fraction), strconv.FormatFloat(fraction, 'e', -1, 64)}, true
	}
	return number{big.NewFloat(fraction), strconv.FormatFloat(fraction, 'f', -1, 64)}, true
}

func isTruthValue(s string) bool {
	return strings.EqualFold(s, "true") || strings.EqualFold(s, "false")
}

// operandNumber also takes true and false, for 1 and 0.
func operandNumber(s string) (number, bool) {
	switch s = strings.ToLower(s); s {
	case "true":
		return number{big.NewFloat(1), s}, true
	case "false":
		return number{big.NewFloat(0), s}, true
	}
	return parseNumber(s)
}

func (v value) number() (number, bool) {
	switch {
	case v.collection:
		return number{}, false
	case v.boolean:
		return operandNumber(v.texts[0])
	}
	return parseNumber(v.texts[0])
}

func (n number) compare(other number) (order int, ordered bool) {
	if n.value == nil || other.value == nil {
		return 0, false
	}
	return n.value.Cmp(other.value), true
}

func (n number) equals(other number) bool {
	order, ordered := n.compare(other)
	return ordered && order == 0
}
