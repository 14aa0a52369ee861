package bridge

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/nacron/nacron/internal/base/nacosdriver"
)

const maxAddressBytes = 255

var (
	plainName   = regexp.MustCompile(`^\w[\w.:-]*$`)
	hostPattern = regexp.MustCompile(`^[\w.-]+$`)
	hostAndPort = regexp.MustCompile(`^[\w.-]+:\d+$`)
	pathPattern = regexp.MustCompile(`^(/\w[\w.~-]*)*/?$`)
)

func checkApp(name string) error {
	if len(name) > 64 || !nacosdriver.LegalService(name) {
		return fmt.Errorf("the app name %.80q must suit a Nacos service: 1 to 64 ASCII characters, with no space", name)
	}
	return nil
}

// segment is an app's name as part of a path.
func segment(app string) string {
	if plainName.MatchString(app) {
		return app
	}
	return "~" + hex.EncodeToString([]byte(app))
}

// parseAddress returns an executor's URL with a slash at its end. An error does not repeat the text, which may hold a
// password.
func parseAddress(text string) (string, error) {
	text = strings.TrimSpace(text)
	if len(text) >= maxAddressBytes {
		return "", fmt.Errorf("the address must be shorter than %d bytes", maxAddressBytes)
	}
	u, err := url.Parse(text)
	switch {
	case hostAndPort.MatchString(text):
		return "", fmt.Errorf("the address must be a URL such as http://10.0.0.7:9999/. If it has registered without http://, %w", errTooOld)
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "":
		return "", errors.New("the address must be a URL such as http://10.0.0.7:9999/")
	case u.User != nil || strings.ContainsAny(text, "?#") || !pathPattern.MatchString(u.EscapedPath()):
		return "", errors.New("the address must have no user, query or fragment, and a plain path if any")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return "", errors.New("the address's port must be 1 to 65535")
	}
	if ip, err := netip.ParseAddr(u.Hostname()); err == nil {
		if err := checkIP(ip); err != nil {
			return "", err
		}
	} else if !hostPattern.MatchString(u.Hostname()) {
		return "", errors.New("the address's host is neither an IP address nor a host name")
	}
	return u.Scheme + "://" + strings.ToLower(u.Host) + strings.TrimSuffix(u.Path, "/") + "/", nil
}

// checkIP refuses what no executor has. A cloud's metadata service is among that.
func checkIP(ip netip.Addr) error {
	if ip = ip.Unmap(); !ip.IsGlobalUnicast() && !ip.IsLoopback() {
		return fmt.Errorf("%s is an unspecified, link-local or multicast address", ip.WithZone(""))
	}
	return nil
}

// checkReach refuses a loopback address from another machine: it would point the bridge at its own. peer is an IP
// address and a port.
func checkReach(address, peer string) error {
	u, err := url.Parse(address)
	if err != nil {
		return err
	}
	ip, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address
	from, _ := netip.ParseAddrPort(peer)
	if (ip.IsLoopback() || u.Hostname() == "localhost") && !from.Addr().IsLoopback() {
		return errors.New("the address is a loopback one, and the request did not come over loopback: set the executor's ip or address")
	}
	return nil
}
