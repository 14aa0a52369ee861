package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/nacron/nacron/internal/base/nacosdriver"
	"github.com/nacron/nacron/internal/base/names"
	"github.com/nacron/nacron/internal/xxljob/bridge"
)

const (
	xxlTokenVariable  = "NACRON_XXL_JOB_TOKEN"
	bridgeDSNVariable = "NACRON_BRIDGE_DSN"
	// xxlDefaultToken is in every copy of XXL-JOB.
	xxlDefaultToken = "default_token"
)

var xxlTokenPattern = names.New(`^[!-~]([ -~]*[!-~])?$`, 1000)

type bridgeOptions struct {
	hostOptions
	bridge                             bridge.Config
	executors                          []string
	allowEmptyToken, allowDefaultToken bool
}

// complete checks the options in the command line's own terms, and fills in the configs.
func (o *bridgeOptions) complete(stderr io.Writer) error {
	b := &o.bridge
	if err := cmp.Or(o.readToken(), o.hostOptions.complete(stderr)); err != nil {
		return err
	}
	switch {
	case !nacosdriver.LegalGroup(b.Group):
		return fmt.Errorf("--group %.200q must be 1 to 128 ASCII letters, digits and _-.: as in Nacos", b.Group)
	case b.Group == "DEFAULT_GROUP":
		return errors.New("--group must be one of the bridge's own: in DEFAULT_GROUP it would draw the traffic of a service that is named like an app")
	}
	b.Fixed = map[string][]string{}
	for _, value := range o.executors {
		app, urls, ok := strings.Cut(value, "=")
		if app = strings.TrimSpace(app); !ok || strings.Contains(app, "://") {
			return errors.New("--executor takes APP=URL[,URL], such as orders=http://10.0.0.7:9999/")
		}
		b.Fixed[app] = append(b.Fixed[app], strings.Split(urls, ",")...)
	}
	return nil
}

func (o *bridgeOptions) readToken() error {
	b := &o.bridge
	b.Token = os.Getenv(xxlTokenVariable)
	const risk = "anyone who reaches the bridge can pose as an executor, and anyone who reaches an executor can run code on it"
	switch {
	case b.Token == "" && !o.allowEmptyToken:
		return errors.New(xxlTokenVariable + " is not set: set it to the executors' access token. If they have none, " + risk + "; --allow-empty-token accepts that")
	case b.Token != "" && o.allowEmptyToken:
		return errors.New(xxlTokenVariable + " and --allow-empty-token are both given: choose one")
	case b.Token == xxlDefaultToken && !o.allowDefaultToken:
		return errors.New(xxlTokenVariable + " is XXL-JOB's published default, so " + risk + ": change it on the executors too, or give --allow-default-token")
	}
	return checkXXLToken(b.Token)
}

func checkXXLToken(token string) error {
	if token != "" && !xxlTokenPattern.MatchString(token) {
		return errors.New(xxlTokenVariable + " must be up to 1,000 printable ASCII characters, with no space or line break at either end")
	}
	return nil
}
