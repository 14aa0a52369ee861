package io.github.nacron.internal.protocol;

import static com.fasterxml.jackson.annotation.JsonInclude.Include.ALWAYS;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.Nulls;
import java.util.ArrayList;
import java.util.List;

/** The run that a child's run follows. */
public final class Parent {
    public String batchId = "";

    @JsonInclude(ALWAYS)
    @JsonSetter(nulls = Nulls.SKIP, contentNulls = Nulls.SET)
    public List<Raw> results = new ArrayList<>();

    void check() {
        BatchId.parse(batchId);
        Limits.results("the parent", results);
    }
}
