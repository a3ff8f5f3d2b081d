// Package text prepares strings for people: safe to print, safe to paste into
// a shell, and in readable sentences.
package text

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/mitchellh/go-wordwrap"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"mvdan.cc/sh/v3/syntax"
)

// Line makes s one line that cannot steer a terminal. Control and
// direction-changing characters are spelt out rather than dropped.
func Line(s string) string {
	var out strings.Builder
	for _, r := range strings.ToValidUTF8(s, "\uFFFD") {
		switch {
		case r == '\n' || r == '\r' || r == '\t':
			out.WriteByte(' ')
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Lines is Line for text whose line breaks are meant.
func Lines(s string) string {
	lines := strings.Split(s, "\n")
	for i := range lines {
		lines[i] = Line(lines[i])
	}
	return strings.Join(lines, "\n")
}

// Command joins words into a line that a shell splits back into them.
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = shellWord(Line(word))
	}
	return strings.Join(quoted, " ")
}

func shellWord(word string) string {
	// Quote refuses only a NUL, which Line has spelt out.
	quoted, _ := syntax.Quote(word, syntax.LangBash)
	// It takes any word with = for an assignment, which an argument cannot be.
	if name, value, isPair := strings.Cut(word, "="); isPair && shellWord(name) == name && shellWord(value) == value {
		return word
	}
	return quoted
}

// Count gives "1 VM" or "2 VMs".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List joins at most limit items and counts the rest.
func List(items []string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
}

// Duration rounds d to what a reader cares about: 4.2s, 1m27s, 2h05m.
func Duration(d time.Duration) string {
	switch seconds := int(d.Round(time.Second).Seconds()); {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case seconds < 60:
		return fmt.Sprintf("%ds", seconds)
	case seconds < 3600:
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	default:
		return fmt.Sprintf("%dh%02dm", seconds/3600, seconds%3600/60)
	}
}

// Seconds is Duration for a number of seconds.
func Seconds(seconds float64) string {
	return Duration(time.Duration(seconds * float64(time.Second)))
}

// GB prints MiB as Google's console does.
func GB(mebibytes int) string {
	return strconv.FormatFloat(float64(mebibytes*100/1024)/100, 'f', -1, 64) + " GB"
}

// Dollars gives "$4,208", and cents only for a small amount.
func Dollars(amount float64) string {
	format := "$%.0f"
	if amount < 100 {
		format = "$%.2f"
	}
	return message.NewPrinter(language.English).Sprintf(format, amount)
}

// quotedCommand could not be pasted if it were broken.
var quotedCommand = regexp.MustCompile("`(?:soletenant|gcloud) [^`\n]*`")

// HasCommand reports whether s quotes a command to give.
func HasCommand(s string) bool { return quotedCommand.MatchString(s) }

// Wrap breaks s at spaces into lines of at most width, never inside a word or a quoted command.
func Wrap(s string, width int) []string {
	const keptSpace = "\x00"
	s = quotedCommand.ReplaceAllStringFunc(s, func(command string) string { return strings.ReplaceAll(command, " ", keptSpace) })
	wrapped := wordwrap.WrapString(strings.Join(strings.Fields(s), " "), uint(max(width, 1)))
	return strings.Split(strings.ReplaceAll(wrapped, keptSpace, " "), "\n")
}

// Waves names some of a plan's waves. The empty one stands for the VMs that have none.
func Waves(waves []string) string {
	const mostNamed = 8
	named := slices.DeleteFunc(slices.Clone(waves), func(wave string) bool { return wave == "" })
	var parts []string
	if len(named) == 1 {
		parts = append(parts, "wave "+named[0])
	} else if len(named) > 1 {
		parts = append(parts, "waves "+List(named, mostNamed))
	}
	if len(named) < len(waves) {
		parts = append(parts, "the VMs with no wave")
	}
	return strings.Join(parts, ", and ")
}

// Trim removes the spaces that can be seen and those that cannot.
func Trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

// Quote shows a user's value in a message, cut to a readable length.
func Quote(value string) string {
	const longest = 80
	if len(value) > longest {
		value = strings.ToValidUTF8(value[:longest], "") + "..."
	}
	return strconv.Quote(value)
}

// PartlyKnown words a sum from which some parts are missing.
func PartlyKnown(sum string, isZero bool, unknownParts int) string {
	switch {
	case unknownParts == 0:
		return sum
	case isZero:
		return "not known"
	}
	return "more than " + sum
}
