package gcloud

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
)

const (
	customCA       Property = "core/custom_ca_certs_file"
	universeDomain Property = "core/universe_domain"
	proxyType      Property = "proxy/type"
	proxyAddress   Property = "proxy/address"
	proxyPort      Property = "proxy/port"
	proxyUsername  Property = "proxy/username"
	proxyPassword  Property = "proxy/password"
)

// CheckUniverse refuses a set-up for another cloud than Google's public one.
func (c *Config) CheckUniverse() error {
	const variable = "GOOGLE_CLOUD_UNIVERSE_DOMAIN"
	return cmp.Or(checkUniverse("gcloud's "+string(universeDomain), c.Get(universeDomain)), checkUniverse(variable, c.env.Get(variable)))
}

func checkUniverse(source, domain string) error {
	const public = "googleapis.com"
	if domain == "" || strings.EqualFold(domain, public) {
		return nil
	}
	return diag.BadInput("%s is %q. soletenant calls only %s, where a token of another universe must not go. Use a configuration and credentials for Google's public cloud.",
		source, domain, public)
}

// Network gives a transport gcloud's proxy and certificate authorities, if it has any.
func (c *Config) Network(base http.RoundTripper) (http.RoundTripper, error) {
	proxy, proxyErr := c.proxy()
	authorities, authoritiesErr := c.authorities()
	transport, dials := base.(*http.Transport)
	if err := cmp.Or(proxyErr, authoritiesErr); err != nil || !dials {
		return base, err
	}
	transport = transport.Clone()
	if authorities != nil {
		transport.TLSClientConfig = cmp.Or(transport.TLSClientConfig, &tls.Config{})
		transport.TLSClientConfig.RootCAs = authorities
	}
	if proxy != nil {
		transport.Proxy = func(request *http.Request) (*url.URL, error) {
			// Plain http has the token in the clear, so it goes to no proxy on another machine.
			if request.URL.Scheme == "http" && !isLoopback(proxy.Hostname()) {
				return nil, nil
			}
			return proxy, nil
		}
	}
	return transport, nil
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// authorities replace the system's, as they do in gcloud.
func (c *Config) authorities() (*x509.CertPool, error) {
	path := c.Get(customCA)
	if path == "" {
		return nil, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, diag.BadInput("cannot read gcloud's %s: %v. Correct it, or unset it.", customCA, err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(content) {
		return nil, diag.BadInput("%s, which is gcloud's %s, has no certificate. It must be in PEM format.", path, customCA)
	}
	return pool, nil
}

var proxySchemes = map[string]string{"http": "http", "http_no_tunnel": "http", "socks5": "socks5"}

func (c *Config) proxy() (*url.URL, error) {
	kind, address, port := strings.ToLower(c.Get(proxyType)), c.Get(proxyAddress), c.Get(proxyPort)
	_, portErr := strconv.ParseUint(port, 10, 16)
	switch {
	case kind+address+port == "":
		return nil, nil
	case kind == "" || address == "" || port == "":
		return nil, diag.BadInput("set all or none of gcloud's %s, %s and %s.", proxyType, proxyAddress, proxyPort)
	case proxySchemes[kind] == "":
		return nil, diag.BadInput("gcloud's %s is %q, which soletenant cannot use. Use http or socks5.", proxyType, kind)
	case portErr != nil:
		return nil, diag.BadInput("gcloud's %s is %q, which is not a port number. Correct it.", proxyPort, port)
	case strings.ContainsAny(address, "/@ "):
		// It is not quoted, since a URL may have a password in it.
		return nil, diag.BadInput("gcloud's %s must be a host name or an address, not a URL. Correct it.", proxyAddress)
	}
	proxy := &url.URL{Scheme: proxySchemes[kind], Host: net.JoinHostPort(strings.Trim(address, "[]"), port)}
	if user := c.Get(proxyUsername); user != "" {
		proxy.User = url.UserPassword(user, c.Get(proxyPassword))
	}
	return proxy, nil
}
