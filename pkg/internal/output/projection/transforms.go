package projection

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// transform is one of gcloud's functions, such as basename(), with its arguments.
type transform func(value any) any

// argument gives what was passed at a position or under a name, or else the default.
type argument func(position int, name, fallback string) string

var transforms = map[string]func(value any, arg argument) any{
	"basename": onText(func(s string) string { return fleet.Link(s).Name() }),
	"lower":    onText(strings.ToLower),
	"upper":    onText(strings.ToUpper),
	"join":     func(value any, arg argument) any { return Joined(value, arg(0, "sep", "/")) },
	"list":     func(value any, arg argument) any { return Joined(value, arg(2, "separator", ",")) },
	"len":      func(value any, _ argument) any { return json.Number(strconv.Itoa(length(value))) },
	"yesno": func(value any, arg argument) any {
		if length(value) == 0 && value != true && !isNonZeroNumber(value) {
			return arg(1, "no", "No")
		}
		if yes := arg(0, "yes", ""); yes != "" {
			return yes
		}
		return value
	},
}

func onText(change func(string) string) func(any, argument) any {
	return func(value any, _ argument) any {
		if value == nil {
			return nil
		}
		return change(Shown(value))
	}
}

func length(value any) int {
	switch v := value.(type) {
	case string:
		return len([]rune(v))
	case []any:
		return len(v)
	case map[string]any:
		return len(v)
	}
	return 0
}

func isNonZeroNumber(value any) bool {
	number, is := value.(json.Number)
	return is && number != "0"
}

// transform reads the arguments after the opening parenthesis.
func (s *scanner) transform(name string) transform {
	function, known := transforms[name]
	if !known {
		s.fail(fmt.Errorf("there is no transform %s(). Use %s, or pipe --format json to jq", name, strings.Join(slices.Sorted(maps.Keys(transforms)), ", ")))
	}
	given, position := map[string]string{}, 0
	s.list(")", func() {
		if first := s.text(",)="); s.skip("=") {
			given[first] = escapes.Replace(s.text(",)"))
		} else {
			given[strconv.Itoa(position)] = escapes.Replace(first)
		}
		position++
	})
	arg := func(position int, name, fallback string) string {
		return cmp.Or(given[name], given[strconv.Itoa(position)], fallback)
	}
	return func(value any) any { return function(value, arg) }
}
