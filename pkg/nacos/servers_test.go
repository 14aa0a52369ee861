package nacos

import (
	"crypto/tls"
	"strings"
	"testing"
)

func TestParseServers(t *testing.T) {
	for addr, want := range map[string]string{
		"nacos":                          "nacos:8848",
		"10.0.0.1:80":                    "10.0.0.1:80",
		"http://a:8848/nacos/ , b:8849,": "a:8848,b:8849",
		"http://a:8848/nacos/index.html#/configurationManagement": "a:8848",
		"[::1]:8848": "[::1]:8848",
	} {
		if got, err := (&Config{Addr: addr}).complete(); err != nil || got.String() != want {
			t.Errorf("the address %q = %q, %v; want %q", addr, got, err, want)
		}
	}
	for addr, want := range map[string]string{
		"":                      "no Nacos address",
		"a:port":                "host:port",
		":8848":                 "host:port",
		"a:65000":               "between 1 and 64535",
		"grpc://a":              "grpc is not supported",
		"http://u:hunter2@a":    "separately",
		"a:80?password=hunter2": "separately",
	} {
		_, err := (&Config{Addr: addr}).complete()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the address %q: got %v, want an error with %q and no password", addr, err, want)
		}
	}
}

func TestTLSCoversTheMainPortUnlessItsAddressSaysOtherwise(t *testing.T) {
	for _, test := range []struct {
		config   Config
		url, rpc string
		secure   bool
	}{
		{Config{Addr: "a"}, "http://a:8848/nacos", "a:9848", false},
		{Config{Addr: "https://a:443", GRPCOffset: 8000}, "https://a:443/nacos", "a:8443", true},
		{Config{Addr: "a", TLS: &tls.Config{}}, "https://a:8848/nacos", "a:9848", true},
		{Config{Addr: "http://a:31000", TLS: &tls.Config{}, GRPCOffset: -1}, "http://a:31000/nacos", "a:30999", true},
	} {
		ss, err := test.config.complete()
		if err != nil || ss[0].URL("") != test.url || ss[0].GRPCAddr() != test.rpc || (test.config.TLS != nil) != test.secure {
			t.Errorf("%+v gives %+v, %v", test.config, ss, err)
		}
	}
}
