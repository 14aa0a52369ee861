package io.github.nacron.internal.watch;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Collections;
import java.util.Random;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CommandTest {
    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '^',
            value = {
                "/* delete */ (SELECT 1) UNION (SELECT 2)               | READ SELECT",
                "select ';update t' from a for update                   | READ SELECT",
                "WITH a AS (SELECT INSERT(s, 1, 1, '') FROM b FOR UPDATE) SELECT 1 | READ WITH",
                "WITH a AS (DELETE FROM b RETURNING *) SELECT * FROM a  | WRITE DELETE b",
                "INSERT IGNORE INTO `Shop`.`Order` (a) VALUES ('it''s') | WRITE INSERT shop.order",
                "SELECT 'a\\'b'; UPDATE \"T 1\" SET a = 1;              | READ SELECT, WRITE UPDATE t 1",
                "{? = call settle(?)}                                   | OTHER CALL settle",
                "DELETE o FROM users u JOIN orders AS o ON o.id = u.id  | WRITE DELETE orders",
                "DELETE orders FROM orders                              | WRITE DELETE orders",
                "TRUNCATE TABLE scratch                                 | OTHER TRUNCATE scratch",
                "CREATE TEMPORARY TABLE t (n INT)                       | READ CREATE",
                "UPDATE temp SET n = 1                                  | WRITE UPDATE temp",
                "COMMIT                                                 | COMMIT COMMIT"
            })
    void kindAndTarget(String sql, String expected) {
        assertThat(Command.parse(sql).stream().map(c -> c.kind + " " + c).collect(Collectors.joining(", ")))
                .isEqualTo(expected);
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "INSERT INTO shop.audit SELECT a, b FROM orders JOIN users | true",
                "UPDATE audit SET a = 1, b = 2                             | true",
                "UPDATE audit JOIN orders SET paid = 1                     | false",
                "DELETE audit, orders FROM audit JOIN orders               | false",
                "WITH a AS (INSERT INTO audit VALUES (1)) DELETE FROM orders | false",
                "INSERT INTO audit_2 VALUES (1)                            | false"
            })
    void declaredTableCoversNoOther(String sql, boolean covered) {
        assertThat(Command.parse(sql).get(0).writesOnly(Collections.singleton("audit")))
                .isEqualTo(covered);
    }

    @Test
    void anyTextIsRead() {
        String[] parts = {"'", "\"", "`", "\\", "/*", "*/", "--", "#", ";", "(", ".", " ", "\n", "update", "with", "a"};
        Random random = new Random(1);
        for (int i = 0; i < 5000; i++) {
            String sql = random.ints(random.nextInt(8), 0, parts.length)
                    .mapToObj(n -> parts[n])
                    .collect(Collectors.joining());
            assertThat(Command.parse(sql)).as(sql).hasSizeLessThanOrEqualTo(sql.length());
        }
    }
}
