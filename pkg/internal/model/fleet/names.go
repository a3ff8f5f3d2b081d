package fleet

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
)

var (
	NamePattern = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)
	ZonePattern = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]+){2,3}$`)

	regionName = regexp.MustCompile(`^[a-z][a-z0-9]*-[a-z0-9]+$`)
	projectID  = regexp.MustCompile(`^([a-z0-9][-a-z0-9.]*:)?[a-z0-9][-a-z0-9]*$`)
)

func matching(pattern *regexp.Regexp, value, expected string) (string, error) {
	if name := strings.ToLower(text.Trim(value)); pattern.MatchString(name) {
		return name, nil
	}
	return "", fmt.Errorf("%s is not %s", text.Quote(value), expected)
}

// ParseName reads the name of a resource, which is always in lower case.
func ParseName(value string) (string, error) {
	return matching(NamePattern, value, "a valid name: it has up to 63 letters, digits and dashes")
}

// ParseZone reads a zone's name or URL.
func ParseZone(value string) (string, error) {
	return matching(ZonePattern, cmp.Or(Link(value).Part("zones"), value), "a zone such as us-central1-a")
}

// ParseRegion reads a region's name or URL.
func ParseRegion(value string) (string, error) {
	return matching(regionName, cmp.Or(Link(value).Part("regions"), value), "a region such as us-central1")
}

// ParseProject reads a project's id or number, which may follow "projects/".
func ParseProject(value string) (string, error) {
	return matching(projectID, strings.TrimPrefix(text.Trim(value), "projects/"), "a project id such as acme-prod")
}
