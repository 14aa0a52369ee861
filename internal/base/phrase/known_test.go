package phrase

import "testing"

func TestOnlyAWholeTextOfOursIsWordedAgain(t *testing.T) {
	patterns := Patterns{Known("lost (%s): %w"), Known("no answer")}
	catalogue := Catalogue{"lost (%s): %w": "丢失（%s）：%w", "no answer": "没有响应"}
	for text, want := range map[string]string{
		"lost (a): no answer":         "丢失（a）：没有响应",
		"lost (no answer): 100%s\nup": "丢失（no answer）：100%s\nup",
		"the bank: no answer":         "the bank: no answer",
	} {
		if err := patterns.Recognize(text); err.Error() != text || catalogue.Word(err) != want {
			t.Errorf("%q gave %q and %q", text, err, catalogue.Word(err))
		}
	}
}
