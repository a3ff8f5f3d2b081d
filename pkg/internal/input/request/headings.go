package request

import (
	"regexp"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
)

// This file says what the heading of a column, or a key, means.

// These columns of gcloud's listings fill in what ours leave out.
const (
	selfLink    Column = "selflink"
	displayName Column = "displayname"
	location    Column = "location"
	assetType   Column = "assettype"
	// A machine type's URL says where its VM is.
	typeLink      Column = "machinetype"
	listedID      Column = "id"
	projectNumber Column = "projectnumber"
	// These only help to tell a VM from its namesakes.
	projectName Column = "projectname"
	region      Column = "region"
	status      Column = "status"
	internalIP  Column = "internalip"
	externalIP  Column = "externalip"
)

var incidentalColumns = []Column{
	displayName, location, assetType, typeLink, listedID, projectNumber, projectName, region, status, internalIP, externalIP,
}

// names reports whether the column can say which VM a row is about.
func (c Column) names() bool { return c == Name || c == selfLink || c == displayName }

func (c Column) incidental() bool { return slices.Contains(incidentalColumns, c) }

// observed are headings that gcloud or our own output has, beside ours.
var observed = []string{
	"preemptible", "action", "outcome", "tenancy",
	"canmove", "serverid", "findings", "reason", "downtimeseconds", "readyseconds",
	"expectedstartseconds", "expectedreadyseconds", "checks", "before", "after", "state", "licenses",
	"auditedat", "auditedby", "auditedas", "groupfindings", "periodfrom", "periodcoresbylicense",
}

// everyday words are one slip away from a short column, but are not typos of it.
var everyday = []string{"note", "done", "code", "mode", "none", "same", "save", "game", "have", "zoned"}

// columnOf returns the column that a heading names, or "".
func columnOf(heading string) Column {
	if len(heading) > maxCellBytes {
		return ""
	}
	switch name := Column(squash(heading)); name {
	case "minnodecpu":
		return MinNodeCPUs
	case "ownlicence":
		return OwnLicense
	case "vmname", "instancename":
		return Name
	case "projectid", "gcpproject":
		return Project
	case "gcpprojectname":
		return projectName
	case "networkip", "networkinterfaces0networkip", "privateip", "internalipaddress":
		return internalIP
	case "natip", "publicip", "externalipaddress":
		return externalIP
	case displayName:
		// With a space it is a title for people, not gcloud's field.
		if strings.Contains(text.Trim(heading), " ") {
			return ""
		}
		return name
	default:
		return squashedColumns[string(name)]
	}
}

var squashedColumns = func() map[string]Column {
	columns := map[string]Column{}
	for _, column := range slices.Concat(Columns, incidentalColumns, []Column{selfLink}) {
		columns[squash(string(column))] = column
	}
	return columns
}()

// misspelt returns the column that a foreign heading looks like, or "".
func misspelt(heading string) Column {
	name := squash(heading)
	if slices.Contains(everyday, name) || len(name) > 30 {
		return ""
	}

	for _, column := range Columns {
		// "Target node group" is meant for us; "Time zone" and "Project owner" are not.
		known, telling := squash(string(column)), column == Wave || strings.Contains(string(column), "_")
		if text.EditDistance(name, known) <= 1+len(known)/9 || telling && strings.HasSuffix(name, known) {
			return column
		}
	}
	return ""
}

// foreign deals with a heading that is not ours, once for each spelling.
func (r *batchReader) foreign(line int, heading string) {
	heading = heading[:min(len(heading), maxCellBytes)]
	name := squash(heading)
	if r.headings[name] || name == "" || slices.Contains(observed, name) || strings.HasPrefix(name, "current") {
		return
	}
	if len(r.headings) == maxColumns {
		r.tooManyColumns()
		return
	}
	r.headings[name] = true
	if column := misspelt(heading); column != "" {
		r.add(line, "there is no column %s. Did you mean %s? If not, give it a name unlike ours.", text.Quote(heading), column)
		return
	}
	r.ignored = append(r.ignored, text.Trim(heading))
}

// namesPartners matches other words for ha_group, once squashed.
var namesPartners = regexp.MustCompile(`^(ha|failover|replica|availability)(pair|set|group|cluster|partner)s?$`)

// checkPartnersAreKnown refuses to ignore the only column that says which VMs must not be down together.
func (r *batchReader) checkPartnersAreKnown() error {
	at := slices.IndexFunc(r.ignored, func(heading string) bool { return namesPartners.MatchString(squash(heading)) })
	if at < 0 || slices.ContainsFunc(r.batch.Rows, func(row Row) bool { return row.HAGroup != "" }) {
		return nil
	}
	return diag.BadInput("%s: the column %s would be ignored. If it gives the VMs that must not be down together one value, head it %s. "+
		"If not, give it another name.", r.file, text.Quote(r.ignored[at]), HAGroup)
}

func (r *batchReader) lacksNameColumn(line int, headings []string) {
	r.add(line, "there is no name column, only %s. Head the column of VMs with `name`, in a first row such as `name,zone,node_group`.", quoteAll(headings))
}

func (r *batchReader) tooManyColumns() {
	r.fatal = diag.BadInput("%s has more than the limit of %d columns. Keep those that say which VMs move, and where to.", r.file, maxColumns)
}
