package limits

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// MaxAnswerItems is how many items the lists and maps of an executor's answer may have in all. The most that a real one
// has is an ID for each task of a list, and the records of one sync.
const MaxAnswerItems = 300_000

// CheckAnswer refuses a body with more, before it is decoded: three bytes of JSON can become hundreds in memory. The
// user's own values stay text, so their items do not count.
func CheckAnswer(body []byte) error {
	if len(body) < 2*MaxAnswerItems {
		return nil
	}
	c := counter{json.NewDecoder(bytes.NewReader(body)), MaxAnswerItems}
	if c.value(""); c.left < 0 {
		return fmt.Errorf("the answer is over the limit of %d items", MaxAnswerItems)
	}
	return nil // the full reading names any other fault
}

type counter struct {
	*json.Decoder
	left int
}

// value reports whether it could read one, which is that of key.
func (c *counter) value(key string) bool {
	if key == "params" || key == "result" {
		return c.Decode(new(skipped)) == nil
	}
	opening, err := c.Token()
	if _, nests := opening.(json.Delim); !nests {
		return err == nil
	}
	// An object counts once, which bounds the depth too. No message has as many fields, so one with more is a map.
	const fields = 32
	for n := 0; c.More(); n++ {
		inner := ""
		if key == "results" {
			inner = "result"
		}
		if opening == json.Delim('{') {
			name, _ := c.Token()
			inner, _ = name.(string)
		}
		if opening == json.Delim('[') || n == 0 || n >= fields {
			c.left--
		}
		if c.left < 0 || !c.value(inner) {
			return false
		}
	}
	_, err = c.Token()
	return err == nil
}
