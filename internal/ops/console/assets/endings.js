// @ts-check
// A textarea turns every line ending into "\n". This puts the list's own back, so that a diff shows only what was edited.

/**
 * Returns text with the endings that original has on the same lines, and its usual ending on new ones.
 * @param {string} text
 * @param {string} original
 */
export function withEndingsOf(text, original) {
  if (!original.includes("\r")) return text;
  const old = [...original.matchAll(/([^\r\n]*)(\r\n|\r|\n)/g)].map(([, line = "", ending = ""]) => ({ line, ending }));
  const usual = old.filter(({ ending }) => ending === "\r\n").length * 2 >= old.length ? "\r\n" : "\n";
  const byLine = new Map(old.map(({ line, ending }) => [line, ending]));

  const lines = text.split("\n");
  const unended = lines.pop();
  const edited = lines.findIndex((line, index) => old[index]?.line !== line);
  const ended = lines.map((line, index) => {
    // Lines repeat, so one is first looked for in its place: from the top before the first edit, and then from the bottom.
    const same = old[edited < 0 || index < edited ? index : index - lines.length + old.length];
    return line + (same?.line === line ? same.ending : (byLine.get(line) ?? usual));
  });
  return ended.join("") + unended;
}
