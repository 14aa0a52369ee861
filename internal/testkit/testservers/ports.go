package testservers

import (
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"testing"
)

// nacosOffsets are the ports that Nacos derives from its main one, and one for a relay to its database.
var nacosOffsets = []int{0, 2, -1000, 1000, 1001}

// FreeNacosPort returns a port that is free together with the ones that Nacos
// derives from it. They lie below the range that the kernel hands out, so that
// they stay free while a killed server is down.
func FreeNacosPort(t testing.TB) int {
	t.Helper()
	return freeNacosPorts(t, 1)[0]
}

func freeNacosPorts(t testing.TB, count int) []int {
	t.Helper()
	for range 100 {
		var ports []int
		for port := 12000 + rand.IntN(8000); !slices.ContainsFunc(nacosOffsets, func(by int) bool { return !free(port + by) }); port += 4 {
			if ports = append(ports, port); len(ports) == count {
				return ports
			}
		}
	}
	t.Fatal("found no free ports for Nacos")
	return nil
}

func free(port int) bool {
	listener, err := net.Listen("tcp", loopback(port))
	return err == nil && listener.Close() == nil
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
