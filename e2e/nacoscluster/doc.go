// Package nacoscluster owns the tests against a real cluster of Nacos, which share the one that they start. They carry the
// build tag integration; see docs/internals/testing.md.
package nacoscluster
