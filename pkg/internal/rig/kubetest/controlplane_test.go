//go:build kube

// Package kubetest holds the drain of a node pool to a real kube-apiserver, etcd
// and kubectl, wholly on loopback. KUBE names the conda prefix that has them;
// `make test-kube` installs it.
package kubetest

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
)

const adminToken = "test-admin-token"

var (
	prefix = os.Getenv("KUBE")
	binary string
	// api is shared, since it takes seconds to start. Tests therefore run one at a time.
	api *controlPlane
)

func TestMain(m *testing.M) {
	if err := runAll(m); err != nil {
		log.Fatal(err)
	}
}

func runAll(m *testing.M) error {
	if !filepath.IsAbs(prefix) {
		return errors.New("set KUBE to the absolute path of a prefix with kube-apiserver, etcd and kubectl, or run `make test-kube`")
	}
	dir, err := os.MkdirTemp("", "kubetest")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if binary, err = testbed.Build(dir); err != nil {
		return err
	}
	api = &controlPlane{dir: dir, exited: make(chan error, 2)}
	defer api.stop()
	if err = api.start(); err == nil {
		m.Run()
	}
	return err
}

// controlPlane is an API server and its etcd, with no kubelet, scheduler or controllers.
type controlPlane struct {
	dir, address string
	certificate  []byte
	client       *http.Client
	servers      []*exec.Cmd
	exited       chan error
	running      sync.WaitGroup
}

func (c *controlPlane) start() error {
	addresses, err := freeAddresses(3)
	if err != nil {
		return err
	}
	etcd, peer := "http://"+addresses[0], "http://"+addresses[1]
	c.address = addresses[2]
	if err := c.writeCredentials(); err != nil {
		return err
	}
	if err := c.launch("etcd", "--data-dir=etcd", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer); err != nil {
		return err
	}
	if err := c.launch("kube-apiserver", "--etcd-servers="+etcd, "--cert-dir=certs", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--bind-address=127.0.0.1", "--secure-port="+strings.TrimPrefix(c.address, "127.0.0.1:"),
		// The server may advertise loopback only if it keeps no Endpoints for itself.
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=127.1.0.0/24",
		"--service-account-issuer=https://"+c.address, "--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
		// No controller makes the service account that this plugin would ask of each Pod.
		"--disable-admission-plugins=ServiceAccount"); err != nil {
		return err
	}
	for deadline := time.Now().Add(2 * time.Minute); ; {
		if err = c.ready(); err == nil || time.Now().After(deadline) {
			return err
		}
		select {
		case err := <-c.exited:
			return err
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// freeAddresses holds every port until it has them all, so that they differ.
func freeAddresses(count int) (addresses []string, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

func (c *controlPlane) writeCredentials() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	encoded, err := x509.MarshalECPrivateKey(key)
	return errors.Join(err,
		os.WriteFile(filepath.Join(c.dir, "accounts.key"), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded}), 0o600),
		os.WriteFile(filepath.Join(c.dir, "tokens.csv"), []byte(adminToken+",admin,admin,system:masters\n"), 0o600))
}

func (c *controlPlane) launch(program string, args ...string) error {
	var output bytes.Buffer
	server := exec.Command(filepath.Join(prefix, "bin", program), args...)
	// An inherited proxy or ETCD_ variable could point a server elsewhere.
	server.Env, server.Dir, server.Stdout, server.Stderr = []string{"HOME=" + c.dir}, c.dir, &output, &output
	if err := server.Start(); err != nil {
		return err
	}
	c.servers = append(c.servers, server)
	c.running.Go(func() {
		err := server.Wait()
		c.exited <- errors.Join(fmt.Errorf("%s ended:\n%s", program, &output), err)
	})
	return nil
}

func (c *controlPlane) stop() {
	for _, server := range c.servers {
		_ = server.Process.Kill()
	}
	c.running.Wait()
}

// ready trusts the certificate that the server makes for itself as it starts.
func (c *controlPlane) ready() (err error) {
	if c.certificate, err = os.ReadFile(filepath.Join(c.dir, "certs", "apiserver.crt")); err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.certificate)
	c.client = &http.Client{Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	if _, err = c.call(http.MethodGet, "/readyz", ""); err == nil {
		_, err = c.call(http.MethodGet, "/api/v1/namespaces/default", "")
	}
	return err
}

// call bypasses kubectl, so that what the tests see does not depend on it.
func (c *controlPlane) call(method, path, body string) ([]byte, error) {
	request, err := http.NewRequest(method, "https://"+c.address+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+adminToken)
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reply)
	}
	return reply, err
}
