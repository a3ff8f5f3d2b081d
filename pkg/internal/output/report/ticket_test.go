package report

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

const commentLimit = 65_536

// estate describes a plan in which every VM restarts onto a group of its project.
type estate struct{ vms, projects, waves, nameLength int }

func (e estate) plan() *plan.Plan {
	p := &plan.Plan{Pace: plan.DefaultPace(), Digest: "sha256:" + strings.Repeat("a", 64)}
	p.Estimate = plan.Estimate{Seconds: float64(87 * e.vms)}
	for i := range e.vms {
		name := fmt.Sprintf("vm%05d", i)
		vm := fleet.Ref{
			Project: fmt.Sprint("project-", i%e.projects), Zone: "us-central1-a",
			Name: name + strings.Repeat("x", max(0, e.nameLength-len(name))),
		}
		p.Instances = append(p.Instances, plan.Entry{
			Ref: vm, ID: strconv.Itoa(i + 1), Action: plan.Restart, Status: fleet.Running, Wave: strconv.Itoa(1 + i*e.waves/e.vms),
			After: onGroup("prod"), DowntimeEstimate: 87, Traits: fleet.Traits{MachineType: "n2-standard-4"},
			ExpectedStart: new(float64(87 * i)), ExpectedReady: 87,
		})
	}
	return p
}

func onGroup(name string) fleet.Settings {
	return fleet.Settings{Affinities: fleet.Affinities{{Key: fleet.KeyNodeGroup, Operator: fleet.In, Values: []string{name}}}}
}

func written(t *testing.T, p *plan.Plan, format Format) string {
	t.Helper()
	var out bytes.Buffer
	if err := Plan("Plan", p).Write(&out, format, Screen{}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func mustSay(t *testing.T, page string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(page, phrase) {
			t.Errorf("%q is not in:\n%.4000s", phrase, page)
		}
	}
}

// under gives one section of a Markdown report.
func under(page, heading string) string {
	_, rest, _ := strings.Cut(page, "\n## "+heading+"\n")
	body, _, _ := strings.Cut(rest, "\n## ")
	return body
}

func mustFit(t *testing.T, page string) {
	t.Helper()
	if len(page) > commentLimit || !utf8.ValidString(page) {
		t.Errorf("it has %d bytes; valid UTF-8: %v", len(page), utf8.ValidString(page))
	}
	// Within a fence, a tag is only text.
	outside := regexp.MustCompile("(?s)\n```sh\n.*?\n```\n").ReplaceAllString(page, "\n")
	if strings.Count(outside, "<details>") != strings.Count(outside, "</details>") || strings.Contains(outside, "\n```") {
		t.Error("a fold or a fence is left open")
	}
}

func releases(i int) diag.Finding {
	return diag.Finding{
		Code: diag.EphemeralIP, Severity: diag.Warning, AcceptedBy: "--ephemeral-ip release", Remedy: "Update DNS.",
		Message: fmt.Sprintf("External address 198.18.%d.%d (nic0) will be released.", i/250, i%250),
	}
}

// babble is text that cannot be merged, and that grows when it is escaped.
func babble(random *rand.Rand, words int) string {
	vocabulary := []string{"节点", "é", "<b>", "|", "&", "`", "```", "\n", "</details>", "🙂", "word", "*"}
	var out strings.Builder
	for range 1 + random.IntN(words) {
		fmt.Fprint(&out, vocabulary[random.IntN(len(vocabulary))], random.IntN(1000), " ")
	}
	return out.String()
}

func TestAnyPlanFitsAComment(t *testing.T) {
	severities := []diag.Severity{diag.Blocker, diag.Warning, diag.Note}
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 1))
		oneOf := func(choices ...int) int { return choices[random.IntN(len(choices))] }
		p := estate{vms: oneOf(3, 60, 600), projects: oneOf(1, 40, 600), waves: oneOf(1, 30, 600), nameLength: oneOf(8, 63)}.plan()
		p.Reason = babble(random, oneOf(5, 50_000))
		codes, longestWave := oneOf(2, 50, 1000), oneOf(0, 1, 300)
		for i := range p.Instances {
			e := &p.Instances[i]
			e.After, e.After.MinNodeCPUs = onGroup(babble(random, 5)), oneOf(0, 2, 4)
			if longestWave > 0 {
				e.Wave = babble(random, longestWave)
			}
			for range oneOf(0, 1, 5) {
				e.Findings = append(e.Findings, diag.Finding{
					Code: diag.Code(fmt.Sprint("code-", random.IntN(codes))), Severity: severities[random.IntN(3)],
					Message: babble(random, 40),
				})
			}
		}
		for i := range oneOf(0, 1, 2000) {
			p.AddResource(plan.Resource{Kind: plan.KindTemplate, Name: fmt.Sprint("template-", i), Action: plan.Create}, nil)
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			page := written(t, p, Markdown)
			mustFit(t, page)
			mustSay(t, page, p.Digest, "**Downtime:**", "**Cost:**")
		})
	}
}

