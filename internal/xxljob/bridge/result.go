package bridge

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/nacron/nacron/internal/wire"
)

const (
	maxResults = 100_000
	// codeUnclear is the bridge's own, for a result that it cannot understand.
	codeUnclear = -1
	// maxCopyBytes is how much of such a result is shown. It leaves room in an attempt's error for the explanation.
	maxCopyBytes = 1500
)

// result is one entry of a callback, as the bridge stores it.
type result struct {
	// LogID is 0 if the entry names no job.
	LogID int64
	// Code is codeSuccess, codeFailure, codeTimeout or codeUnclear.
	Code    int
	Message string
	// AdminSentAt is when the job was sent, if that was by an admin.
	AdminSentAt int64
}

// parseResults fails only for the body as a whole. An executor repeats a callback that is refused, with all its entries.
func parseResults(body []byte) (results []result, err error) {
	entries := json.NewDecoder(bytes.NewReader(body))
	if opening, _ := entries.Token(); opening != json.Delim('[') || !json.Valid(body) {
		return nil, errors.New("the body must be a JSON array of results, as XXL-JOB 2.2 to 3.4 send it")
	}
	for entries.More() {
		var entry json.RawMessage
		if err := entries.Decode(&entry); err != nil {
			return nil, err
		}
		if results = append(results, parseResult(entry)); len(results) > maxResults {
			return nil, fmt.Errorf("the callback is over the limit of %d results", maxResults)
		}
	}
	return results, nil
}

// parseResult reads the form of XXL-JOB 2.2, which has an executeResult, and the later one. Executors in other
// languages send both at once.
func parseResult(entry json.RawMessage) result {
	var fields struct {
		LogID   json.RawMessage `json:"logId"`
		SentAt  json.RawMessage `json:"logDateTim"`
		Code    codes           `json:"handleCode"`
		Message text            `json:"handleMsg"`
		Nested  struct {
			Code    codes `json:"code"`
			Message text  `json:"msg"`
		} `json:"executeResult"`
	}
	misshapen := json.Unmarshal(entry, &fields) // the other fields are read even so
	// A library may write a 64-bit number as a string, or with an exponent. See newLogID for why a float will do.
	var r result
	if id, err := strconv.ParseFloat(string(bytes.Trim(fields.LogID, `"`)), 64); err == nil && id > 0 && id < 1<<53 {
		r.LogID = int64(id)
	}
	if r.LogID > 0 && r.LogID < firstLogID {
		r.AdminSentAt, _ = strconv.ParseInt(string(fields.SentAt), 10, 64) // without a time it is no sign of anything
	}
	code, err := append(fields.Code, fields.Nested.Code...).agreed()
	if misshapen != nil {
		err = errors.New("it or its executeResult is not an object")
	}
	if err != nil {
		r.Code, r.Message = codeUnclear, fmt.Sprintf("%v. It was: %s", err, wire.Clip(string(entry), maxCopyBytes))
		return r
	}
	r.Code, r.Message = code, wire.Clip(string(cmp.Or(fields.Message, fields.Nested.Message)), maxMessageBytes)
	return r
}

// codes has the first two different values of a field, other than null, as JSON. A field may be given twice.
type codes []string

func (c *codes) UnmarshalJSON(value []byte) error {
	if given := string(value); given != "null" && len(*c) < 2 && !slices.Contains(*c, given) {
		*c = append(*c, given)
	}
	return nil
}

// agreed returns the one code that they all are, if XXL-JOB defines it. A handler can send any number. An admin takes
// 0 for "still running" and the others for a failure, but the handler's author may well have meant success.
func (c codes) agreed() (code int, err error) {
	if len(c) == 0 {
		return 0, errors.New("it has no code")
	}
	for _, given := range c {
		switch n, _ := strconv.ParseFloat(given, 64); {
		case n != codeSuccess && n != codeFailure && n != codeTimeout:
			return 0, fmt.Errorf("the code %.40s is not the number 200, 500 or 502", given)
		case code != 0 && int(n) != code:
			return 0, fmt.Errorf("it has both the codes %d and %d", code, int(n))
		default:
			code = int(n)
		}
	}
	return code, nil
}

// text is a message of any JSON type, so that an odd one does not hide the code beside it.
type text string

func (t *text) UnmarshalJSON(value []byte) error {
	if json.Unmarshal(value, (*string)(t)) != nil {
		*t = text(value)
	}
	return nil
}
