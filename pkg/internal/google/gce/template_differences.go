package gce

import (
	"github.com/soletenant/soletenant/pkg/internal/base/rawjson"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// templateDefaults are values that mean the same as none. A newer template may show them where an older one does not.
var templateDefaults = map[string]string{
	"scheduling.provisioningModel":               "STANDARD",
	"scheduling.automaticRestart":                "true",
	"keyRevocationActionType":                    "NONE",
	"reservationAffinity.consumeReservationType": "ANY_RESERVATION",
	"disks.mode":                                  "READ_WRITE",
	"disks.type":                                  "PERSISTENT",
	"networkInterfaces.stackType":                 "IPV4_ONLY",
	"networkInterfaces.accessConfigs.type":        "ONE_TO_ONE_NAT",
	"networkInterfaces.accessConfigs.networkTier": "PREMIUM",
}

// TemplateDifferences names the fields in which a template is not the source with the settings.
// If we made it from that source, whatever it has in addition was filled in by the server.
func TemplateDifferences(template, source *fleet.Template, settings fleet.Settings, madeByUs bool) []string {
	got, gotErr := comparableProperties(template)
	wanted, wantedErr := comparableProperties(source)
	if gotErr != nil || wantedErr != nil {
		return []string{"everything"}
	}
	// No default may change what the rules relied on.
	if madeByUs && len(source.Prototype.Changed(template.Prototype.Traits)) == 0 {
		got.KeepOnly(wanted)
	}
	got.DropDefaults(templateDefaults)
	wanted.DropDefaults(templateDefaults)
	differences := rawjson.Differences(got, wanted, 2)
	gotSettings := template.Prototype.Settings
	if settings.Maintenance == "" {
		// The server fills in its default.
		gotSettings.Maintenance = ""
	}
	if !gotSettings.Equal(settings) || template.Prototype.NoAutomaticRestart != source.Prototype.NoAutomaticRestart {
		differences = append(differences, "scheduling")
	}
	return differences
}

func comparableProperties(template *fleet.Template) (rawjson.Object, error) {
	_, properties, err := templateProperties(template, fleet.Settings{})
	properties.Drop("minCpuPlatform", "metadata.fingerprint", "tags.fingerprint", "networkInterfaces.fingerprint")
	return properties, err
}
