package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/sim"
)

const demoBatch = `name,min_node_cpus,method,ha_group,new_machine_series
sql-1,4,,sql,
sql-2,4,,sql,
web-1,,,,
web-2,,,,
batch-1,,,,
cache-1,,live,,
report-1,,,,
legacy-1,,,,n2
spot-1,,,,
`

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch a migration on a simulated fleet",
		Long: `Watch a migration on a simulated fleet. Two web servers are found behind a load
balancer, and two databases are declared a pair; each pair takes turns, and ends
on different nodes. One VM moves live, an e2 becomes an n2, and one is blocked.
One guest fails to boot on its node, and is put back. It needs no account and no
network, and leaves nothing behind.`,
		Example: `  soletenant demo
  soletenant demo --quiet --format html > demo.html`,
		Args: takes(0, 0), Annotations: describesResources,
		RunE: func(command *cobra.Command, _ []string) error { return a.demo(command.Context()) },
	}
}

func (a *app) demo(ctx context.Context) error {
	server, err := sim.New(sim.DemoWorld())
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "soletenant-demo-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	batch := filepath.Join(dir, "fleet.csv")
	if err := os.WriteFile(batch, []byte(demoBatch), 0o600); err != nil {
		return err
	}

	flags := []string{"--node-group", "prod", "--parallel", "3", "--max-failures", "1", "--skip-blocked"}
	a.console.Say("This is a simulated project: nothing here reaches Google Cloud. It runs\n\n  soletenant migrate --from-file fleet.csv \\\n    %s\n", text.Command(flags...))
	inner := &app{console: a.console, interrupts: a.interrupts, simulated: true, system: system{
		args:      append([]string{"migrate", "--from-file", batch, "--format", a.format.typed, "--verbosity", string(a.verbosity)}, flags...),
		environ:   append(sim.Variables("http://localhost", sim.DefaultProject, simulatedToken), "CLOUDSDK_CONFIG="+dir, "SOLETENANT_STATE_DIR="+dir),
		stdin:     strings.NewReader(""),
		transport: server.Transport(),
	}}
	if !a.mayAsk() {
		inner.args = append(inner.args, "--quiet")
	}
	if err := inner.execute(ctx); !errors.Is(err, exitNotAsAsked) {
		return err
	}
	a.console.Say("\nA real run that ended like this would exit 4. To try your own commands on this\nfleet, start `soletenant simulate`.")
	return nil
}
