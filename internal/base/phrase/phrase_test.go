package phrase

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestAPhraseIsWordedWithThoseInItAndOtherTextStays(t *testing.T) {
	chinese := Catalogue{"%s of %q: %w": "%[2]q 的 %[1]s：%[3]w", "it is empty": "内容为空", "over %d%%": "超过 %d%%", "EOF": "已到末尾"}
	for _, c := range []struct {
		err              error
		english, chinese string
	}{
		{New("%s of %q: %w", "cron", "it is empty", New("over %d%%", 5)), `cron of "it is empty": over 5%`, `"it is empty" 的 cron：超过 5%`},
		{New("unknown: %v", io.EOF), "unknown: EOF", "unknown: 已到末尾"},
		{fmt.Errorf("outer: %w", New("it is empty")), "outer: it is empty", "outer: it is empty"},
		{fmt.Errorf("%w", New("it is empty")), "it is empty", "内容为空"},
		{errors.New("100%d"), "100%d", "100%d"},
	} {
		if got := Catalogue(nil).Word(c.err); got != c.english || c.err.Error() != c.english {
			t.Errorf("got %q and %q, want %q", got, c.err, c.english)
		}
		if got := chinese.Word(c.err); got != c.chinese {
			t.Errorf("got %q, want %q", got, c.chinese)
		}
	}
	if !errors.Is(Errorf("reading: %w", io.EOF), io.EOF) {
		t.Error("the cause is lost")
	}
}
