package guard

import (
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

func TestWhatSerialOutputShowsOfTheLatestBoot(t *testing.T) {
	const (
		banner   = "BdsDxe: loading Boot0001\r\n"
		finished = "google_metadata_script_runner[7]: Finished running startup scripts.\r\n"
		panicked = "Kernel panic - not syncing"
	)
	for name, c := range map[string]struct {
		text    string
		stage   fleet.BootStage
		failure string
	}{
		"finished":                  {banner + finished, fleet.ScriptsFinished, ""},
		"Windows with no scripts":   {banner + "Windows Boot Manager\r\nGCEMetadataScripts: No startup scripts to run", fleet.ScriptsFinished, ""},
		"colour inside a phrase":    {banner + "Reached target \x1b[0;1;39mMulti-User System\x1b[0m.", fleet.SystemStarted, ""},
		"cloud-init":                {banner + "Cloud-init v. 21.4-0ubuntu1 finished at Mon", fleet.SystemStarted, ""},
		"a prompt with no newline":  {banner + "db login: [  9.1] eth0 up", fleet.LoginOffered, ""},
		"the message of a login":    {banner + "Last login: Mon", fleet.NoSignOfLife, ""},
		"other scripts":             {banner + "Finished running specialize scripts", fleet.NoSignOfLife, ""},
		"an earlier boot's end":     {banner + finished + banner, fleet.NoSignOfLife, ""},
		"the same, with no banner":  {banner + finished + "Finished running shutdown scripts", fleet.NoSignOfLife, ""},
		"an earlier boot's failure": {banner + panicked + banner + finished, fleet.ScriptsFinished, ""},
		"a panic":                   {banner + panicked + ": VFS", fleet.NoSignOfLife, panicked},
		"a panic after the end":     {banner + finished + panicked, fleet.ScriptsFinished, panicked},
		"a failure that passed":     {banner + "dracut: FATAL: no root\r\n" + finished, fleet.ScriptsFinished, ""},
		"an innocent word":          {banner + "ALERT: exim paniclog has non-zero size", fleet.NoSignOfLife, ""},
		"emergency mode":            {banner + "You are in emergency mode\r\nStartup finished in 3s", fleet.LoginOffered, "You are in emergency mode"},
		"a crash of Windows":        {banner + "Dumping stack trace:\r\n0xFFFF (pvpanic.sys+0x122D)", fleet.NoSignOfLife, windowsCrash},
	} {
		if log := readBoot(gce.SerialOutput{Text: c.text}); log.stage != c.stage || log.failure != c.failure {
			t.Errorf("%s: %+v", name, log)
		}
	}
}

func TestWhatTheSecondPortShows(t *testing.T) {
	for text, want := range map[string]string{
		"SAC>": "", "SAC>\r\n!SAC>": "!SAC>", "Windows failed to start.": "Windows failed to start", "Windows failed to start.\r\nSAC>": "",
	} {
		if got := failureOnSecondPort(gce.SerialOutput{Text: text}); got != want {
			t.Errorf("%q shows %q", text, got)
		}
	}
}
