package cli

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const internalPrefix = "github.com/soletenant/soletenant/pkg/internal/"

// mayImport lists, for each folder, what it may import besides its own packages.
var mayImport = map[string][]string{
	"base":      {},
	"model":     {"base"},
	"input":     {"base", "model"},
	"google":    {"base", "model"},
	"inventory": {"base", "model", "input", "google"},
	"planning":  {"base", "model"},
	"run":       {"base", "model", "google", "inventory", "planning"},
	"workflow":  {"base", "model", "input", "google", "inventory", "planning", "run"},
	"output":    {"base", "model", "input/request", "run/journal"},
	"cli":       {"base", "model", "input", "google", "workflow", "output", "sim", "run/guard", "run/journal"},
	// The simulator shares nothing with the product, so that one wrong belief cannot agree with itself.
	"sim": {},
	"rig": {"base", "model", "input", "google", "inventory", "planning", "run", "workflow", "output", "sim"},
}

// planningLayers has the packages of planning, each of which may import only those before it.
var planningLayers = []string{"rules", "placement", "admission", "partners", "move", "measured", "purchase", "drain", "controllers", "audit"}

// ownersOfLibraries lists the only packages that may import each library.
var ownersOfLibraries = map[string][]string{
	"google.golang.org/api/compute":        {"google/gce", "sim", "rig"},
	"google.golang.org/api/container":      {"google/gke", "sim"},
	"google.golang.org/api/cloudbilling":   {"google/billing", "sim"},
	"google.golang.org/api/storage":        {"google/gcs", "sim"},
	"google.golang.org/api/iamcredentials": {"google/gcloud"},
	"github.com/spf13/cobra":               {"cli"},
	"github.com/olekukonko/tablewriter":    {"output/report"},
	"charm.land":                           {"output/console"},
	"github.com/gofrs/flock":               {"run/journal/folder"},
}

func TestImportRules(t *testing.T) {
	files := 0
	err := filepath.WalkDir("..", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		files++
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		pkg := strings.TrimPrefix(strings.TrimPrefix(path.Dir(filepath.ToSlash(name)), "../"), "internal/")
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if fault := importFault(pkg, imported); fault != "" {
				t.Errorf("%s imports %s: %s", name, imported, fault)
			}
		}
		if pkg == "cli" {
			checkOnlyPrintsJournals(t, name, file)
		}
		if isUnder(pkg, "planning") {
			checkReadsNoClock(t, name, file)
		}
		return nil
	})
	if err != nil || files < 50 {
		t.Fatalf("read %d files: %v", files, err)
	}
}

// importFault says which rule an import breaks; "" if none.
func importFault(pkg, imported string) string {
	folder, _, _ := strings.Cut(pkg, "/")
	allowed, isKnown := mayImport[folder]
	if !isKnown {
		return "its folder is not in the architecture"
	}
	for library, owners := range ownersOfLibraries {
		if isUnder(imported, library) && !isUnder(pkg, owners...) {
			return "that is only for " + strings.Join(owners, ", ")
		}
	}
	isPure := isUnder(pkg, "planning", "model/fleet", "model/catalog", "model/budget", "model/change", "output/projection", "base/text")
	if isPure && isUnder(imported, "os", "net") {
		return "the package does no I/O"
	}
	own, isOurs := strings.CutPrefix(imported, internalPrefix)
	if isOurs && !isUnder(own, folder) && !isUnder(own, allowed...) {
		return folder + " may import only " + strings.Join(allowed, ", ")
	}
	layerOf := func(pkg string) int { return slices.Index(planningLayers, strings.TrimPrefix(pkg, "planning/")) }
	if folder == "planning" && isUnder(own, "planning") && layerOf(own) >= layerOf(pkg) {
		return "that builds on this package"
	}
	return ""
}

// isUnder reports whether an import path is one of the folders, or lies in one.
func isUnder(pkg string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return pkg == folder || strings.HasPrefix(pkg, folder+"/") })
}

// usesOf lists the names of a package that a file uses.
func usesOf(pkg string, file *ast.File) (names []string) {
	ast.Inspect(file, func(node ast.Node) bool {
		if selector, is := node.(*ast.SelectorExpr); is {
			if from, is := selector.X.(*ast.Ident); is && from.Name == pkg {
				names = append(names, selector.Sel.Name)
			}
		}
		return true
	})
	return names
}

// checkOnlyPrintsJournals lets cli pass runs and records to a report, but not open, write or judge one.
func checkOnlyPrintsJournals(t *testing.T, name string, file *ast.File) {
	for _, used := range usesOf("journal", file) {
		if !slices.Contains([]string{"Run", "Session", "Record", "Track"}, used) {
			t.Errorf("%s uses journal.%s, which is workflow's to do", name, used)
		}
	}
}

// checkReadsNoClock keeps plans repeatable.
func checkReadsNoClock(t *testing.T, name string, file *ast.File) {
	for _, used := range usesOf("time", file) {
		if slices.Contains([]string{"Now", "Since", "Until", "Sleep", "After"}, used) {
			t.Errorf("%s uses time.%s, and planning reads no clock", name, used)
		}
	}
}
