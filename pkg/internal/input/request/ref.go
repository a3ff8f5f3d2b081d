package request

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// ParseRef reads NAME, ZONE/NAME, projects/P/zones/Z/instances/N or a URL. What
// the reference does not say is left empty.
func ParseRef(value string) (ref fleet.Ref, err error) {
	path := text.Trim(value)
	if parsed, err := url.Parse(path); err == nil && parsed.Host != "" {
		// The console gives the project as a parameter.
		path, ref.Project = parsed.Path, parsed.Query().Get("project")
	}
	segments := strings.Split(strings.ToLower(strings.Trim(path, "/")), "/")
	n := len(segments)
	switch {
	case n == 1:
	case n == 2, n == 3 && segments[1] == "instances":
		ref.Zone = segments[0]
	case n >= 4 && segments[n-4] == "zones" && segments[n-2] == "instances":
		ref.Zone = segments[n-3]
		if n >= 6 && segments[n-6] == "projects" {
			ref.Project = segments[n-5]
		}
	default:
		return ref, fmt.Errorf("%s does not name a VM: write NAME, ZONE/NAME or projects/PROJECT/zones/ZONE/instances/NAME", text.Quote(value))
	}
	if ref.Name, err = fleet.ParseName(segments[n-1]); err == nil && n > 1 {
		ref.Zone, err = fleet.ParseZone(ref.Zone)
	}
	if err == nil && ref.Project != "" {
		ref.Project, err = fleet.ParseProject(ref.Project)
	}
	return ref, err
}

// ParseNames reads a comma-separated list of names, without repeats.
func ParseNames(value string) ([]string, error) { return ParseList(value, fleet.ParseName) }

// ParseList reads a comma-separated list, without repeats.
func ParseList(value string, parse func(string) (string, error)) ([]string, error) {
	var names []string
	for part := range strings.SplitSeq(value, ",") {
		name, err := parse(part)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// googleZone is narrower than fleet.ZonePattern, to tell a zone from other words.
var googleZone = regexp.MustCompile(`^(africa|asia|australia|europe|me|northamerica|southamerica|us)-[a-z]+\d+-([a-z]|ai\d[a-z])$`)
