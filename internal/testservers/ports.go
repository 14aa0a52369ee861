package testservers

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// FreeNacosPort returns a port that is free together with the ones that Nacos
// derives from it. They lie below the range that the kernel hands out, so that
// they stay free while a killed server is down.
func FreeNacosPort(t testing.TB) int {
	t.Helper()
	for range 100 {
		port := 12000 + rand.IntN(8000)
		if free(port) && free(port-1000) && free(port+1000) && free(port+1001) {
			return port
		}
	}
	t.Fatal("found no free ports for Nacos")
	return 0
}

func free(port int) bool {
	listener, err := net.Listen("tcp", loopback(port))
	return err == nil && listener.Close() == nil
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
