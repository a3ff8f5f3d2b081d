package bucket

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
)

// Location is a bucket, and a folder in it.
type Location struct {
	Bucket string
	// Prefix is empty, or ends in a slash.
	Prefix string
}

func (l Location) String() string { return strings.TrimSuffix("gs://"+l.Bucket+"/"+l.Prefix, "/") }

var (
	// A single letter is a drive. gs without its colon or its slashes is a typo, and not a folder that anyone wants.
	urlLike    = regexp.MustCompile(`^(?i)\s*([a-z][a-z0-9+.-]+://|gs:|gs//|file:/)`)
	bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)
)

// IsURL reports whether a place for journals is meant as something other than a local folder.
func IsURL(place string) bool { return urlLike.MatchString(place) }

// ParseLocation reads gs://BUCKET/PREFIX.
func ParseLocation(url string) (Location, error) {
	// This leaves room for our own part of a name, which has at most 1,024 bytes.
	const longestPrefix = 900
	rest, isStorage := strings.CutPrefix(url, "gs://")
	name, prefix, _ := strings.Cut(rest, "/")
	// Slashes that a script has doubled must not make another place, whose runs would not know of these.
	folders := strings.FieldsFunc(prefix, func(r rune) bool { return r == '/' })
	isRelative := slices.Contains(folders, ".") || slices.Contains(folders, "..")
	switch {
	case !isStorage:
		return Location{}, diag.BadInput("journals cannot be kept at %q. Give a local folder, or gs://BUCKET/PREFIX.", url)
	case !bucketName.MatchString(name):
		return Location{}, diag.BadInput("%q does not name a bucket. Write gs://BUCKET/PREFIX, with the bucket's name in lower case.", url)
	case isRelative, len(prefix) > longestPrefix, !utf8.ValidString(prefix), strings.ContainsFunc(prefix, unicode.IsControl):
		return Location{}, diag.BadInput(`the prefix of %q cannot be used. Give at most %d bytes of plain text, with no "." or ".." as a folder.`,
			url, longestPrefix)
	case len(folders) == 0:
		return Location{Bucket: name}, nil
	}
	return Location{Bucket: name, Prefix: strings.Join(folders, "/") + "/"}, nil
}