func TestTheCapsAddUpToLessThanAComment(t *testing.T) {
	const roomForTitleAndNotices = 1000
	total := roomForTitleAndNotices
	for _, limit := range caps {
		total += limit
	}
	if total > commentRoom {
		t.Errorf("they add up to %d", total)
	}
}

func TestACapHoldsAtEverySize(t *testing.T) {
	p := estate{vms: 60, projects: 3, waves: 4}.plan()
	for i := range p.Instances {
		p.Instances[i].Add(releases(i))
	}
	blocks := markdownWriter{tight: true}.blocks(ticket(p))
	for room := 0; room < 12_000; room += 97 {
		for capped := range caps {
			texts := make([]string, len(blocks))
			left := fill(blocks, texts, part(capped), room)
			if shown := underHeadings(blocks, texts); len(shown) > room-left || left < 0 {
				t.Errorf("%d bytes in a room of %d, of which %d are said to be left", len(shown), room, left)
			}
		}
	}
}

func TestSixHundredLongNamesAreAllThere(t *testing.T) {
	p := estate{vms: 600, projects: 40, waves: 30, nameLength: 63}.plan()
	page := written(t, p, Markdown)
	mustFit(t, page)
	mustSay(t, under(page, "What changes"), append(namesOf(entriesOf(p)), "Left out: the columns")...)
}

func TestACutCountsWhatItLeftOut(t *testing.T) {
	page := written(t, estate{vms: 10_000, projects: 3, waves: 4}.plan(), Markdown)
	mustFit(t, page)
	vms := under(page, "What changes")
	shown := len(regexp.MustCompile(`vm\d{5}`).FindAllString(vms, -1))
	mustSay(t, vms, fmt.Sprintf("Left out: %d of 10000 VMs. `--format html` has them all.", 10_000-shown))
	mustSay(t, under(page, "Equivalent gcloud commands"), "# restart, 10000 VMs", "instances start")
	if shown < 5000 {
		t.Errorf("only %d VMs are named, in %d bytes", shown, len(page))
	}
}

func TestBlockersAndAcceptedRisksAreCutLast(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	p := estate{vms: 600, projects: 3, waves: 4, nameLength: 63}.plan()
	var blocked, risks []string
	for i := range p.Instances {
		e := &p.Instances[i]
		e.Add(diag.Finding{Code: diag.NextHop, Severity: diag.Warning, Message: babble(random, 40)})
		switch i % 6 {
		case 0:
			e.Add(diag.Finding{Code: diag.Busy, Severity: diag.Blocker, Message: babble(random, 10)})
			blocked = append(blocked, e.Name)
		case 1, 2, 3, 4:
			e.Add(releases(i))
			risks = append(risks, fmt.Sprintf("%s (198.18.%d.%d)", e.Name, i/250, i%250))
		}
	}
	page := written(t, p, Markdown)
	mustFit(t, page)
	mustSay(t, page, "**BLOCKED:** Nothing runs, because of 100 of 600 VMs.", "next-hop (600 VMs)", "soletenant rollback RUN")
	mustSay(t, under(page, "What is in the way"), blocked...)
	mustSay(t, under(page, "Risks accepted"), append(risks, "External address … (nic0) will be released.")...)
	mustSay(t, under(page, "Warnings"), "of 600 findings. `--format html` has them all.")
}

