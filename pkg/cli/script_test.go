package cli

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// TestScripts runs the real command, as a process, on a served simulator. Each
// script's world.yaml describes the fleet.
func TestScripts(t *testing.T) {
	bedOf := func(ts *testscript.TestScript) *testbed.Bed { return ts.Value("bed").(*testbed.Bed) }
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			world, _ := os.ReadFile(filepath.Join(env.WorkDir, "world.yaml"))
			bed := testbed.New(t, string(world), discovery)
			command := filepath.SplitList(env.Getenv("PATH"))[0]
			env.Values["bed"], env.Vars = bed, append(env.Vars, bed.Env...)
			env.Setenv("PATH", strings.Join([]string{command, filepath.Join(env.WorkDir, "bin"), env.Getenv("PATH")}, string(filepath.ListSeparator)))
			env.Setenv("URL", bed.URL)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE ARGS... runs soletenant.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				code, err := 0, ts.Exec("soletenant", args[1:]...)
				if exit, is := errors.AsType[*exec.ExitError](err); is {
					code, err = exit.ExitCode(), nil
				}
				if ts.Check(err); strconv.Itoa(code) != args[0] {
					ts.Fatalf("exit %d, want %s", code, args[0])
				}
			},
			// writes N checks how many writes the server has had.
			"writes": func(ts *testscript.TestScript, _ bool, args []string) {
				if n := len(slices.DeleteFunc(bedOf(ts).Calls(), func(c core.Call) bool { return !c.Write })); strconv.Itoa(n) != args[0] {
					ts.Fatalf("%d writes, want %s", n, args[0])
				}
			},
			// token T checks the token of the last call.
			"token": func(ts *testscript.TestScript, _ bool, args []string) {
				if calls := bedOf(ts).Calls(); calls[len(calls)-1].Token != args[0] {
					ts.Fatalf("the token was %s", calls[len(calls)-1].Token)
				}
			},
		},
	})
}
