package io.github.nacron.internal.rules;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.nacron.internal.protocol.Json;
import java.util.Map;
import java.util.TreeMap;

/** The lines under one step of a vector, in a form that does not depend on which language wrote them. */
final class Said {
    private final StringBuilder lines = new StringBuilder();

    /** Adds a line, unless the value is empty. */
    void say(String label, Object value) {
        JsonNode tree = plain(value);
        if (!empty(tree)) {
            lines.append('\n').append(label).append(' ').append(tree);
        }
    }

    static JsonNode parse(String text) {
        return Json.read(text, JsonNode.class);
    }

    static ObjectNode object() {
        return JsonNodeFactory.instance.objectNode();
    }

    /** A value as JSON has it, with no empty field, and with the fields in order and spelt as in Java. */
    static JsonNode plain(Object value) {
        return tidy(value instanceof JsonNode ? (JsonNode) value : parse(Json.write(value)));
    }

    private static JsonNode tidy(JsonNode tree) {
        if (tree.isArray()) {
            ArrayNode items = JsonNodeFactory.instance.arrayNode();
            tree.forEach(item -> items.add(tidy(item)));
            return items;
        }
        if (!tree.isObject()) {
            return tree;
        }
        Map<String, JsonNode> fields = new TreeMap<>();
        tree.fieldNames()
                .forEachRemaining(name -> fields.put(
                        Character.toLowerCase(name.charAt(0))
                                + name.substring(1).replace("ID", "Id"),
                        tidy(tree.get(name))));
        fields.values().removeIf(Said::empty);
        return object().setAll(fields);
    }

    private static boolean empty(JsonNode tree) {
        return tree.isContainerNode()
                ? tree.isEmpty()
                : tree.isTextual() ? tree.asText().isEmpty() : tree.asDouble() == 0;
    }

    @Override
    public String toString() {
        return lines.toString();
    }
}
