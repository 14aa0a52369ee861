package agent

import (
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestOutputIsTheSameHoweverItIsSplit(t *testing.T) {
	const key, pem = "hunter2-密钥", "first-line\r\nsecond-line"
	pieces := [][2]string{{key, "***"}, {pem, "***\r\n***"}, {"prod", "prod"}, {"中", "中"}, {"\n", "\n"}, {"\xff.", "\uFFFD."},
		{strings.Repeat("文", maxLineBytes/3), strings.Repeat("文", maxLineBytes/3)}}
	random, m := rand.New(rand.NewPCG(1, 2)), newMask([]string{key, pem, "prod", ""})
	for i := range 30 {
		var text, want string
		for range 12 {
			piece := pieces[random.IntN(len(pieces))]
			text, want = text+piece[0], want+piece[1]
		}
		var got strings.Builder
		o := newOutput(m, &got, slog.New(slog.DiscardHandler))
		for text += "end"; text != ""; {
			n := 1 + random.IntN(3)
			if strings.HasPrefix(text[min(n, len(text)):], strings.Repeat("文", 2000)) {
				n += 5990
			}
			n = min(n+random.IntN(2)*random.IntN(40), len(text))
			_, _ = o.Write([]byte(text[:n]))
			if text = text[n:]; len(o.pending) > 2*maxLineBytes {
				t.Fatalf("case %d: it holds %d bytes back", i, len(o.pending))
			}
		}
		if last := o.flush(); got.String() != want+"end\n" || !strings.HasSuffix(last, "end") || len(last) > maxLastBytes {
			t.Fatalf("case %d: got %q, and the last line %q", i, strings.ReplaceAll(got.String(), "文", ""), last)
		}
	}
}
