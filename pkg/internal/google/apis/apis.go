// Package apis lists the Google APIs that the tool calls. A new one is a row here, an adapter beside this package, and a simulated service.
package apis

// API is one of Google's.
type API struct {
	// Name is the one in gcloud's endpoint overrides.
	Name            string
	DefaultEndpoint string
	// HasOwnTransport keeps its calls out of Compute's budget, and its troubles from holding back a move.
	HasOwnTransport bool
}

var (
	Compute         = API{Name: "compute", DefaultEndpoint: "https://compute.googleapis.com/compute/v1/"}
	Container       = API{Name: "container", DefaultEndpoint: "https://container.googleapis.com/"}
	CloudBilling    = API{Name: "cloudbilling", DefaultEndpoint: "https://cloudbilling.googleapis.com/", HasOwnTransport: true}
	CloudKMS        = API{Name: "cloudkms", DefaultEndpoint: "https://cloudkms.googleapis.com/", HasOwnTransport: true}
	Monitoring      = API{Name: "monitoring", DefaultEndpoint: "https://monitoring.googleapis.com/", HasOwnTransport: true}
	Logging         = API{Name: "logging", DefaultEndpoint: "https://logging.googleapis.com/", HasOwnTransport: true}
	Storage         = API{Name: "storage", DefaultEndpoint: "https://storage.googleapis.com/storage/v1/", HasOwnTransport: true}
	ResourceManager = API{
		Name: "cloudresourcemanager", DefaultEndpoint: "https://cloudresourcemanager.googleapis.com/", HasOwnTransport: true,
	}
	IAMCredentials = API{Name: "iamcredentials", DefaultEndpoint: "https://iamcredentials.googleapis.com/", HasOwnTransport: true}
)

// Override is the gcloud property that replaces the default endpoint.
func (a API) Override() string { return "api_endpoint_overrides/" + a.Name }
