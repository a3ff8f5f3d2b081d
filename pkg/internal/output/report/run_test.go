package report

import (
	"bytes"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/run/journal/folder"
)

var stoppedDB = plan.Entry{
	Ref: fleet.Ref{Project: "p", Zone: "z", Name: "db"}, ID: "1", Action: plan.Offline, Status: fleet.Stopped,
	After: fleet.Settings{Affinities: fleet.Affinities{{Key: fleet.KeyNodeGroup, Operator: fleet.In, Values: []string{"prod"}}}},
}

// reported gives the report of a run of db and a template, with its white space folded.
func reported(t *testing.T, format Format, records ...journal.Record) string {
	t.Helper()
	p := &plan.Plan{Pace: plan.DefaultPace(), Instances: []plan.Entry{stoppedDB}}
	p.AddResource(plan.Resource{Kind: plan.KindTemplate, Link: "base", Name: "base", Action: plan.None}, nil)
	store := journal.Store{Backend: folder.Folder{Dir: t.TempDir()}}
	release, err := store.Exclude(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = release() }()
	writer, err := store.Start(t.Context(), p, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = writer.Close(t.Context()) }()
	for _, record := range records {
		record.Subject = stoppedDB.String()
		writer.Append(record)
	}
	var out bytes.Buffer
	if err := Run(writer.Run(), RunOptions{}).Write(&out, format, Screen{Width: 200}); err != nil {
		t.Fatal(err)
	}
	return strings.Join(strings.Fields(out.String()), " ")
}

func TestWhatARunsReportSays(t *testing.T) {
	running := stoppedDB
	running.Action, running.Status, running.Before, running.After = plan.Restart, fleet.Running, stoppedDB.After, stoppedDB.Before
	move := journal.Record{Kind: journal.Begun, Direction: journal.Forward, Attempt: &stoppedDB}
	moved := journal.Record{Kind: journal.Concluded, Direction: journal.Forward, Result: &journal.Result{Outcome: journal.Moved}}
	rollback := journal.Record{Kind: journal.Invoked, Session: &journal.Session{Direction: journal.Back, Subjects: []string{stoppedDB.String()}}}
	restart := journal.Record{Kind: journal.Begun, Direction: journal.Back, Attempt: &running}
	preStop := journal.Record{Kind: journal.HookBegan, Hook: journal.PreStop, Moment: journal.Before, Settings: &fleet.Settings{}}
	for name, c := range map[string]struct {
		format      Format
		records     []journal.Record
		says, omits string
	}{
		"a VM that was stopped stays so":   {Table, []journal.Record{move}, "set-scheduling db --project p --zone z --clear-node-affinities", "instances start"},
		"one that was started since":       {Table, []journal.Record{move, moved, rollback, restart}, "--clear-node-affinities gcloud compute instances start db", "--node-group"},
		"an unfinished rollback":           {Table, []journal.Record{move, moved, rollback}, "Run it again to finish: `soletenant rollback", "soletenant resume"},
		"and its state":                    {JSON, []journal.Record{move, moved, rollback, {Kind: journal.Ended}}, `"state": "unfinished"`, `"claims"`},
		"a hook with no stop":              {Table, []journal.Record{preStop}, "the --pre-stop hook ran", "ATTENTION"},
		"a cause for an attempt cut short": {JSON, []journal.Record{move}, `"outcome": "unknown", "direction": "forward", "cause": "not-seen"`, `"hooks"`},
		"every kind of item":               {Markdown, []journal.Record{move, moved}, "| base | global | unchanged |", "ATTENTION"},
	} {
		if got := reported(t, c.format, c.records...); !strings.Contains(got, c.says) || strings.Contains(got, c.omits) {
			t.Errorf("%s: want %q and not %q in:\n%s", name, c.says, c.omits, got)
		}
	}
}

func TestScriptsGetNoNewKindOfEvent(t *testing.T) {
	for _, kind := range []journal.Kind{journal.Claimed, journal.PowerObserved, journal.Arrived, journal.Doubted, journal.HookBegan, journal.Borrowed} {
		if IsEvent(journal.Record{Kind: kind}) {
			t.Errorf("%s is an event", kind)
		}
	}
}
