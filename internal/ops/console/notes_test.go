package console

import (
	"testing"

	"github.com/nacron/nacron/internal/wire"
)

func TestOnePublishIsOneAction(t *testing.T) {
	edit := func(taskID string, at int64) wire.Note {
		return wire.Note{TaskID: taskID, At: at, User: "ann", Action: "publish", Detail: "list"}
	}
	got := actions([]wire.Note{edit("a", 9000), edit("b", 8990), edit("c", 8980), edit("d", 1000), edit("d", 900)})
	if len(got) != 3 || !got[0].More || got[1].More || got[1].TaskID != "d" {
		t.Errorf("got %+v", got)
	}
}
