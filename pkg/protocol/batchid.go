package protocol

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/task"
)

// BatchID names a run: <taskId>@<scheduled time>, then any #<part>, then #shard-<index> for a shard.
type BatchID struct {
	TaskID      string
	TriggerTime int64
	// Part sets a run apart from the scheduled one of the same instant. It is empty or starts with "#".
	Part string
	// Shard is 0 for a run that is not sharded, so that it and the first shard cannot both commit.
	Shard   int
	Sharded bool
}

// Numbers have one spelling each: two texts for one run would defeat an idempotency key.
var batchIDForm = regexp.MustCompile(`^([^@]+)@([1-9][0-9]{0,14})((?:#[A-Za-z0-9_.:-]+)*?)(?:#shard-(0|[1-9][0-9]{0,3}))?$`)

// ParseBatchID is the inverse of [BatchID.String].
func ParseBatchID(text string) (BatchID, error) {
	m := batchIDForm.FindStringSubmatch(text)
	if m == nil {
		return BatchID{}, fmt.Errorf("batch ID %.80q is not <taskId>@<scheduled time in epoch ms>[#<part>]", text)
	}
	if err := task.CheckID(m[1]); err != nil {
		return BatchID{}, fmt.Errorf("batch ID %.80q: %w", text, err)
	}
	if len(m[3]) > limits.MaxPartBytes {
		return BatchID{}, fmt.Errorf("batch ID %.80q has more than %d bytes of parts", text, limits.MaxPartBytes)
	}
	id := BatchID{TaskID: m[1], Part: m[3], Sharded: m[4] != ""}
	id.TriggerTime, _ = strconv.ParseInt(m[2], 10, 64) // the form admits only numbers that fit
	id.Shard, _ = strconv.Atoi(m[4])
	return id, nil
}

func (id BatchID) String() string {
	text := id.TaskID + "@" + strconv.FormatInt(id.TriggerTime, 10) + id.Part
	if id.Sharded {
		text += "#shard-" + strconv.Itoa(id.Shard)
	}
	return text
}
