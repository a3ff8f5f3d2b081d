package request

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

var (
	resourceName = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)
	zoneName     = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]+){2,3}$`)
	// googleZone is narrower than zoneName, to tell a zone from other words.
	googleZone = regexp.MustCompile(`^(africa|asia|australia|europe|me|northamerica|southamerica|us)-[a-z]+\d+-([a-z]|ai\d[a-z])$`)
	regionName = regexp.MustCompile(`^[a-z][a-z0-9]*-[a-z0-9]+$`)
	projectID  = regexp.MustCompile(`^([a-z0-9][-a-z0-9.]*:)?[a-z0-9][-a-z0-9]*$`)
)

func matching(pattern *regexp.Regexp, value, expected string) (string, error) {
	if name := strings.ToLower(trim(value)); pattern.MatchString(name) {
		return name, nil
	}
	return "", fmt.Errorf("%s is not %s", quote(value), expected)
}

// ParseName reads the name of a resource, which is always in lower case.
func ParseName(value string) (string, error) {
	return matching(resourceName, value, "a valid name: it has up to 63 letters, digits and dashes")
}

// ParseZone reads a zone's name or URL.
func ParseZone(value string) (string, error) {
	return matching(zoneName, cmp.Or(fleet.Link(value).Part("zones"), value), "a zone such as us-central1-a")
}

// ParseRegion reads a region's name or URL.
func ParseRegion(value string) (string, error) {
	return matching(regionName, cmp.Or(fleet.Link(value).Part("regions"), value), "a region such as us-central1")
}

// ParseProject reads a project's id or number, which may follow "projects/".
func ParseProject(value string) (string, error) {
	return matching(projectID, strings.TrimPrefix(trim(value), "projects/"), "a project id such as acme-prod")
}

// ParseRef reads NAME, ZONE/NAME, projects/P/zones/Z/instances/N or a URL. What
// the reference does not say is left empty.
func ParseRef(value string) (ref fleet.Ref, err error) {
	path := trim(value)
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
		if ref.Zone = segments[n-3]; n >= 6 && segments[n-6] == "projects" {
			ref.Project = segments[n-5]
		}
	default:
		return ref, fmt.Errorf("%s does not name a VM: write NAME, ZONE/NAME or projects/PROJECT/zones/ZONE/instances/NAME", quote(value))
	}
	if ref.Name, err = ParseName(segments[n-1]); err == nil && n > 1 {
		ref.Zone, err = ParseZone(ref.Zone)
	}
	if err == nil && ref.Project != "" {
		ref.Project, err = ParseProject(ref.Project)
	}
	return ref, err
}

// ParseNames reads a comma-separated list of names, without repeats.
func ParseNames(value string) ([]string, error) { return ParseList(value, ParseName) }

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
