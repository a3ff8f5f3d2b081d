package fleet

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"
)

// HAGroupLabel remembers on a VM which HA group it was declared to be in.
const HAGroupLabel = "soletenant-ha-group"

// NoHAGroup, as that label's value, keeps a VM out of every set of partners that was not declared.
const NoHAGroup = "none"

// AsLabelValue is the name of an HA group as a label can hold it. Names that differ give values that differ.
func AsLabelValue(haGroup string) string {
	const longest, sumLength = 63, 7
	value := []rune(strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Ll, unicode.Lo, unicode.Nd) || r == '_' {
			return r
		}
		return '-'
	}, haGroup))
	if string(value) == haGroup && len(haGroup) <= longest {
		return haGroup
	}
	for len(string(value)) > longest-sumLength {
		value = value[:len(value)-1]
	}
	sum := sha256.Sum256([]byte(haGroup))
	return fmt.Sprintf("%s-%x", string(value), sum[:3])
}
