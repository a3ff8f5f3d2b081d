package compute_test

import (
	"strings"
	"testing"
	"time"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

const (
	finishingLine = "Finished running startup scripts"
	banner        = "BdsDxe: loading Boot0001"
)

func guestWorld(guest string) string {
	return "timing: {stop: 30s, start: 10s, boot: 100s}\ngroups: [{name: g, nodes: 1}]\nvms: [{name: a, guest: {" + guest + "}}]\n"
}

func readSerial(c *simtest.Cloud, port, start int64) (*computeapi.SerialPortOutput, error) {
	return c.API.Instances.GetSerialPortOutput(simtest.Project, simtest.Zone, "a").Port(port).Start(start).Do()
}

func printed(c *simtest.Cloud, port int64) string {
	return simtest.Must(readSerial(c, port, 0)).Contents
}

func expectPrinted(c *simtest.Cloud, port int64, text string, times int) {
	c.T.Helper()
	if output := printed(c, port); strings.Count(output, text) != times {
		c.T.Errorf("want %q %d times on port %d, which has:\n%.2000s", text, times, port, output)
	}
}

func TestBootPrintsLineByLineAndThenServes(t *testing.T) {
	simtest.InWorld(t, guestWorld("serve: 20s"), func(c *simtest.Cloud) {
		expectPrinted(c, 1, finishingLine, 1)
		simtest.Equal(c, c.State("a").Serving, true)
		simtest.Equal(c, c.State("a").History, compute.History{})
		stopped := time.Now()
		c.OK(c.Stop("a"))
		c.Refused(simtest.ErrorOf(readSerial(c, 1, 0)), "is not ready")
		c.OK(c.Start("a"))
		running := time.Now()

		var pieces string
		var next int64
		for range 100 {
			piece := simtest.Must(readSerial(c, 1, next))
			pieces, next = pieces+piece.Contents, piece.Next
			simtest.Equal(c, pieces, printed(c, 1))
			time.Sleep(time.Second)
		}
		for _, text := range []string{banner, "a login: Jan", "GCE Agent Started", "exim paniclog", compute.GuestSecret, "target \x1b[", `\xff`} {
			simtest.Equal(c, strings.Contains(pieces, text), true)
		}
		simtest.Equal(c, strings.Contains(pieces, finishingLine), false)
		expectPrinted(c, 1, finishingLine+".\r\n", 1)
		simtest.Equal(c, c.State("a").Absences, []compute.Absence{{From: stopped, ByAPI: true}})

		time.Sleep(20 * time.Second)
		simtest.Equal(c, c.State("a").Boots, []compute.Boot{{Running: running, Finished: running.Add(100 * time.Second), Serving: time.Now()}})
		simtest.Equal(c, c.State("a").Absences, []compute.Absence{{From: stopped, To: time.Now(), ByAPI: true}})
	})
}

func TestEachMarkerComesAtTheEnd(t *testing.T) {
	for guest, text := range map[string]string{
		"marker: no-scripts": "No startup scripts to run", "marker: python": "INFO " + finishingLine,
		"marker: systemd": "Multi-User System", "marker: cloud-init": "Cloud-init v. 24.4 finished at",
		"marker: login": "a login: ", "marker: agent": "GCE Agent Started", "os: windows": "GCEMetadataScripts: " + finishingLine,
	} {
		simtest.InWorld(t, guestWorld(guest), func(c *simtest.Cloud) {
			c.OK(c.Move("a", "g"))
			time.Sleep(99 * time.Second)
			expectPrinted(c, 1, text, 0)
			time.Sleep(time.Second)
			expectPrinted(c, 1, text, 1)
		})
	}
	simtest.InWorld(t, guestWorld("marker: none"), func(c *simtest.Cloud) {
		c.OK(c.Move("a", "g"))
		first := printed(c, 1)
		time.Sleep(time.Hour)
		simtest.Equal(c, printed(c, 1), first)
		simtest.Equal(c, c.State("a").Serving, true)
	})
}

func TestFaultsOfABoot(t *testing.T) {
	for fault, want := range map[string]struct {
		port                        int64
		text                        string
		finishes, stopsWhileBooting int
		serves                      bool
	}{
		"panic":                {port: 1, text: "Kernel panic - not syncing:"},
		"panic, os: windows":   {port: 1, text: "pvpanic.sys"},
		"emergency":            {port: 1, text: "emergency mode"},
		"hang":                 {port: 1, text: banner, stopsWhileBooting: 1},
		"windows-boot-manager": {port: 2, text: "Windows failed to start"},
		"stop-screen":          {port: 2, text: "!SAC>"},
		"sick":                 {port: 1, text: banner, finishes: 1},
		"recovers":             {port: 1, text: "dracut-initqueue timeout", finishes: 1, serves: true},
		"reboots":              {port: 1, text: "a login: ", finishes: 1, serves: true},
	} {
		for _, boot := range []string{"100s", "0s"} {
			if fault == "reboots" && boot == "0s" {
				continue
			}
			simtest.InWorld(t, strings.Replace(guestWorld("fault: "+fault), "100s", boot, 1), func(c *simtest.Cloud) {
				c.OK(c.Move("a", "g"))
				time.Sleep(time.Hour)
				expectPrinted(c, want.port, want.text, 1)
				expectPrinted(c, 3-want.port, want.text, 0)
				expectPrinted(c, 1, finishingLine, want.finishes)
				simtest.Equal(c, c.State("a").Serving, want.serves)
				simtest.Equal(c, c.State("a").Status, compute.Running)
				c.OK(c.Stop("a"))
				simtest.Equal(c, c.State("a").StopsWhileBooting, want.stopsWhileBooting)
			})
		}
	}
}

func TestRebootFromInsideKeepsTheBuffer(t *testing.T) {
	simtest.InWorld(t, guestWorld("fault: reboots, faultAfter: 150s"), func(c *simtest.Cloud) {
		c.OK(c.Move("a", "g"))
		running := time.Now()
		time.Sleep(time.Hour)
		expectPrinted(c, 1, banner, 2)
		expectPrinted(c, 1, finishingLine, 2)
		simtest.Equal(c, len(c.State("a").Boots), 2)
		simtest.Equal(c, c.State("a").Absences[1:], []compute.Absence{{From: running.Add(150 * time.Second), To: running.Add(250 * time.Second)}})
	})
}

func TestGuestPowersItselfOff(t *testing.T) {
	simtest.InWorld(t, guestWorld("fault: power-off"), func(c *simtest.Cloud) {
		c.OK(c.Move("a", "g"))
		time.Sleep(50 * time.Second)
		simtest.Equal(c, c.State("a").Status, compute.Terminated)
		simtest.Equal(c, c.Nodes("g")[0].Instances, nil)

		// A stop that comes first leaves no such event.
		c.OK(c.Start("a"))
		c.OK(c.Stop("a"))
		time.Sleep(time.Hour)
		list := c.API.ZoneOperations.List(simtest.Project, simtest.Zone).Filter(`operationType="compute.instances.guestTerminate"`)
		events := simtest.Must(list.Do()).Items
		simtest.Equal(c, len(events), 1)
		simtest.Equal(c, events[0].Name[:12]+events[0].User, "systemevent-system")
		simtest.Equal(c, c.State("a").StopsWhileBooting, 1)
	})
}

func TestWhenAndTimesChooseTheBoots(t *testing.T) {
	for guest, want := range map[string][]bool{
		"": {true, false, false}, "times: 1": {true, false, true}, "when: on-shared": {false, true, true}, "when: always": {false, false, false},
	} {
		simtest.InWorld(t, guestWorld("fault: panic, "+guest), func(c *simtest.Cloud) {
			var served []bool
			for _, scheduling := range []*computeapi.Scheduling{{}, simtest.OnGroup("g"), {}} {
				c.OK(c.Stop("a"))
				c.OK(c.Schedule("a", scheduling))
				c.OK(c.Start("a"))
				time.Sleep(time.Hour)
				served = append(served, c.State("a").Serving)
			}
			simtest.Equal(c, served, want)
		})
	}
}

func TestSomeoneElsesActsOnAGuest(t *testing.T) {
	simtest.InWorld(t, guestWorld("down: true"), func(c *simtest.Cloud) {
		key := simtest.Key("a")
		simtest.Equal(c, c.State("a").Serving, false)
		c.OK(c.SetServing(key, true))
		c.OK(c.Settle(c.Update(c.AimedAt("a", "g"), "REFRESH")))
		simtest.Equal(c, c.State("a").Serving, true)
		simtest.Equal(c, c.State("a").Boots, nil)

		died := time.Now()
		c.OK(c.SetServing(key, false))
		c.OK(c.SetGuest(key, compute.Guest{Boot: time.Second}))
		c.OK(c.Stop("a"))
		c.Refused(c.SetServing(key, true), "not running")
		c.OK(c.Start("a"))
		time.Sleep(time.Second)
		simtest.Equal(c, c.State("a").Absences[1:], []compute.Absence{{From: died, To: time.Now()}})

		c.OK(c.EditVM(key, `{"status": "REPAIRING"}`))
		simtest.Equal(c, c.State("a").Serving, false)
		c.OK(c.EditVM(key, `{"status": "RUNNING"}`))
		c.OK(c.RecreateVM(key))
		simtest.Equal(c, len(c.State("a").Boots), 3)
	})
}

func TestSerialOffsets(t *testing.T) {
	simtest.InWorld(t, guestWorld("scrolled: true"), func(c *simtest.Cloud) {
		whole := simtest.Must(readSerial(c, 1, 0))
		simtest.Equal(c, whole.Start > 0 && whole.Next-whole.Start == 1_000_000, true)
		expectPrinted(c, 1, finishingLine, 0)
		simtest.Equal(c, simtest.Must(readSerial(c, 1, -4)).Contents, "ms\r\n")
		simtest.Equal(c, simtest.Must(readSerial(c, 1, -2_000_000)).Start, whole.Start)
		simtest.Equal(c, simtest.Must(readSerial(c, 1, whole.Next+1)).Contents, "")
		c.Refused(simtest.ErrorOf(readSerial(c, 5, 0)), "400 invalid")
		c.OK(c.Move("a", "g"))
		simtest.Equal(c, strings.HasPrefix(printed(c, 1), banner), true)
	})
}

func TestSerialPortUnderEachBehaviour(t *testing.T) {
	for setting, want := range map[string]string{
		"behaviour: {serialDisabled: true}":                     "412 conditionNotMet: Constraint constraints/compute.disableInstanceDataAccessApis",
		"behaviour: {serialBeyondEnd: refused}":                 "400 invalid",
		"behaviour: {serialNotReadyAfterStart: 5s}":             "400 resourceNotReady",
		"denied: [{permission: instances.getSerialPortOutput}]": "403 forbidden",
	} {
		simtest.InWorld(t, guestWorld("")+setting, func(c *simtest.Cloud) {
			c.OK(c.Move("a", "g"))
			c.Refused(simtest.ErrorOf(readSerial(c, 1, 9999)), want)
		})
	}
	const behaviour = "behaviour: {serialKeepsOldBoot: true, serialSilentAfterStart: 2s, serialFailsWhileStopping: true}"
	simtest.InWorld(t, guestWorld("")+behaviour, func(c *simtest.Cloud) {
		simtest.Must(c.API.Instances.Stop(simtest.Project, simtest.Zone, "a").Do())
		c.Refused(simtest.ErrorOf(readSerial(c, 1, 0)), "503 backendError")
		c.OK(c.Start("a"))
		expectPrinted(c, 1, banner, 1)
		time.Sleep(2 * time.Second)
		expectPrinted(c, 1, banner, 2)
		expectPrinted(c, 1, finishingLine, 1)
	})
}

func expectImpossible(t *testing.T, worlds map[string]string) {
	t.Helper()
	for world, want := range worlds {
		if _, err := sim.New(simtest.Must(sim.ParseWorld([]byte(world)))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", world, err, want)
		}
	}
}

func TestImpossibleGuestsAndBehavioursAreRefused(t *testing.T) {
	expectImpossible(t, map[string]string{
		guestWorld("os: beos"):                      "os",
		guestWorld("fault: fire"):                   "fault",
		guestWorld("when: never"):                   "when",
		guestWorld("boot: -1s"):                     "negative",
		guestWorld("os: windows, marker: login"):    "marker",
		guestWorld("os: linux, fault: stop-screen"): "another os",
		"behaviour: {stoppedHealth: healthy}":       "stoppedHealth",
		"behaviour: {uncheckedPoolHealth: stale}":   "uncheckedPoolHealth",
		"behaviour: {serialBeyondEnd: wraps}":       "serialBeyondEnd",
		"behaviour: {unknownGroupHealth: 500}":      "unknownGroupHealth",
	})
}
