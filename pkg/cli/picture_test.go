//go:build linux

package cli

import (
	"fmt"
	"html"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim"
)

// TestTheReadmesFirstScreen does what that says, on the real simulate command. With -update it takes the README's picture.
func TestTheReadmesFirstScreen(t *testing.T) {
	t.Parallel()
	const simulate, columns = "soletenant simulate --project " + sim.StarterProject, 88
	mustShow(t, readFile(t, "../../README.md"), simulate+" #", "soletenant migrate #", "(docs/first-move.svg)")
	dir := t.TempDir()
	command := func(line string, variables ...string) *exec.Cmd {
		c := exec.CommandContext(t.Context(), installed(t), strings.Fields(line)[1:]...)
		c.Env = slices.Concat(testbed.Isolated(t, dir), []string{"HOME=" + dir, "TERM=xterm", "GORACE=atexit_sleep_ms=0"}, variables)
		return c
	}
	server := startInTerminal(t, command(simulate), 120).shows("Ctrl-C ends it")
	exports := firstGroups(`export (\S+)`, server.screen())

	s := startInTerminal(t, command("soletenant migrate", exports...), columns)
	var questions string
	s.answerForFive(func() { questions = s.screen() })
	s.press("y", enter)
	_, result, _ := strings.Cut(s.exits(0), "Do you want")
	mustShow(t, result, "5 moved.")
	server.press(ctrlC)
	server.exits(0)
	if *update {
		const between = "\n\n        (the plan, and the same as one command for a script)\n\nDo you want"
		picture := asSVG("$ soletenant migrate\n"+strings.TrimRight(questions, " \n")+between+result, columns)
		if err := os.WriteFile("../../docs/first-move.svg", []byte(picture), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// asSVG draws text as a terminal shows it. The answers stand out.
func asSVG(screen string, columns int) string {
	const characterWidth, lineHeight, margin = 8, 17, 16
	lines := strings.Split(screen, "\n")
	var out strings.Builder
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="monospace" font-size="13">`+"\n",
		columns*characterWidth+2*margin, len(lines)*lineHeight+2*margin)
	out.WriteString(`<rect width="100%" height="100%" rx="8" fill="#1e222a"/>` + "\n")
	for i, line := range lines {
		colour := "#d7dae0"
		if strings.HasPrefix(strings.TrimPrefix(line, "┃ "), "> ") || i == 0 {
			colour = "#98c379"
		}
		if line = strings.TrimRight(line, " "); line != "" {
			fmt.Fprintf(&out, `<text x="%d" y="%d" fill="%s" xml:space="preserve" style="white-space:pre">%s</text>`+"\n",
				margin, margin+(i+1)*lineHeight-4, colour, html.EscapeString(line))
		}
	}
	return out.String() + "</svg>\n"
}
