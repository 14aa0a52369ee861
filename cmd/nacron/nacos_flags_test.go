package main

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestNacosFlags(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	private, _ := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	cert, key := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
	for path, block := range map[string]*pem.Block{cert: {Type: "CERTIFICATE", Bytes: server.Certificate().Raw}, key: {Type: "PRIVATE KEY", Bytes: private}} {
		if err := os.WriteFile(path, pem.EncodeToMemory(block), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	parse := func(args ...string) (o nacosOptions, _ error) {
		cmd := new(cobra.Command)
		o.addFlags(cmd)
		if err := cmd.ParseFlags(args); err != nil {
			t.Fatal(err)
		}
		err := o.complete()
		return o, err
	}
	for want, args := range map[string][]string{
		"need --nacos":           {"--nacos-tls"},
		"no PEM certificate":     {"--nacos=a", "--nacos-ca", key},
		"--nacos-ca: open":       {"--nacos=a", "--nacos-ca", key + "-none"},
		"must be given together": {"--nacos=a", "--nacos-cert", cert},
		"--nacos-key: tls:":      {"--nacos=a", "--nacos-cert", cert, "--nacos-key", cert},
	} {
		if _, err := parse(args...); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v: got %v, want %q", args, err, want)
		}
	}
	t.Setenv(accessKeyVariable, "id")
	if _, err := parse("--nacos=a"); !strings.Contains(fmt.Sprint(err), secretKeyVariable) {
		t.Errorf("with half a key: %v", err)
	}
	t.Setenv(secretKeyVariable, "secret")
	o, err := parse("--nacos=a", "--nacos-grpc-offset=-1", "--nacos-ca", cert, "--nacos-cert", cert, "--nacos-key", key)
	if err != nil || o.AccessKey != "id" || o.SecretKey != "secret" || o.GRPCOffset != -1 {
		t.Fatalf("got %+v, %v", o, err)
	}
	if _, err := server.Certificate().Verify(x509.VerifyOptions{Roots: o.TLS.RootCAs}); err != nil {
		t.Error(err)
	}
	if shown, err := o.TLS.GetClientCertificate(nil); err != nil || !shown.Leaf.Equal(server.Certificate()) {
		t.Errorf("the client's certificate: %v", err)
	}
}
