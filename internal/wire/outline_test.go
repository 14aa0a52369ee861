package wire_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testinput"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestTooManyItemsAreRefusedBeforeTheyAreDecoded(t *testing.T) {
	sync := func(b []byte) error { _, err := wire.ParseSync(b); return err }
	notes := func(b []byte) error { _, err := wire.ParseNotes(b); return err }
	history := func(b []byte) error { _, err := wire.ParseHistory(b); return err }
	trigger := func(b []byte) error { _, _, err := protocol.ParseTrigger(b); return err }
	for _, c := range []struct {
		parse            func([]byte) error
		form, item, want string
	}{
		{sync, `{"tasks":[%s]}`, `{}`, "at most 200 tasks"},
		{sync, `{"sources":[%s]}`, `""`, "100 sources"},
		{sync, `{"tasks":[{"taskId":"a","requests":[%s]}]}`, `{}`, "1000 runs"},
		{sync, `{"tasks":[{"taskId":"a","done":[%s]}]}`, `{}`, "1000 runs"},
		{notes, `{"notes":[%s]}`, `{}`, "at most 200 notes"},
		{history, `{"recent":{"taskIds":[%s]}}`, `""`, "at most 200 tasks"},
		{trigger, `{"children":[%s]}`, `""`, "at most 100 children"},
		{trigger, `{"parent":{"results":[%s]}}`, `11`, "1000 results"},
	} {
		body := fmt.Appendf(nil, c.form, strings.Repeat(c.item+",", 100_000)+c.item)
		var err error
		if mib := testinput.AllocatedMiB(func() { err = c.parse(body) }); mib > 3 || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v for %d MiB, want %q", c.form, err, mib, c.want)
		}
	}
}
