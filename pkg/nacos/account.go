package nacos

import (
	"context"
	"fmt"
)

// account is who a client is to Nacos, over gRPC and over HTTP alike.
type account struct {
	namespace namespace
	login     *login
	key       accessKey
}

// authorized makes an attempt with the present token, and another with a new one if that is refused.
func (a account) authorized(ctx context.Context, attempt func(token string) error) error {
	used := a.login.current()
	if err := attempt(used); !unauthorized(err) {
		return err
	}
	if a.key.id != "" && a.login.username == "" {
		return fmt.Errorf("the Nacos access key is wrong, or %w for this in namespace %s: check the key, its policy and this host's clock%s",
			errForbidden, a.namespace, a.namespace.advice())
	}
	token, err := a.login.renew(ctx)
	if err != nil {
		return err
	}
	if token != used {
		if err := attempt(token); !unauthorized(err) {
			return err
		}
	}
	return fmt.Errorf("the Nacos user %q %w for this in namespace %s: check the rights of its role%s",
		a.login.username, errForbidden, a.namespace, a.namespace.advice())
}
