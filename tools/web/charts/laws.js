// The chart of a quantity against depth.

const THEORY = { label: "theory's slope", colour: MUTED, width: 1 };

/** A law's seeds, its means and, if it is a power law, its fit with the interval and the predicted slope. */
function lawSeries(law, place, log) {
  const fitted = log && law.shape === "power";
  const hasInterval = law.low !== null && law.points.flatMap(({ values }) => values).length > 2;
  const margin = hasInterval ? ` ± ${((law.high - law.low) / 2).toFixed(2)}` : ", from only two models";
  const reading = fitted
    ? `slope ${signed(law.slope)}${margin}`
    : law.shape === "irregular"
      ? "no power law"
      : law.shape;
  const name = log ? `${law.scheme}, ${reading}` : law.scheme;
  const style = { ...styleOf(law.scheme), place, partOf: name };
  const means = {
    ...style,
    label: name,
    dots: true,
    noLine: fitted,
    points: law.points.map(({ depth, mean }) => [depth, mean]),
  };
  const seeds = {
    ...style,
    quiet: true,
    noLine: true,
    specks: true,
    points: law.points.flatMap(({ depth, values }) => values.map((value) => [depth, value])),
  };
  if (!fitted) return [seeds, means];
  const depths = law.points.map(({ depth }) => depth);
  const centre = Math.exp(depths.reduce((sum, depth) => sum + Math.log(depth), 0) / depths.length);
  const along = (power, depth) => Math.exp(law.intercept) * centre ** law.slope * (depth / centre) ** power;
  const ends = [depths[0], centre, depths.at(-1)];
  const line = (power) => ({
    place,
    partOf: name,
    quiet: true,
    points: ends.map((depth) => [depth, along(power, depth)]),
  });
  const fit = {
    ...style,
    ...line(law.slope),
    marker: undefined,
    band: hasInterval && ends.map((depth) => [depth, along(law.low, depth), along(law.high, depth)]),
  };
  return [
    seeds,
    ...(law.expected === null || law.points[0].bound ? [] : [{ ...THEORY, ...line(law.expected) }]),
    fit,
    means,
  ];
}

/** DeepNet's bound, if the law has one. */
function boundSeries(law, place) {
  if (!law.points.every(({ bound }) => bound > 0)) return [];
  const slope = law.bound_slope === undefined ? "" : `, slope ${signed(law.bound_slope)}`;
  const points = law.points.map(({ depth, bound }) => [depth, bound]);
  return [
    {
      label: `${law.scheme}'s bound${slope}`,
      colour: styleOf(law.scheme).colour,
      dash: "2 5",
      width: 3,
      place,
      points,
    },
  ];
}
