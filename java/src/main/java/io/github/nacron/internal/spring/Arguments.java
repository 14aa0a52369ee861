package io.github.nacron.internal.spring;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JavaType;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.exc.UnrecognizedPropertyException;
import io.github.nacron.Run;
import io.github.nacron.internal.protocol.Json;
import io.github.nacron.internal.protocol.Raw;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Trigger;
import io.github.nacron.internal.work.Failure;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.springframework.core.GenericTypeResolver;

/** Makes a handler's arguments from its runs and their params. */
final class Arguments {
    /** It takes a {@code List<Run>}, and so each of its parameters is a list with an item for each run. */
    final boolean grouped;

    /** Of each parameter, or of its items. Null for one that should be a list and is not. */
    private final List<JavaType> types = new ArrayList<>();

    private final List<ObjectReader> readers = new ArrayList<>();

    Arguments(Method method, Class<?> owner, ObjectMapper json) {
        List<JavaType> declared = Arrays.stream(method.getGenericParameterTypes())
                .map(type -> json.constructType(GenericTypeResolver.resolveType(type, owner)))
                .collect(Collectors.toList());
        grouped = declared.stream().map(Arguments::item).anyMatch(Arguments::isRun);
        for (JavaType whole : declared) {
            JavaType type = grouped ? item(whole) : whole;
            types.add(type);
            // A misspelt key, or 1.5 for a count, must not pass unseen.
            readers.add(json.readerFor(
                            type == null || type.hasRawClass(String.class) ? json.constructType(JsonNode.class) : type)
                    .with(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
                    .without(DeserializationFeature.ACCEPT_FLOAT_AS_INT));
        }
    }

    private static JavaType item(JavaType type) {
        return type.hasRawClass(List.class) ? type.getContentType() : null;
    }

    private static boolean isRun(JavaType type) {
        return type != null && type.hasRawClass(Run.class);
    }

    boolean fit() {
        return !types.contains(null)
                && types.stream().filter(type -> !isRun(type)).count() <= 1;
    }

    Object[] of(List<Run> runs, List<Trigger> triggers) {
        Object[] arguments = new Object[types.size()];
        for (int i = 0; i < arguments.length; i++) {
            List<Object> items = new ArrayList<>();
            for (int n = 0; n < runs.size(); n++) {
                items.add(isRun(types.get(i)) ? runs.get(n) : read(i, triggers.get(n)));
            }
            arguments[i] = grouped ? items : items.get(0);
        }
        return arguments;
    }

    /** A timer's own params may be many deploys old, so a key that the class has lost since is no typo. */
    private Object read(int i, Trigger t) {
        ObjectReader reader = readers.get(i);
        reader = t.hasOwnParams() ? reader.without(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES) : reader;
        String params = t.params.text;
        try {
            return types.get(i).hasRawClass(String.class) ? text(reader, params) : reader.readValue(params);
        } catch (JsonProcessingException e) {
            String why = e instanceof UnrecognizedPropertyException
                    ? "the handler's parameter has no such property"
                    : e.getOriginalMessage();
            throw new Failure(Reason.ERROR, "params" + Json.path(e) + ": " + why);
        }
    }

    /** A string is passed as it is, no params as an empty one, and anything else as JSON. */
    private static String text(ObjectReader reader, String params) throws JsonProcessingException {
        return params.startsWith("\"")
                ? reader.readTree(params).textValue()
                : params.equals(Raw.EMPTY_OBJECT.text) ? "" : params;
    }
}
