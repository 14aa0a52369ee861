package io.github.nacron.internal.protocol;

import static com.fasterxml.jackson.annotation.JsonInclude.Include.ALWAYS;
import static io.github.nacron.internal.protocol.Refusal.require;

import com.fasterxml.jackson.annotation.JsonInclude;
import java.util.Collections;
import java.util.List;
import java.util.regex.Pattern;

/** Asks to store who did what. */
public final class Notes extends Message {
    static final int MAX = 200;
    private static final Pattern ACTION = Pattern.compile("[a-z_]{1,16}");

    public List<Note> notes = Collections.emptyList();

    /** Also cuts each note to the size that a ledger keeps. */
    @Override
    public void check() {
        Limits.within("the number of notes", notes.size(), 0, MAX);
        for (Note note : notes) {
            BatchId.checkTask(note.taskId);
            Limits.within("the bytes of a note's key", Text.bytes(note.key), 1, 200);
            Limits.within("a note's at", note.at, 0, Limits.INSTANT);
            require(ACTION.matcher(note.action).matches(), "a note's action is 1 to 16 lower-case letters and \"_\"");
            if (!note.batchId.isEmpty()) {
                BatchId.parse(note.batchId);
            }
            note.user = Text.clip(note.user, 255);
            note.detail = Text.clip(note.detail, 2048);
        }
    }

    public static final class Note {
        @JsonInclude(ALWAYS)
        public String taskId = "", key = "", user = "", action = "";
        public String batchId = "", detail = "";
        public long at;
    }
}