func TestTheOpeningStaysOneScreen(t *testing.T) {
	for _, e := range []estate{{600, 40, 30, 63}, {600, 40, 1, 63}, {600, 1, 600, 8}, {600, 3, 2, 8}} {
		p := e.plan()
		p.Reason = strings.Repeat("because ", 100)
		var kinds []string
		for i := range 20 {
			code := diag.Code(fmt.Sprint("code-", i))
			p.Instances[i].Add(diag.Finding{Code: code, Severity: diag.Warning, Message: strings.Repeat("long ", 100)})
			kinds = append(kinds, string(code)+" (1 VM)")
		}
		page := written(t, p, Markdown)
		opening, _, _ := strings.Cut(page, "## Warnings")
		if lines := strings.Count(opening, "\n"); lines > 35 || len(opening) > 2500 {
			t.Errorf("%+v opens with %d lines and %d bytes:\n%s", e, lines, len(opening), opening)
		}
		mustSay(t, opening, kinds...)
		mustSay(t, page, p.Reason)

		overview, _ := waveTables(p)
		restarts, column := 0, slices.Index(overview.columnNames(), "RESTART")
		for _, row := range overview.Rows {
			restarts += int(row[column].value)
		}
		if restarts != e.vms {
			t.Errorf("%+v: the rows count %d VMs: %v", e, restarts, overview.Rows)
		}
	}
}

func TestEachKindOfMoveIsGivenOnce(t *testing.T) {
	for _, c := range []struct{ vms, groups, stops int }{{20, 1, 20}, {600, 1, 1}, {600, 3, 3}, {600, 200, 1}} {
		p := estate{vms: c.vms, projects: 7, waves: 1}.plan()
		for i := range p.Instances {
			p.Instances[i].After = onGroup(fmt.Sprint("group-", i%c.groups))
		}
		const stop = "gcloud compute instances stop"
		if got := strings.Count(written(t, p, Markdown), stop); got != c.stops {
			t.Errorf("%+v: the Markdown has %d stops", c, got)
		}
		mustSay(t, written(t, p, HTML), stop+" "+p.Instances[c.vms-1].Name)
	}
}

func TestExamplesCannotLeaveTheirFence(t *testing.T) {
	p := estate{vms: 30, projects: 1, waves: 1}.plan()
	p.Instances[0].Name = "a\n```\n<script>"
	if commands := under(written(t, p, Markdown), "Equivalent gcloud commands"); strings.Count(commands, "\n```") != 2 {
		t.Errorf("the fence is broken:\n%s", commands)
	}
	if page := written(t, p, HTML); strings.Count(page, "<script") != 1 {
		t.Errorf("a name became a script:\n%s", page)
	}
}

func TestThePageIsWholeAndRunsOnlyItsOwnScript(t *testing.T) {
	p := estate{vms: 600, projects: 3, waves: 4}.plan()
	page := written(t, p, HTML)
	for _, name := range namesOf(entriesOf(p)) {
		mustSay(t, page, "<tr><td>"+name+"</td>")
	}
	script := regexp.MustCompile(`(?s)<script>(.*)</script>`).FindStringSubmatch(page)[1]
	hash := sha256.Sum256([]byte(script))
	mustSay(t, html.UnescapeString(page), "default-src 'none'", "script-src 'sha256-"+base64.StdEncoding.EncodeToString(hash[:])+"'")
	if found := regexp.MustCompile(`<details>|max-height|src=|href="[^#]|url\(`).FindString(page); found != "" {
		t.Errorf("with %q, the page hides something or needs another file", found)
	}
}

func TestCellsSortByTheirValues(t *testing.T) {
	p := estate{vms: 2, projects: 1, waves: 1}.plan()
	p.Instances[0].Name = "1h"
	p.NodeGroups = []plan.NodeGroupChange{{Action: plan.Grow, Nodes: 9, MonthlyPerNode: 4208.5}}
	mustSay(t, written(t, p, HTML),
		`<td data-sort="87">~1m27s</td>`, `<td data-sort="87">&#43;1m27s</td>`, `<td data-sort="0">&#43;0s to &#43;2m54s</td>`,
		`<td data-sort="9">9</td>`, `<td data-sort="37876.5">$37,876</td>`, "<td>1h</td>", "<td>n2-standard-4</td>")
}
