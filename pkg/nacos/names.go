package nacos

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nacron/nacron/internal/base/nacosdriver"
	"github.com/nacron/nacron/internal/base/names"
)

const (
	defaultGroup = "DEFAULT_GROUP"
	// cipherPrefix starts the data IDs that Nacos's own clients encrypt, if they have a plugin for it.
	cipherPrefix = "cipher-"
)

// dataIDPattern is what both Nacos 2 and Nacos 3 accept. They answer anything else with a
// misleading error, or with a success that stores nothing.
var dataIDPattern = names.New(`^[\w.:-]+$`, 255)

func configKey(group, dataID string) (nacosdriver.Key, error) {
	key := nacosdriver.Key{Group: cmp.Or(group, defaultGroup), Name: dataID}
	if !dataIDPattern.MatchString(dataID) {
		return key, fmt.Errorf("illegal Nacos data ID %q: use ASCII letters, digits and _-.: (255 at most)", dataID)
	}
	return key, checkGroup(key.Group)
}

// prefixKey names a set of configs as no single config can be named.
func prefixKey(group, prefix string) (nacosdriver.Key, error) {
	key := nacosdriver.Key{Group: cmp.Or(group, defaultGroup), Name: prefix + "*"}
	if prefix != "" && !dataIDPattern.MatchString(prefix) {
		return key, fmt.Errorf("illegal Nacos data ID prefix %q: use ASCII letters, digits and _-.: (255 at most), and no wildcard", prefix)
	}
	return key, checkGroup(key.Group)
}

func serviceKey(service string) (nacosdriver.Key, error) {
	key := nacosdriver.Key{Group: defaultGroup, Name: service}
	if group, name, ok := strings.Cut(service, "@@"); ok {
		key = nacosdriver.Key{Group: group, Name: name}
	}
	if !nacosdriver.LegalService(key.Name) {
		return key, fmt.Errorf("illegal Nacos service %q: write name or GROUP@@name, "+
			"with up to 512 ASCII characters and no space in the name", service)
	}
	return key, checkGroup(key.Group)
}

func checkGroup(group string) error {
	if !nacosdriver.LegalGroup(group) {
		return fmt.Errorf("illegal Nacos group %q: use ASCII letters, digits and _-.: (128 at most)", group)
	}
	return nil
}

// namespace is a namespace's ID; "" is the public one.
type namespace string

// parseNamespace reads "public" as the console shows it. Nacos 2 would take it
// for a second config namespace, which its console never displays.
func parseNamespace(id string) namespace {
	if id = strings.TrimSpace(id); id == "public" {
		return ""
	}
	return namespace(id)
}

func (n namespace) String() string { return cmp.Or(string(n), "public") }

// advice ends a list of things to check when something is not where it should be.
func (n namespace) advice() string {
	if n == "" {
		return ", and whether it is in another namespace"
	}
	return fmt.Sprintf(", and that %q is the namespace's ID, not its name", string(n))
}
