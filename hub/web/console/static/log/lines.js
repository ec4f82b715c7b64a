// A stretch of one rank's log as the lines that a terminal would show.

import { plain, styleAfter } from "./ansi.js";

export const LONGEST_LINE = 5000;
export const NEWLINE = 10;
const BREAK = /(\n|\x1b\[[0-9]*A)/;
const UNFINISHED_ESCAPE = /\x1b(\[[0-?]{0,32})?$/;

/**
 * @typedef {object} Line
 * @property {number} rank
 * @property {number} offset of its first byte
 * @property {number} at when that reached the hub
 * @property {string} text
 * @property {boolean} cut it was longer than `text`
 * @property {boolean} returned the cursor is at its start, so what comes next takes its place
 * @property {import("./ansi.js").Style} style at its start
 */

export class RankLines {
  /** @type {Line[]} */
  lines = [];
  /** The time from which no line is missing, or null if that is not known yet. @type {number | null} */
  wholeSince = null;
  /** @type {import("./ansi.js").Style} */
  #style = null;
  #decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  #held = "";
  #row = 0; // of the cursor; nested progress bars move it up

  /** @param {number} rank @param {number} offset */
  constructor(rank, offset) {
    this.rank = rank;
    this.start = this.end = offset;
  }

  /** @param {Uint8Array} bytes @param {number} at */
  append(bytes, at) {
    let text = this.#held + this.#decoder.decode(bytes, { stream: true });
    this.#held = text.slice(-40).match(UNFINISHED_ESCAPE)?.[0] ?? "";
    text = text.slice(0, text.length - this.#held.length);
    this.wholeSince ??= at;
    let position = 0;
    text.split(BREAK).forEach((part, index) => {
      if (part === "\n") {
        this.#line(position, at).returned = true;
        this.#row += 1;
        if (this.#row < this.lines.length) this.lines[this.#row].returned = true;
        position = bytes.indexOf(NEWLINE, position) + 1;
      } else if (index % 2) this.#row = Math.max(0, this.#row - (Number(part.slice(2, -1)) || 1));
      else if (part) this.#write(this.#line(position, at), part);
    });
    this.end += bytes.length;
  }

  /** @param {RankLines} older it ends where this starts */
  prepend(older) {
    this.lines = older.lines.concat(this.lines);
    this.#row += older.lines.length;
    [this.start, this.wholeSince] = [older.start, older.wholeSince];
  }

  /** Forget the first lines, but never the last, which may still grow. @param {number} count @param {number} until */
  dropFirst(count, until) {
    const dropped = this.lines.splice(0, Math.min(count, this.lines.length - 1)).length;
    if (!dropped) return;
    this.#row = Math.max(0, this.#row - dropped);
    [this.start, this.wholeSince] = [this.lines[0].offset, until];
  }

  /** Forget the lines from that one on, to read them again later. @param {number} index */
  dropFrom(index) {
    if (index >= this.lines.length) return;
    const [first] = this.lines.splice(index);
    [this.end, this.#style, this.#row, this.#held] = [first.offset, first.style, index, ""];
    this.#decoder.decode();
  }

  /** @param {number} position in the bytes being appended @param {number} at */
  #line(position, at) {
    const offset = this.end + position;
    return (this.lines[this.#row] ??= {
      rank: this.rank,
      offset,
      at,
      text: "",
      cut: false,
      returned: false,
      style: this.#style,
    });
  }

  /** Of the parts between carriage returns, the last that shows anything stays. @param {Line} line @param {string} text */
  #write(line, text) {
    const parts = text.includes("\r") ? text.split("\r") : [text];
    const last = parts.findLastIndex(
      (part) => part && (parts.length === 1 && !line.returned ? true : plain(part)),
    );
    if (last > 0 || (last === 0 && line.returned)) {
      this.#style = styleAfter(parts.slice(0, last).join(""), this.#style);
      Object.assign(line, { text: "", cut: false, style: this.#style });
    }
    if (last >= 0) {
      line.cut ||= line.text.length + parts[last].length > LONGEST_LINE;
      line.text += parts[last].slice(0, LONGEST_LINE - line.text.length);
    }
    line.returned = last < 0 ? line.returned || parts.length > 1 : last < parts.length - 1;
    this.#style = styleAfter(parts.length > 1 ? parts.slice(Math.max(0, last)).join("") : text, this.#style);
  }
}
