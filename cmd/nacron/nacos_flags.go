package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/pkg/nacos"
)

// Secrets come from the environment, since anyone on the machine can read a command line.
const (
	passwordVariable  = "NACRON_NACOS_PASSWORD"
	accessKeyVariable = "NACRON_NACOS_ACCESS_KEY"
	secretKeyVariable = "NACRON_NACOS_SECRET_KEY"
)

// nacosOptions are those of every command that takes --nacos.
type nacosOptions struct {
	nacos.Config
	tls           bool
	ca, cert, key string
}

func (o *nacosOptions) addFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&o.Addr, "nacos", "", "Nacos's `HOST:PORT`, or several with commas")
	f.StringVar(&o.Namespace, "namespace", "", "the Nacos namespace's `ID` (default public)")
	f.StringVar(&o.Username, "username", "", "the Nacos `USER`; for access keys, set "+accessKeyVariable+" and "+secretKeyVariable)
	f.IntVar(&o.GRPCOffset, "nacos-grpc-offset", 0, "Nacos's gRPC port is the main port plus `N` (default 1000)")
	f.BoolVar(&o.tls, "nacos-tls", false, "use TLS to Nacos; with http:// before an address, only to its gRPC port")
	f.StringVar(&o.ca, "nacos-ca", "", "use TLS, and trust the PEM certificates in `FILE` in place of the system's")
	f.StringVar(&o.cert, "nacos-cert", "", "use TLS, and show Nacos the PEM certificate in `FILE`")
	f.StringVar(&o.key, "nacos-key", "", "the PEM `FILE` with the private key of --nacos-cert")
}

// complete checks the flags in the command line's own terms, and reads the secrets and the certificates.
func (o *nacosOptions) complete() (err error) {
	secure := o.tls || o.ca != "" || o.cert != "" || o.key != ""
	if o.Addr == "" {
		if o.Namespace != "" || o.Username != "" || o.GRPCOffset != 0 || secure {
			return errors.New("--namespace, --username and the --nacos- flags need --nacos")
		}
		return nil
	}
	if o.Username != "" {
		if o.Password = os.Getenv(passwordVariable); o.Password == "" {
			return errors.New("--username needs its password in " + passwordVariable)
		}
	}
	if o.AccessKey, o.SecretKey = os.Getenv(accessKeyVariable), os.Getenv(secretKeyVariable); (o.AccessKey == "") != (o.SecretKey == "") {
		return errors.New(accessKeyVariable + " and " + secretKeyVariable + " must be set together")
	}
	if secure {
		o.TLS, err = o.readTLS()
	}
	return err
}

func (o *nacosOptions) readTLS() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if o.ca != "" {
		roots, err := os.ReadFile(o.ca)
		if err != nil {
			return nil, fmt.Errorf("--nacos-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, fmt.Errorf("--nacos-ca: %s holds no PEM certificate", o.ca)
		}
	}
	if (o.cert == "") != (o.key == "") {
		return nil, errors.New("--nacos-cert and --nacos-key must be given together")
	}
	if o.cert != "" {
		if _, err := tls.LoadX509KeyPair(o.cert, o.key); err != nil {
			return nil, fmt.Errorf("--nacos-cert and --nacos-key: %w", err)
		}
		// Each connection reads them again, since a process may outlive its certificate.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(o.cert, o.key)
			return &pair, err
		}
	}
	return config, nil
}
