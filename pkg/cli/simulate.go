package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/sim"
)

const simulatedToken = "simulated"

type simulateOptions struct {
	port  int
	world string
}

func (a *app) simulateCommand() *cobra.Command {
	o := &simulateOptions{}
	command := &cobra.Command{
		Use:   "simulate",
		Short: "Serve the simulated API on loopback",
		Long: `Serve the demo's simulated fleet on loopback until Ctrl-C, and print the
variables that point soletenant and gcloud at it. Paste them into another shell.
With --project acme-start they are for five VMs that have no nodes yet.`,
		Example: `  soletenant simulate --project acme-start
  soletenant simulate --port 8080 > sim.env &`,
		Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error { return a.simulate(command.Context(), o) },
	}
	flags := under(command, "Server")
	flags.Var(countInto(&o.port), "port", "port on 127.0.0.1 (default: any free one)")
	flags.Var(stringInto(&o.world, "FILE"), "world", "serve another fleet, described in YAML; this format is for development and may change")
	return command
}

func (a *app) simulate(ctx context.Context, o *simulateOptions) error {
	world := sim.DemoWorld()
	if o.world != "" {
		file, err := a.readFile(o.world, request.MaxFileBytes)
		if err != nil {
			return err
		}
		if world, err = sim.ParseWorld([]byte(file.Text)); err != nil {
			return diag.BadInput("%s: %v", file.Name, err)
		}
	}
	handler, err := sim.New(world)
	if err != nil {
		return diag.BadInput("%s: %v", o.world, err)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(o.port)))
	if err != nil {
		return fmt.Errorf("%w. Choose another --port", err)
	}
	var exports strings.Builder
	project := cmp.Or(a.project, world.Project, sim.DefaultProject)
	for _, variable := range sim.Variables("http://"+listener.Addr().String(), project, cmp.Or(world.Token, simulatedToken)) {
		exports.WriteString(text.Command("export", variable) + "\n")
	}
	_, _ = fmt.Fprint(a.console.Out(), exports.String())
	a.console.Say("Serving a simulated fleet. Paste the export lines into another shell, and try\n" +
		"`soletenant migrate` there. Ctrl-C ends it.")

	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}
