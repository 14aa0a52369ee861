package nacos

import (
	"time"

	"github.com/nacron/nacron/internal/base/nacosdriver"
)

// LogInAgain spares a test the wait for the next login.
func LogInAgain(c *Client) {
	l := c.driver.(*sdkDriver).login
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewAt, l.retryAt = time.Now(), time.Time{}
}

// NewDriver gives tests the SDK's driver without the polling that hides a lost push.
func NewDriver(config Config, events nacosdriver.Events) (nacosdriver.Driver, error) {
	ss, err := config.complete()
	if err != nil {
		return nil, err
	}
	return newSDKDriver(ss, parseNamespace(config.Namespace), config, config.Logger, events), nil
}
