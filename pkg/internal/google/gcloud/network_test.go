package gcloud

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func configOf(t *testing.T, env map[string]string) *Config {
	t.Helper()
	env["CLOUDSDK_CONFIG"] = t.TempDir()
	config, err := Load(environmentOf(env), "")
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func fetch(t *testing.T, config *Config, address string) (string, error) {
	t.Helper()
	network, err := config.Network(&http.Transport{})
	if err != nil {
		return "", err
	}
	response, err := (&http.Client{Transport: network}).Get(address)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func writeFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCustomAuthority(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	if _, err := fetch(t, configOf(t, map[string]string{}), server.URL); err == nil {
		t.Error("an unknown authority is trusted")
	}
	path := writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	if _, err := fetch(t, configOf(t, map[string]string{"CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE": path}), server.URL); err != nil {
		t.Error(err)
	}
}

func TestProxy(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, r.URL, " ", r.Header.Get("Proxy-Authorization"))
	}))
	defer proxy.Close()
	address, _ := url.Parse(proxy.URL)
	env := map[string]string{
		"CLOUDSDK_PROXY_TYPE": "http", "CLOUDSDK_PROXY_ADDRESS": address.Hostname(), "CLOUDSDK_PROXY_PORT": address.Port(),
		"CLOUDSDK_PROXY_USERNAME": "me", "CLOUDSDK_PROXY_PASSWORD": "p@ss",
	}
	target := proxy.URL + "/api"
	if got, err := fetch(t, configOf(t, env), target); got != target+" Basic bWU6cEBzcw==" {
		t.Errorf("the proxy saw %q: %v", got, err)
	}

	env["CLOUDSDK_PROXY_ADDRESS"] = "proxy.invalid"
	network, _ := configOf(t, env).Network(&http.Transport{})
	for scheme, proxied := range map[string]bool{"https": true, "http": false} {
		if chosen, _ := network.(*http.Transport).Proxy(&http.Request{URL: &url.URL{Scheme: scheme}}); (chosen != nil) != proxied {
			t.Errorf("%s goes through %v", scheme, chosen)
		}
	}
}

func TestBadNetworkSettings(t *testing.T) {
	proxy := func(kind, address, port string) map[string]string {
		return map[string]string{"CLOUDSDK_PROXY_TYPE": kind, "CLOUDSDK_PROXY_ADDRESS": address, "CLOUDSDK_PROXY_PORT": port}
	}
	for want, env := range map[string]map[string]string{
		"all or none":       proxy("http", "", "1"),
		"http or socks5":    proxy("socks4", "localhost", "1"),
		"not a port number": proxy("http", "localhost", "70000"),
		"not a URL":         proxy("http", "http://me:secret@localhost", "1"),
		"cannot read":       {"CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE": filepath.Join(t.TempDir(), "absent")},
		"PEM":               {"CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE": writeFile(t, []byte("text"))},
	} {
		_, err := configOf(t, env).Network(&http.Transport{})
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
