// @ts-check
// Works out where a workflow's steps and edges go. dagre does the layout, and nothing here touches the page.
import { Graph, layout } from "./vendor/dagre.esm.js";

/**
 * @typedef {{width: number, height: number}} Size
 * @typedef {{from: number, to: number, implied: boolean}} Edge the indexes of two steps, of which from is the lower
 * @typedef {Size & {corners: {x: number, y: number}[], paths: string[]}} Arrangement
 */

/** A graph may be drawn this much smaller, if it then needs no scrolling sideways. */
export const LEAST_SCALE = 0.8;
/** dagre spreads a rank this much wider than its steps need, to keep edges straight. */
const SPREAD = 1.5;
const STEP_GAP = 14;

/**
 * Returns how many ranks a graph has, and how many steps the fullest has.
 * @param {number} count
 * @param {Edge[]} edges in the order of their ends
 */
function shapeOf(count, edges) {
  const ranks = Array.from({ length: count }, () => 0);
  for (const { from, to } of edges) ranks[to] = Math.max(ranks[to] ?? 0, (ranks[from] ?? 0) + 1);
  /** @type {number[]} */
  const filled = [];
  for (const rank of ranks) filled[rank] = (filled[rank] ?? 0) + 1;
  return { depth: filled.length, breadth: Math.max(...filled) };
}

/**
 * dagre is as likely to give a layout's mirror image, in which steps that are side by side are in the reverse of their order.
 * @param {Graph} graph
 * @param {number} count
 * @param {Edge[]} edges
 * @param {"x" | "y"} axis across the flow
 */
function mirrorIfBackwards(graph, count, edges, axis) {
  const nodes = Array.from({ length: count }, (_, index) => graph.node(String(index)));
  const along = axis === "x" ? "y" : "x";
  let forwards = 0;
  nodes.forEach((node, index) => {
    const next = nodes.slice(index + 1).find((other) => other[along] === node[along]);
    if (next) forwards += Math.sign(next[axis] - node[axis]);
  });
  if (forwards >= 0) return;
  const size = axis === "x" ? graph.graph().width : graph.graph().height;
  const points = edges.flatMap(({ from, to }) => graph.edge(String(from), String(to))?.points ?? []);
  for (const point of [...nodes, ...points]) point[axis] = size - point[axis];
}

/**
 * Lays a graph out from left to right, unless it is too long for the room and narrower from top to bottom.
 * @param {Size[]} sizes all of one width
 * @param {Edge[]} edges
 * @param {number} room
 * @returns {Arrangement}
 */
export function arrange(sizes, edges, room) {
  const { depth, breadth } = shapeOf(sizes.length, edges);
  const width = Math.max(...sizes.map((size) => size.width));
  const rankGap = Math.min(room / 10, 40 + 4 * breadth);
  const across = depth * (width + rankGap) - rankGap <= Math.max(room / LEAST_SCALE, SPREAD * breadth * (width + STEP_GAP));

  const graph = new Graph().setGraph({
    rankdir: across ? "LR" : "TB",
    ranksep: across ? rankGap : Math.min(90, 22 + 8 * breadth),
    nodesep: STEP_GAP,
    edgesep: Math.min(4, 1000 / edges.length),
  });
  sizes.forEach((size, index) => graph.setNode(String(index), { ...size }));
  for (const { from, to, implied } of edges) {
    if (!implied) graph.setEdge(String(from), String(to), {});
  }
  layout(graph);
  mirrorIfBackwards(graph, sizes.length, edges, across ? "y" : "x");

  // An edge's points are written along the flow and then across it, whichever way the graph lies.
  const write = (/** @type {number} */ along, /** @type {number} */ aside) => (across ? [along, aside] : [aside, along]).map(Math.round).join(" ");
  const split = (/** @type {{x: number, y: number}} */ { x, y }) => (across ? { along: x, aside: y } : { along: y, aside: x });
  const thickness = across ? width : Math.max(...sizes.map((size) => size.height));
  const paths = edges.map(({ from, to }) => {
    const [start, end] = [graph.node(String(from)), graph.node(String(to))];
    let { along, aside } = split(start);
    along += (across ? start.width : start.height) / 2;
    let path = `M${write(along, aside)}`;
    const bendTo = (/** @type {number} */ nextAlong, /** @type {number} */ nextAside, /** @type {number} */ straight) => {
      const middle = (along + nextAlong) / 2;
      path += `C${write(middle, aside)} ${write(middle, nextAside)} ${write(nextAlong, nextAside)}L${write(nextAlong + straight, nextAside)}`;
      [along, aside] = [nextAlong + straight, nextAside];
    };
    // dagre has a point in each gap between ranks, and one in each rank that the edge passes.
    const passes = (graph.edge(String(from), String(to))?.points ?? []).slice(1, -1).filter((_, index) => index % 2 === 1);
    for (const point of passes.map(split)) bendTo(point.along - thickness / 2, point.aside, thickness);
    bendTo(split(end).along - (across ? end.width : end.height) / 2 - 9, split(end).aside, 8);
    return path;
  });
  const corners = sizes.map((size, index) => {
    const { x, y } = graph.node(String(index));
    return { x: Math.round(x - size.width / 2), y: Math.round(y - size.height / 2) };
  });
  return { width: Math.ceil(graph.graph().width), height: Math.ceil(graph.graph().height), corners, paths };
}
