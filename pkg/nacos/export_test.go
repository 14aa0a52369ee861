package nacos

import "github.com/nacron/nacron/internal/nacosdriver"

// NewDriver gives tests the SDK's driver without the polling that hides a lost push.
func NewDriver(config Config, events nacosdriver.Events) (nacosdriver.Driver, error) {
	ss, err := parseServers(config.Addr)
	if err != nil {
		return nil, err
	}
	return newSDKDriver(ss, parseNamespace(config.Namespace), config, config.Logger, events)
}
