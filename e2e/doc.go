// Package e2e owns the tests that run Nacron as a team would: real processes, on a real Nacos and a real MySQL. They
// carry the build tag integration; see docs/internals/testing.md. It may import any package of this module.
package e2e
