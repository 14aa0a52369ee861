package main

import "testing"

func TestFollowingALogThatOutgrowsItsLimit(t *testing.T) {
	for _, c := range []struct{ before, log, want string }{
		{"", "a\n", "a\n"},
		{"a\n", "a\n", ""},
		{"a\nb\n", "a\nb\nc\n", "c\n"},
		{"a\nb\nc\n", "a\n[2 bytes]\nc\nd\n", "d\n"},
		{"a\n[2 bytes]\nc\nd\n", "a\n[8 bytes]\nf\ng\n", "[8 bytes]\nf\ng\n"},
	} {
		if got := newLines(c.before, c.log); got != c.want {
			t.Errorf("after %q, %q gave %q, want %q", c.before, c.log, got, c.want)
		}
	}
}
