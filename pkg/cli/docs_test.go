package cli

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/output/console"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/container"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

var update = flag.Bool("update", false, "rewrite docs/commands.md and the README's picture")

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestCommandReference(t *testing.T) {
	const path = "../../docs/commands.md"
	want := "# Commands\n\n`make docs` generates this page from `--help`. The flags under \"Everywhere\" apply to every command. " +
		"A flag that means the same as on an earlier command is only named.\n"
	firstUses := flagUses{}
	var describe func(command *cobra.Command)
	describe = func(command *cobra.Command) {
		if !strings.Contains(command.Example, "soletenant") {
			t.Errorf("%s has no example", command.CommandPath())
		}
		help := usage(command, 80)
		if command.HasParent() {
			help, _, _ = strings.Cut(help, "\nEverywhere:")
		}
		if !command.HasParent() || !command.HasSubCommands() || command.Name() == "nodes" {
			description := command.Long
			if description == "" {
				description = command.Short + "."
			}
			want += fmt.Sprintf("\n## %s\n\n%s\n\n```text\n%s```\n", command.CommandPath(), description, firstUses.shorten(command, help))
		}
		// migrate is the one that readers look for, so its flags are described in full.
		children := slices.Clone(command.Commands())
		if at := slices.IndexFunc(children, func(child *cobra.Command) bool { return child.Name() == "migrate" }); at > 0 {
			children = slices.Concat(children[at:at+1], children[:at], children[at+1:])
		}
		for _, child := range children {
			describe(child)
		}
	}
	describe((&app{console: console.New(nil, nil, nil, os.Getenv)}).rootCommand())
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(readFile(t, path), want); diff != "" {
		t.Errorf("run `make docs`:\n%s", diff)
	}
}

// flagUses has, for the help of each flag, the first command that has it.
type flagUses map[string]string

var flagHelp = regexp.MustCompile(`(?m)^  (--[a-z-]+).*\n(?: {30}.*\n)*`)

// shorten names the flags that have been described before in place of describing them again.
func (uses flagUses) shorten(command *cobra.Command, help string) string {
	var kept, sources []string
	repeated := map[string][]string{}
	for part := range strings.SplitSeq(help, "\n\n") {
		part = flagHelp.ReplaceAllStringFunc(strings.TrimSuffix(part, "\n")+"\n", func(described string) string {
			first := uses[described]
			if first == "" {
				uses[described] = strings.TrimPrefix(command.CommandPath(), "soletenant ")
				return described
			}
			if repeated[first] == nil {
				sources = append(sources, first)
			}
			repeated[first] = append(repeated[first], strings.Fields(described)[0])
			return ""
		})
		if isOnlyAHeading := strings.Count(part, "\n") == 1; !isOnlyAHeading {
			kept = append(kept, part)
		}
	}
	for _, source := range sources {
		kept = append(kept, "As for "+source+":\n  "+strings.Join(text.Wrap(strings.Join(repeated[source], " "), 78), "\n  ")+"\n")
	}
	return strings.Join(kept, "\n")
}

func firstGroups(pattern, text string) (matches []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		matches = append(matches, match[1])
	}
	slices.Sort(matches)
	return matches
}

func TestEveryFindingIsDocumented(t *testing.T) {
	declared := firstGroups(`Code = "([a-z-]+)"`, readFile(t, "../internal/model/diag/codes.go"))
	documented := firstGroups("(?m)^\\| `([a-z-]+)` \\|", readFile(t, "../../docs/findings.md"))
	if diff := cmp.Diff(declared, documented); diff != "" || len(declared) < 30 {
		t.Errorf("in the code (-) and in docs/findings.md (+):\n%s", diff)
	}
}

func TestEveryCauseIsDocumented(t *testing.T) {
	page := readFile(t, "../../docs/scripting.md")
	declared := firstGroups(`Cause = "([a-z-]+)"`, readFile(t, "../internal/run/journal/outcome.go"))
	for _, cause := range declared {
		if !strings.Contains(page, "`"+cause+"`") {
			t.Errorf("docs/scripting.md lacks the cause %s", cause)
		}
	}
	if len(declared) != len(journal.Causes) {
		t.Errorf("%d causes are declared, and a journal may have %d", len(declared), len(journal.Causes))
	}
}

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w+) ?([\\w.-]*)\n(.*?)^```")
	shellWord   = regexp.MustCompile(`'[^']*'|\S+`)
)

