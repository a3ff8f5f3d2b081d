package text

import (
	"fmt"
	"strings"
	"unicode"
)

// Trim removes the spaces that can be seen and those that cannot.
func Trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

// Quote shows a user's value in a message, cut to a readable length.
func Quote(value string) string {
	const longest = 80
	if len(value) > longest {
		value = value[:longest] + "..."
	}
	return fmt.Sprintf("%q", value)
}
