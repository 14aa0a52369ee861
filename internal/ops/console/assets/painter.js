// @ts-check
// Draws the visible lines of a textarea behind it, with numbers, colours and marks. So a long list costs no more to draw
// than a short one, and typing, undo and input methods remain the browser's own.
import { make } from "./page.js";

const LINE_HEIGHT = 21; // as in editor.css
const LONGEST_COLOURED = 2000;
const TOKENS = /(?<comment>(?<=^|\s)#.*)|(?<string>"(?:[^"\\]|\\.)*"|(?<!\w)'[^']*')|(?<key>[\p{L}\w.-]+(?=:(?:\s|$)))/gu;

/** @param {string} line */
function coloured(line) {
  if (line.length > LONGEST_COLOURED) return [line];
  /** @type {(string | Node)[]} */
  const parts = [];
  let end = 0;
  for (const match of line.matchAll(TOKENS)) {
    const kind = ["comment", "string", "key"].find((name) => match.groups?.[name]);
    parts.push(line.slice(end, match.index), make("span", `yaml-${kind}`, match[0]));
    end = match.index + match[0].length;
  }
  return [...parts, line.slice(end)];
}

export class Painter {
  /** @type {string[]} */
  lines = [];
  /** @type {Map<number, string>} the class of each line that has a problem */
  marks = new Map();

  /**
   * @param {HTMLTextAreaElement} text
   * @param {HTMLElement} canvas
   */
  constructor(text, canvas) {
    this.text = text;
    this.canvas = canvas;
    text.addEventListener("input", () => this.read());
    text.addEventListener("scroll", () => this.paint());
    new ResizeObserver(() => this.paint()).observe(text);
    this.read();
  }

  read() {
    this.lines = this.text.value.split("\n");
    this.paint();
  }

  paint() {
    const { scrollTop, scrollLeft, clientHeight } = this.text;
    const first = Math.max(Math.floor(scrollTop / LINE_HEIGHT) - 1, 0);
    const rows = this.lines.slice(first, first + Math.ceil(clientHeight / LINE_HEIGHT) + 2).map((line, index) => {
      const row = make("p", this.marks.get(first + index + 1) ?? "", make("span", "", ...coloured(line)));
      row.dataset.number = String(first + index + 1);
      return row;
    });
    this.canvas.replaceChildren(...rows);
    this.canvas.style.translate = `0 ${first * LINE_HEIGHT - scrollTop}px`;
    this.canvas.style.setProperty("--scrolled", `${-scrollLeft}px`);
  }

  /**
   * Replaces the text, and keeps the caret after what it was after, and at the same height on the screen.
   * @param {string} value
   */
  replace(value) {
    const { value: old, selectionEnd: caret, scrollTop, scrollLeft } = this.text;
    this.text.value = value;
    const fresh = this.text.value; // with "\n" for its line ends
    let at = Math.min(caret, fresh.length);
    for (let length = caret; length > 0; length >>= 1) {
      const found = fresh.indexOf(old.slice(caret - length, caret));
      if (found < 0) continue;
      at = found + length;
      break;
    }
    const linesAdded = fresh.slice(0, at).split("\n").length - old.slice(0, caret).split("\n").length;
    this.text.setSelectionRange(at, at);
    this.text.scrollTo(scrollLeft, scrollTop + linesAdded * LINE_HEIGHT);
    this.read();
  }

  /**
   * Brings a line into view, with the caret at its end.
   * @param {number} number counts from 1
   */
  jumpTo(number) {
    const end = this.lines.slice(0, number).join("\n").length;
    this.text.setSelectionRange(end, end);
    this.text.focus();
    this.text.scrollTo(0, (number - 1) * LINE_HEIGHT - this.text.clientHeight / 3);
  }
}