// docsWorld is the demo's fleet, with room for the other examples and no faults.
func docsWorld() sim.World {
	world := sim.DemoWorld()
	world.Faults = nil
	world.Templates = []compute.Template{{Name: "api"}}
	world.ManagedGroups = []compute.ManagedGroup{{Name: "api", Template: "api", Size: 2}}
	world.Clusters = []container.Cluster{{Name: "main", Pools: []container.Pool{{Name: "apps", Size: 2}}}}
	return world
}

// TestDocsExamples runs the soletenant commands in each page's sh blocks, in
// order, on a fresh fleet. A block that is fenced with a file name is that file.
// A command must exit 0 unless its comment gives another code, or says that it is
// cancelled: then it is killed at its first stop. $APPROVED is the digest in change.md.
// A text block after the commands has lines that the last of them must print.
func TestDocsExamples(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	ran := 0
	for _, page := range append(pages, "../../README.md") {
		blocks := fencedBlock.FindAllStringSubmatch(readFile(t, page), -1)
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Chdir(t.TempDir())
			synctest.Test(t, func(t *testing.T) {
				server, err := sim.New(docsWorld())
				if err != nil {
					t.Fatal(err)
				}
				s := newStage(t, server)
				s.withCluster()
				var outputs []string
				for _, block := range blocks {
					switch language, name, body := block[1], block[2], block[3]; {
					case name != "":
						s.Must(os.WriteFile(name, []byte(body), 0o700))
					case language == "sh":
						outputs = s.runExamples(body)
						ran += len(outputs)
					case language == "text" && len(outputs) > 0:
						checkShownLines(t, body, outputs[len(outputs)-1])
					}
				}
			})
		})
	}
	if ran < 25 {
		t.Errorf("only %d examples were found", ran)
	}
}

// checkShownLines ignores spacing, and lines of dots, which stand for lines left out.
func checkShownLines(t *testing.T, shown, printed string) {
	t.Helper()
	words := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	for line := range strings.Lines(shown) {
		if line != "...\n" && !strings.Contains(words(printed), words(line)) {
			t.Errorf("the page shows %q, but the command prints:\n%s", line, printed)
			return
		}
	}
}

func (s *stage) runExamples(script string) (outputs []string) {
	for line := range strings.Lines(strings.ReplaceAll(script, "\\\n", " ")) {
		line, comment, _ := strings.Cut(line, " # ")
		line, target, _ := strings.Cut(line, " > ")
		words := shellWord.FindAllString(line, -1)
		// What needs a terminal of its own has a test of its own.
		if len(words) < 2 || words[0] != "soletenant" || strings.Contains(comment, "terminal") {
			continue
		}
		for i := range words {
			words[i] = strings.Trim(words[i], "'")
		}
		if at := slices.Index(words, `"$APPROVED"`); at >= 0 {
			words[at] = regexp.MustCompile(`sha256:[0-9a-f]{64}`).FindString(readFile(s.t, "change.md"))
		}
		if strings.Contains(comment, "is cancelled") {
			s.killAtCall(core.After, "instances.stop", "", strings.Join(words[1:], " "))
			continue
		}
		code := 0
		if stated := firstGroups(`exit (\d+)`, comment); stated != nil {
			code, _ = strconv.Atoi(stated[0])
		}
		r := s.run(code, words[1], append(words[2:], "--quiet")...)
		outputs = append(outputs, r.Stdout)
		if target != "" {
			s.Must(os.WriteFile(strings.TrimSpace(target), []byte(r.Stdout), 0o600))
		}
	}
	return outputs
}

var (
	markdownLink    = regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)
	markdownHeading = regexp.MustCompile(`(?m)^#+ (.*)$`)
)

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		prose := fencedBlock.ReplaceAllString(readFile(t, page), "")
		for _, link := range markdownLink.FindAllStringSubmatch(prose, -1) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			isAnchored := func(heading []string) bool {
				return strings.ToLower(strings.ReplaceAll(heading[1], " ", "-")) == anchor
			}
			headings := markdownHeading.FindAllStringSubmatch(readFile(t, target), -1)
			if anchor != "" && !slices.ContainsFunc(headings, isAnchored) {
				t.Errorf("%s links to %s#%s, which has no such heading", page, target, anchor)
			}
		}
	}
}
