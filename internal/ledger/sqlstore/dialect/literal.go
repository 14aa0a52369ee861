package dialect

import (
	"encoding/hex"
	"strconv"
	"strings"
)

// maxInlined keeps a statement, which hexadecimal doubles, well under the smallest packet that a server is set up to
// take. Beside so many bytes, a round trip more costs little.
const maxInlined = 256 << 10

// mysqlInline writes the arguments into the statement, which the driver would otherwise prepare, run and close.
//
// Nothing is escaped, since what a backslash or a quote means depends on the session's sql_mode and character set. Text is
// quoted only if each of its bytes means the same in all of them, and is otherwise written in hexadecimal.
func mysqlInline(query string, args []any) (inlined string, ok bool) {
	if strings.Count(query, "?") != len(args) {
		return "", false
	}
	out := make([]byte, 0, len(query)+16*len(args))
	for _, arg := range args {
		var before string
		before, query, _ = strings.Cut(query, "?")
		out = append(out, before...)
		switch value := arg.(type) {
		case nil:
			out = append(out, "NULL"...)
		case bool:
			out = strconv.AppendBool(out, value)
		case int:
			out = strconv.AppendInt(out, int64(value), 10)
		case int64:
			out = strconv.AppendInt(out, value, 10)
		case string:
			if len(out)+len(value) > maxInlined {
				return "", false
			}
			out = appendText(out, value)
		default:
			return "", false
		}
	}
	return string(append(out, query...)), true
}

// appendText does not quote the empty text, which MariaDB can be set to take for NULL.
func appendText(out []byte, text string) []byte {
	if text != "" && !strings.ContainsFunc(text, needsHex) {
		return append(append(append(out, '\''), text...), '\'')
	}
	return append(hex.AppendEncode(append(out, "X'"...), []byte(text)), '\'')
}

func needsHex(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("_-.:@/ ", r)
}
