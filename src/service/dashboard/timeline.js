// A range of time as a horizontal axis, on which an outage takes little room however long it was.

/** An outage is cut out if it is longer than this share of the rest, and then takes this much. */
const LONGEST_OUTAGE = 0.25;
const CUT_WIDTH = 0.03;

export class Timeline {
  /** The ends of the pieces, each a time and its place from 0 to 1. Every second piece is a cut. */
  #knots;

  /** `outages` are pairs of times, in order. */
  constructor([from, until], outages = []) {
    const within = outages.map(([start, end]) => [Math.max(from, start), Math.min(until, end)]).filter(([start, end]) => start < end);
    const length = (spans) => spans.reduce((sum, [start, end]) => sum + end - start, 0);
    const recorded = until - from - length(within);
    const cuts = recorded > 0 ? within.filter(([start, end]) => end - start > LONGEST_OUTAGE * recorded) : [];
    const cutWidth = CUT_WIDTH * (until - from - length(cuts));
    const times = [from, ...cuts.flat(), until];
    const places = [0];
    for (let index = 1; index < times.length; index++) {
      places.push(places[index - 1] + (index % 2 === 0 ? cutWidth : times[index] - times[index - 1]));
    }
    this.#knots = times.map((time, index) => [time, places[index] / places.at(-1)]);
    this.cuts = cuts;
    /** The ranges of time that are drawn to scale. */
    this.pieces = times.flatMap((time, index) => (index % 2 === 0 && time < times[index + 1] ? [[time, times[index + 1]]] : []));
  }

  place(time) {
    return this.#interpolate(time, 0, 1);
  }

  time(place) {
    return this.#interpolate(place, 1, 0);
  }

  /** Beyond its ends, the axis goes on as it does on average where it is to scale. */
  #interpolate(number, given, wanted) {
    const knots = this.#knots;
    const index = knots.findIndex((knot) => knot[given] > number);
    if (index > 0) {
      const [low, high] = [knots[index - 1], knots[index]];
      return low[wanted] + ((number - low[given]) / (high[given] - low[given])) * (high[wanted] - low[wanted]);
    }
    const end = index === 0 ? knots[0] : knots.at(-1);
    const length = this.pieces.reduce((sum, [start, stop]) => sum + stop - start, 0);
    return end[wanted] + (number - end[given]) * (given === 0 ? 1 / length : length);
  }
}
