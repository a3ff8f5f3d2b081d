// Package gcloud reads gcloud's configuration and finds credentials in gcloud's
// order, so that a shell set up for gcloud is set up for this tool.
package gcloud

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"gopkg.in/ini.v1"

	"github.com/soletenant/soletenant/pkg/internal/google/apis"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
)

// Property names a gcloud property, such as core/project.
type Property string

// The properties that this tool honours.
const (
	Project        Property = "core/project"
	Account        Property = "core/account"
	Zone           Property = "compute/zone"
	QuotaProject   Property = "billing/quota_project"
	Impersonate    Property = "auth/impersonate_service_account"
	accessToken    Property = "auth/access_token"
	tokenFile      Property = "auth/access_token_file"
	credentialFile Property = "auth/credential_file_override"
)

// Environment looks a variable up, as os.LookupEnv does.
type Environment func(name string) (value string, isSet bool)

// Get gives "" for a variable that is not set.
func (e Environment) Get(name string) string {
	value, _ := e(name)
	return value
}

// Config is one named configuration, under the environment's overrides.
type Config struct {
	env  Environment
	dir  string
	name string
	file *ini.File
}

var configurationName = regexp.MustCompile(`^[a-z][-a-z0-9]*$`)

// Load reads the named configuration, or with no name the active one.
func Load(env Environment, name string) (*Config, error) {
	c := &Config{env: env, dir: configDir(env.Get), file: ini.Empty()}
	c.name = cmp.Or(name, env.Get("CLOUDSDK_ACTIVE_CONFIG_NAME"))
	chosen := c.name != ""
	if !chosen {
		active, _ := os.ReadFile(filepath.Join(c.dir, "active_config"))
		c.name = cmp.Or(strings.TrimSpace(string(active)), "default")
	}
	if c.name == "NONE" {
		return c, nil
	}
	if !configurationName.MatchString(c.name) {
		return nil, diag.BadInput("%q is not a gcloud configuration name. `gcloud config configurations list` shows yours.", c.name)
	}
	path := filepath.Join(c.dir, "configurations", "config_"+c.name)
	file, err := ini.LoadSources(ini.LoadOptions{IgnoreInlineComment: true}, path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && chosen && c.name != "default":
		return nil, diag.BadInput("gcloud has no configuration named %s. `gcloud config configurations list` shows yours.", c.name)
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, diag.BadInput("cannot read gcloud's configuration %s: %s. Repair it, or pass --configuration NONE.", path, strings.TrimSpace(err.Error()))
	default:
		c.file = file
	}
	return c, nil
}

func configDir(getenv func(string) string) string {
	if dir := getenv("CLOUDSDK_CONFIG"); dir != "" {
		return dir
	}
	if runtime.GOOS == "windows" {
		return filepath.Join(getenv("APPDATA"), "gcloud")
	}
	return filepath.Join(getenv("HOME"), ".config", "gcloud")
}

// Get returns a property from its CLOUDSDK_ variable, else from the file. As in gcloud, an empty variable hides the file's value.
func (c *Config) Get(property Property) string {
	if value, isSet := c.env(property.Variable()); isSet {
		return strings.TrimSpace(value)
	}
	section, key, _ := strings.Cut(string(property), "/")
	return c.file.Section(section).Key(key).String()
}

// Variable is the name of the variable that overrides the property.
func (p Property) Variable() string {
	return "CLOUDSDK_" + strings.ToUpper(strings.Replace(string(p), "/", "_", 1))
}

// Endpoint returns an API's override, or the standard endpoint. While Compute is
// overridden no other API falls back to Google's, so that a test of this tool
// cannot reach a real project.
func (c *Config) Endpoint(api apis.API) (string, error) {
	override, variable := c.override(api), Property(api.Override()).Variable()
	if override == "" {
		if c.override(apis.Compute) != "" {
			return "", diag.BadInput("the Compute endpoint is overridden, so Google's %s API is not called. Set %s too.", api.Name, variable)
		}
		return api.DefaultEndpoint, nil
	}
	parsed, err := url.Parse(override)
	if err != nil || parsed.Host == "" || parsed.User != nil || parsed.RawQuery != "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return "", diag.BadInput("%s must be a plain URL such as %s", variable, api.DefaultEndpoint)
	}
	if host := parsed.Hostname(); parsed.Scheme == "http" && !isLoopback(host) {
		return "", diag.BadInput("%s would send your token to %s unencrypted. Use https; plain http is for loopback only.", variable, host)
	}
	return strings.TrimSuffix(override, "/") + "/", nil
}

func (c *Config) override(api apis.API) string { return c.Get(Property(api.Override())) }

// BillingProject returns the project to bill quota to, or "" for the default.
func (c *Config) BillingProject(project string) string {
	switch value := c.Get(QuotaProject); value {
	case "LEGACY", "CURRENT_PROJECT_WITH_FALLBACK":
		return ""
	case "CURRENT_PROJECT":
		return project
	default:
		return value
	}
}
