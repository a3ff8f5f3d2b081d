package cli

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestImportRules(t *testing.T) {
	const ours = "github.com/soletenant/soletenant/pkg/internal/"
	onlyIn := map[string][]string{
		"google.golang.org/api/compute":        {"gce", "sim", "rig"},
		"google.golang.org/api/container":      {"gke", "sim"},
		"google.golang.org/api/cloudbilling":   {"billing", "sim"},
		"google.golang.org/api/storage":        {"gcs", "sim"},
		"google.golang.org/api/iamcredentials": {"gcloud"},
		"github.com/spf13/cobra":               {"cli"},
		"github.com/olekukonko/tablewriter":    {"report"},
		"github.com/briandowns/spinner":        {"console"},
		ours + "sim":                           {"cli", "sim", "rig"},
		"github.com/gofrs/flock":               {"journal"},
		// Whatever reads the cloud for a plan, or acts on one, is reached through workflow.
		ours + "migrate":   {"migrate", "workflow"},
		ours + "survey":    {"cloud", "migrate", "workflow"},
		ours + "planner":   {"survey", "migrate", "workflow"},
		ours + "preflight": {"planner", "sizing", "survey", "migrate"},
		ours + "placement": {"planner", "sizing", "migrate", "admission"},
		ours + "admission": {"planner", "migrate"},
		ours + "gce":       {"cloud", "survey", "migrate"},
		ours + "gke":       {"cloud", "survey"},
		ours + "gcs":       {"cloud", "journal"},
		ours + "workflow":  {"cli"},
		ours + "console":   {"cli", "progress"},
		ours + "report":    {"cli", "progress"},
		ours + "rig":       {"rig"},
	}
	// Of our packages these may import only the ones listed, and no I/O.
	pure := map[string][]string{
		"fleet": nil, "budget": nil, "text": nil, "projection": {"fleet"}, "change": {"fleet", "plan", "text"},
		"placement": {"fleet"}, "catalog": {"fleet"}, "preflight": {"fleet", "plan", "text", "change", "catalog"},
		"planner":   {"fleet", "plan", "text", "placement", "preflight", "change", "admission", "budget", "catalog", "sizing"},
		"admission": {"fleet", "plan", "change", "placement", "budget"},
		"sizing":    {"fleet", "plan", "text", "placement", "preflight", "catalog", "change"},
	}
	files := 0
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		files++
		pkg, _, _ := strings.Cut(strings.TrimPrefix(filepath.ToSlash(path)[len("../"):], "internal/"), "/")
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		if pkg == "cli" {
			checkOnlyPrintsJournals(t, path, file)
		}
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			for prefix, allowed := range onlyIn {
				if strings.HasPrefix(imported, prefix) && !slices.Contains(allowed, pkg) {
					t.Errorf("%s imports %s, which is only for %v", path, imported, allowed)
				}
			}
			own, isOurs := strings.CutPrefix(imported, ours)
			allowed, isPure := pure[pkg]
			if isPure && (isOurs && !slices.Contains(allowed, own) || imported == "os" || strings.HasPrefix(imported, "net")) {
				t.Errorf("%s must stay free of I/O, and imports %s", path, imported)
			}
			if pkg == "sim" && isOurs && !strings.HasPrefix(own, "sim") {
				t.Errorf("%s imports %s, so one wrong belief could agree with itself", path, imported)
			}
		}
		return nil
	})
	if err != nil || files < 50 {
		t.Fatalf("read %d files: %v", files, err)
	}
}

// checkOnlyPrintsJournals lets cli pass runs and records to a report, but not open, write or judge one.
func checkOnlyPrintsJournals(t *testing.T, path string, file *ast.File) {
	allowed := []string{"Run", "Session", "Record", "Track"}
	ast.Inspect(file, func(node ast.Node) bool {
		if selector, is := node.(*ast.SelectorExpr); is {
			if from, is := selector.X.(*ast.Ident); is && from.Name == "journal" && !slices.Contains(allowed, selector.Sel.Name) {
				t.Errorf("%s uses journal.%s, which is workflow's to do", path, selector.Sel.Name)
			}
		}
		return true
	})
}
