package catalog

import (
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Product is licensed software whose terms matter to a move.
type Product string

const (
	Windows   Product = "Windows"
	SQLServer Product = "SQL Server"
	RHEL      Product = "RHEL"
	SLES      Product = "SLES"
)

// Terms says how a licence is paid for.
type Terms struct {
	// Product is empty for any other licence.
	Product Product
	// BroughtAlong is set for the user's own licence or subscription, for which Google bills nothing.
	BroughtAlong bool
	name         string
}

// TermsOf goes by a licence's project and name, since no field of it says whether it is billed.
func TermsOf(license fleet.Link) Terms {
	name := license.Name()
	terms := Terms{name: name, BroughtAlong: strings.HasSuffix(name, "-byol") || strings.HasSuffix(name, "-byos")}
	switch project := license.Part("projects"); {
	case project == "windows-cloud" && (terms.BroughtAlong || strings.HasPrefix(name, "windows-server") && strings.Contains(name, "-dc")):
		terms.Product = Windows
	case strings.HasSuffix(project, "-sql-cloud") && strings.HasPrefix(name, "sql-server") && terms.sqlEdition() != "express":
		terms.Product = SQLServer
	case project == "rhel-cloud" || project == "rhel-sap-cloud":
		terms.Product = RHEL
	case project == "suse-cloud" || project == "suse-sap-cloud" || project == "suse-byos-cloud":
		terms.Product = SLES
	}
	return terms
}

func (t Terms) sqlEdition() string {
	name := strings.TrimSuffix(t.name, "-on-linux")
	return name[strings.LastIndex(name, "-")+1:]
}

// IsOwnWindows reports whether a licence is one of the user's for any edition of Windows, which Google allows on nodes only.
func IsOwnWindows(license fleet.Link) bool {
	terms := TermsOf(license)
	return terms.Product == Windows && terms.BroughtAlong
}

// CoreLicense names a licence of the user's own that is counted by the physical cores of its servers.
type CoreLicense string

// The products that are counted so. A licence's name begins with one of them.
const (
	WindowsServerCores CoreLicense = "windows-server"
	SQLServerCores     CoreLicense = "sql-server"
)

// Product is empty for a name that begins with neither.
func (l CoreLicense) Product() CoreLicense {
	for _, product := range []CoreLicense{WindowsServerCores, SQLServerCores} {
		if l == product || strings.HasPrefix(string(l), string(product)+"-") {
			return product
		}
	}
	return ""
}

// AsCoreLicense is empty for any licence but the user's own for Windows Server. Desktop editions go by user or device.
func AsCoreLicense(license fleet.Link) CoreLicense {
	if !strings.HasSuffix(string(license), "-byol") {
		return ""
	}
	if name := CoreLicense(license.Name()); IsOwnWindows(license) && name.Product() == WindowsServerCores {
		return name
	}
	return ""
}

// PayAsYouGo reports whether Google bills the licence for each hour that the VM runs.
func (t Terms) PayAsYouGo() bool { return t.Product != "" && !t.BroughtAlong }

// Monthly is what Google bills for a guest that sees so many vCPUs. The prices are the same in every region.
// They always come from this table, since the catalog's descriptions of licences follow no rule.
func (t Terms) Monthly(cpus int) (dollars float64, known bool) {
	const leastSQLCPUs = 4
	sqlEditions := map[string]float64{"enterprise": 0.399, "standard": 0.12, "web": 0.011}
	var hourly float64
	switch {
	case !t.PayAsYouGo():
		return 0, true
	case strings.Contains(t.name, "-sap"):
		return 0, false
	case t.Product == Windows:
		hourly = 0.046 * float64(cpus)
	case t.Product == SQLServer:
		hourly = sqlEditions[t.sqlEdition()] * float64(max(cpus, leastSQLCPUs))
	case t.Product == SLES:
		hourly = 0.11
	case cpus <= 8:
		hourly = 0.0144 * float64(cpus)
	case cpus <= 127:
		hourly = 0.0108 * float64(cpus)
	default:
		hourly = 0.0096 * float64(cpus)
	}
	return hourly * HoursInMonth, hourly > 0 && cpus > 0
}
