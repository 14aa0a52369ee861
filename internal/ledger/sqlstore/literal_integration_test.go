//go:build integration

package sqlstore

import (
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/ledger"
)

func TestTextStaysTextInEverySQLModeAndCharacterSet(t *testing.T) {
	texts := []string{"", "plain@1 ", "?", "'", `\`, `\'`, `"`, "'); DELETE FROM nacron_log; -- ", "\xbf' OR 1 = 1 #", "\xbf\\", "\x95\x5c'", "/*", "\x00\x1a\r\n", "订单😀"}
	var all []byte
	for b := range 256 {
		all = append(all, byte(b))
	}
	texts = append(texts, string(all))
	servers(t).run(t, func(f *fixture) {
		if f.db.Name() != "mysql" {
			return
		}
		db := f.open(ledger.Config{}).db
		conn, err := db.Pool.Conn(f.Context())
		f.check(err)
		defer conn.Close()
		f.exec("CREATE TABLE texts (n INT, text MEDIUMBLOB NOT NULL)")
		wantKept := func(session string, n int, text string) {
			var got string
			f.check(db.Send(f.Context(), conn, "INSERT INTO texts VALUES (?, ?)", n, text))
			if f.check(db.OneRow(f.Context(), conn, "SELECT text FROM texts WHERE text = ? AND n = ?", text, n)(&got)); got != text {
				f.Errorf("with %s, %.40q was stored as %.40q", session, text, got)
			}
		}
		wantKept("too much to write into a statement", -1, strings.Repeat("'", 300<<10))
		for _, mode := range []string{"''", "'NO_BACKSLASH_ESCAPES,ANSI' /*M! ',EMPTY_STRING_IS_NULL' */"} {
			for _, charset := range []string{"utf8mb4", "latin1", "gbk", "sjis", "big5"} {
				session := "SET NAMES " + charset + ", sql_mode = " + mode
				f.check(db.Send(f.Context(), conn, session))
				f.check(db.Send(f.Context(), conn, "BEGIN"))
				for n, text := range texts {
					wantKept(session, n, text)
				}
				f.check(db.Send(f.Context(), conn, "ROLLBACK"))
			}
		}
	})
}
