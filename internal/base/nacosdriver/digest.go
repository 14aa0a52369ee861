package nacosdriver

import (
	"crypto/md5"
	"encoding/hex"
)

// Digest is the checksum by which Nacos compares configs; "" for a missing one.
func Digest(content []byte) string {
	if len(content) == 0 {
		return ""
	}
	sum := md5.Sum(content)
	return hex.EncodeToString(sum[:])
}
