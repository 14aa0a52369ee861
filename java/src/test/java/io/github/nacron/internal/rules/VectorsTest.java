package io.github.nacron.internal.rules;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;

/** Holds the starter's rules to what Go's decide. The README beside the vectors describes them. */
class VectorsTest {
    private static final Path VECTORS = Paths.get("../internal/ledger/rules/testdata");
    private static final Pattern STEP = Pattern.compile("(?:(\\d+)x )?(\\+?)(\\w+) (.+)");
    private static final Pattern REPEATED = Pattern.compile("<(\\d+)\\*([^<>]+)>");

    @TestFactory
    List<DynamicTest> theRulesDecideAsGoDoes() throws IOException {
        List<DynamicTest> tests = new ArrayList<>();
        for (Path file : files(VECTORS, "*.txt")) {
            for (String text : cases(file)) {
                String title = file.getFileName() + ": " + text.substring(0, text.indexOf('\n'));
                tests.add(dynamicTest(title, () -> play(title, text)));
            }
        }
        return tests;
    }

    /** One that only the starter has would change a ledger in a way that no Go executor knows. */
    @Test
    void everyOperationHasANamedVector() throws Exception {
        Set<Class<?>> applied = new HashSet<>(), operations = new HashSet<>();
        for (Path file : files(VECTORS, "*.txt")) {
            for (String text : file.endsWith("generated.txt") ? Collections.<String>emptyList() : cases(file)) {
                applied.addAll(play(file.toString(), text).applied);
            }
        }
        for (Path file :
                files(Paths.get(Op.class.getResource("Op.class").toURI()).getParent(), "*.class")) {
            Class<?> type = Class.forName(Op.class.getPackage().getName() + "."
                    + file.getFileName().toString().replace(".class", ""));
            if (type != Op.class && Op.class.isAssignableFrom(type)) {
                operations.add(type);
            }
        }
        assertThat(applied).containsExactlyInAnyOrderElementsOf(operations);
    }

    private static List<Path> files(Path folder, String glob) throws IOException {
        List<Path> files = new ArrayList<>();
        try (DirectoryStream<Path> found = Files.newDirectoryStream(folder, glob)) {
            found.forEach(files::add);
        }
        assertThat(files).as("%s in %s", glob, folder).isNotEmpty();
        Collections.sort(files);
        return files;
    }

    /** Each begins with its title. A checkout on Windows may have changed the ends of the lines. */
    private static List<String> cases(Path file) throws IOException {
        List<String> parts =
                Arrays.asList((String.join("\n", Files.readAllLines(file, UTF_8)) + "\n").split("(?m)^(?=== )"));
        List<String> cases = new ArrayList<>();
        parts.stream().filter(part -> part.startsWith("== ")).forEach(cases::add);
        assertThat(cases).as("the cases of %s", file).isNotEmpty();
        return cases;
    }

    private static World play(String title, String text) throws Exception {
        World world = new World();
        String[] lines = text.split("\n");
        for (int i = 1; i < lines.length; ) {
            String line = lines[i++];
            if (line.isEmpty() || line.startsWith("#")) {
                continue;
            }
            Matcher step = STEP.matcher(line);
            assertThat(step.matches()).as("%s is a step", line).isTrue();
            Said expected = new Said(), said = null;
            for (; i < lines.length && lines[i].startsWith(" "); i++) {
                String[] parts = lines[i].trim().split(" ", 2);
                expected.say(parts[0], Said.parse(expand(parts[1])));
            }
            for (int n = 1; n <= (step.group(1) == null ? 1 : Integer.parseInt(step.group(1))); n++) {
                said = world.step(
                        step.group(3),
                        expand(step.group(4)).replace("$", "" + n),
                        !step.group(2).isEmpty());
            }
            assertThat(said).as("%s%n%s", title, line).hasToString(expected.toString());
        }
        return world;
    }

    private static String expand(String text) {
        StringBuffer whole = new StringBuffer();
        Matcher m = REPEATED.matcher(text);
        while (m.find()) {
            m.appendReplacement(whole, "");
            for (int n = 1, times = Integer.parseInt(m.group(1)); n <= times; n++) {
                whole.append(m.group(2).replace("$", "" + n));
            }
        }
        return m.appendTail(whole).toString();
    }
}
