package journal

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// shelf is a Backend with journals that can only be read.
type shelf struct {
	Backend
	journals          map[string][]byte
	held              bool
	readErr, listsErr error
}

func (s shelf) String() string         { return "the shelf" }
func (s shelf) Where(id string) string { return id }

func (s shelf) Heads(context.Context) (heads []Head, err error) {
	for _, id := range slices.Sorted(maps.Keys(s.journals)) {
		lines := slices.Collect(bytes.Lines(s.journals[id]))
		heads = append(heads, Head{ID: id, Held: s.held, LastLine: lines[len(lines)-1]})
	}
	return heads, s.listsErr
}

func (s shelf) Read(_ context.Context, id string) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(s.journals[id])), s.readErr
}

func TestClaims(t *testing.T) {
	const claiming = session + `,"claims":{"items":["p/z/db"],"partners":["p/z/replica"]}`
	cut := written(Version, claiming, begin, step(plan.Stop))
	ended := written(Version, claiming, begin, outcome(Forward, `"moved"`), `"kind":"end"`)
	damage := func(text string) []byte { return bytes.Replace(cut, []byte(text), []byte("?"), 1) }
	for name, c := range map[string]struct {
		journal        []byte
		shelf          shelf
		query          Query
		item, partner  fleet.ClaimReason
		refused, blind bool
	}{
		"a live run":                  {journal: cut, shelf: shelf{held: true}, item: fleet.BeingMoved, partner: fleet.HeldAsPartner, refused: true},
		"a recovery, in an outage":    {journal: cut, shelf: shelf{readErr: ErrUnavailable}, query: Query{Recovers: map[string]plan.Entry{}}, refused: true, blind: true},
		"a dead run":                  {journal: cut, item: fleet.LeftMidway},
		"a dead run, being recovered": {journal: cut, query: Query{Recovers: map[string]plan.Entry{db: {Action: plan.Restart}}}},
		"a finished run":              {journal: ended},
		"a run on another endpoint":   {journal: cut, shelf: shelf{held: true}, query: Query{Endpoint: "elsewhere"}},
		"a damaged record":            {journal: damage("begin"), item: fleet.JournalUnreadable, refused: true},
		"a damaged plan":              {journal: damage("instances"), refused: true, blind: true},
		"a live one, in a recovery":   {journal: damage("instances"), shelf: shelf{held: true}, query: Query{Recovers: map[string]plan.Entry{db: {Action: plan.Restart}}}, refused: true, blind: true},
		"no list of runs":             {journal: ended, shelf: shelf{listsErr: errors.New("no")}, refused: true, blind: true},
	} {
		c.shelf.journals = map[string][]byte{"r": c.journal}
		h := Store{c.shelf}.History(t.Context(), c.query)
		wanted := Claims{Items: []string{db}}
		refused, free := h.Grant(wanted) != nil, h.Free(wanted).Hold(db)
		if h.Claims[db].Reason != c.item || h.Claims["p/z/replica"].Reason != c.partner || refused != c.refused || free == refused || (h.Blind != nil) != c.blind {
			t.Errorf("%s: claims %+v, refused %t, free %t, blind %v", name, h.Claims, refused, free, h.Blind)
		}
	}
}

func TestTheLatestBorrowedSettingsCountWhateverTheClocks(t *testing.T) {
	const borrowed, givenBack = about + `"kind":"loans","loans":{"serial":1,"retiring":["n"]}`, about + `"kind":"loans","loans":{"serial":2}`
	store := Store{shelf{journals: map[string][]byte{"a": written(Version, session, givenBack), "b": written(Version, session, session, borrowed)}}}
	if borrowed := store.History(t.Context(), Query{IncludeEnded: true}).BorrowedSettings(&plan.Resource{Link: db}, Track{}, nil); borrowed.Serial != 2 {
		t.Errorf("the loans are %+v", borrowed)
	}
}

func TestASummaryTellsWhichVMsARunHasTouched(t *testing.T) {
	about := func(subject string) map[uint32]bool { return map[uint32]bool{fingerprint(subject): true} }
	moved := replayed(t, Version, session, begin, step(plan.Stop), outcome(Forward, `"moved"`)).summary()
	if !moved.Done || !moved.mayHaveTouched(about(db)) || moved.mayHaveTouched(about("p/z/other")) {
		t.Errorf("after a move: %+v", moved)
	}
	if waiting := replayed(t, Version, session).summary(); waiting.Done || waiting.mayHaveTouched(about(db)) {
		t.Errorf("before any move: %+v", waiting)
	}
	for _, unsure := range []Summary{{Many: true}, {Touched: []byte{1, 2, 3}}} {
		if !unsure.mayHaveTouched(about(db)) {
			t.Errorf("%+v rules a VM out", unsure)
		}
	}
}
