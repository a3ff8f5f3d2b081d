package compute

import (
	"cmp"
	"errors"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// GuestSecret is in guests' serial output, so that a test can look for it where it must not be.
const GuestSecret = "s3cr3t-7Qx9-from-the-guest"

// OS is a guest's operating system.
type OS string

// The operating systems.
const (
	Linux   OS = "linux"
	Windows OS = "windows"
)

// Marker says which text ends a guest's boot.
type Marker string

// The markers. With the last three, no other line tells of the boot's progress.
const (
	MarkerScripts   Marker = "scripts"
	MarkerNoScripts Marker = "no-scripts"
	MarkerPython    Marker = "python"
	MarkerSystemd   Marker = "systemd"
	MarkerCloudInit Marker = "cloud-init"
	MarkerLogin     Marker = "login"
	MarkerAgent     Marker = "agent"
	MarkerNone      Marker = "none"
)

// GuestFault is what goes wrong in a boot.
type GuestFault string

// With these faults a boot never finishes.
const (
	GuestPanic     GuestFault = "panic"
	GuestEmergency GuestFault = "emergency"
	// GuestHang prints no failure.
	GuestHang GuestFault = "hang"
	// GuestPowerOff leaves the VM TERMINATED.
	GuestPowerOff GuestFault = "power-off"
	// GuestBootManager and GuestStopScreen are Windows', and show only on port 2.
	GuestBootManager GuestFault = "windows-boot-manager"
	GuestStopScreen  GuestFault = "stop-screen"
)

// With these faults a boot finishes.
const (
	// GuestSick never serves.
	GuestSick GuestFault = "sick"
	// GuestRecovers prints a failure on the way.
	GuestRecovers GuestFault = "recovers"
	// GuestReboots starts over once from inside, whether or not it had finished.
	GuestReboots GuestFault = "reboots"
)

func (f GuestFault) letsBootFinish() bool {
	return f == "" || f == GuestSick || f == GuestRecovers || f == GuestReboots
}

func (f GuestFault) isWindows() bool { return f == GuestBootManager || f == GuestStopScreen }

// failsVisibly reports whether the serial port tells that the boot is lost.
func (f GuestFault) failsVisibly() bool {
	return f == GuestPanic || f == GuestEmergency || f.isWindows()
}

// When says which boots a guest's fault strikes. It never strikes the one that the world starts with.
type When string

// The values of When.
const (
	WhenOnNode   When = "on-node"
	WhenOnShared When = "on-shared"
	WhenAlways   When = "always"
)

// Guest describes what runs inside a VM. The zero value is a Linux that boots well.
type Guest struct {
	// OS defaults to Linux, or to Windows for a fault that only Windows has.
	OS OS `yaml:"os"`
	// Boot runs from RUNNING to the end of the boot, and defaults to the world's. The application serves Serve later.
	Boot   time.Duration `yaml:"boot"`
	Serve  time.Duration `yaml:"serve"`
	Marker Marker        `yaml:"marker"`

	Fault GuestFault `yaml:"fault"`
	// FaultAfter counts from RUNNING, and defaults to half of Boot.
	FaultAfter time.Duration `yaml:"faultAfter"`
	// When defaults to WhenOnNode. Times, if set, limits how many boots are struck.
	When  When `yaml:"when"`
	Times int  `yaml:"times"`

	// Down and Scrolled concern only the boot that the world starts with. Its
	// application does not serve, or its lines have left the serial port's buffer.
	Down     bool `yaml:"down"`
	Scrolled bool `yaml:"scrolled"`
}

func (g Guest) check() error {
	problems := []error{
		core.OneOf("os", g.OS, "", Linux, Windows),
		core.OneOf("marker", g.Marker, "", MarkerScripts, MarkerNoScripts, MarkerPython, MarkerSystemd, MarkerCloudInit,
			MarkerLogin, MarkerAgent, MarkerNone),
		core.OneOf("fault", g.Fault, "", GuestPanic, GuestEmergency, GuestHang, GuestPowerOff, GuestBootManager, GuestStopScreen,
			GuestSick, GuestRecovers, GuestReboots),
		core.OneOf("when", g.When, "", WhenOnNode, WhenOnShared, WhenAlways),
	}
	if min(g.Boot, g.Serve, g.FaultAfter) < 0 || g.Times < 0 {
		problems = append(problems, errors.New("a guest's durations and times cannot be negative"))
	}
	if g.OS == Linux && g.Fault.isWindows() || g.OS == Windows && g.Fault == GuestEmergency {
		problems = append(problems, errors.New("the guest's fault belongs to another os"))
	}
	if g.OS == Windows || g.Fault.isWindows() {
		problems = append(problems, core.OneOf("Windows marker", g.Marker, "", MarkerScripts, MarkerNoScripts, MarkerAgent, MarkerNone))
	}
	return errors.Join(problems...)
}

func (g Guest) withDefaults(timing core.Timing) Guest {
	if g.Fault.isWindows() {
		g.OS = Windows
	}
	g.OS, g.Marker, g.When = cmp.Or(g.OS, Linux), cmp.Or(g.Marker, MarkerScripts), cmp.Or(g.When, WhenOnNode)
	g.Boot = cmp.Or(g.Boot, timing.Boot)
	g.FaultAfter = cmp.Or(g.FaultAfter, g.Boot/2)
	return g
}
